// Plans `average` and `accumulate`.
#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/ops/attributes.h"
#include "engine/ops/sum_formula.h"
#include "engine/runtime/groups.h"
#include "engine/runtime/planners.h"
#include "engine/runtime/sweep.h"

namespace tensorhold {
namespace {

/// The arrays of one sum.
struct Operands {
  std::vector<DeviceArray> inputs;
  /// What the sum starts from.
  std::optional<DeviceArray> base{};
  std::vector<DeviceArray> results{};
};

std::string describe_input(const Call& call, std::size_t index) {
  const std::string* name = call.inputs[index].name();
  return name != nullptr ? quote(*name) : fmt::format("input {}", index);
}

std::vector<DeviceArray> read_alike_inputs(Workspace& workspace, const Call& call) {
  std::vector<DeviceArray> inputs;
  inputs.reserve(call.inputs.size());
  for (const Operand& operand : call.inputs) {
    inputs.push_back(workspace.input(operand));
    if (inputs.back().type != inputs.front().type) {
      reject("inputs must have one dtype and shape, but {} is {} and {} is {}",
             describe_input(call, 0), to_string(inputs.front().type),
             describe_input(call, inputs.size() - 1), to_string(inputs.back().type));
    }
  }
  return inputs;
}

/// For each device, how many bytes it holds of each element of the sum.
std::vector<std::size_t> held_by_device(const Machine& machine, const Operands& operands) {
  std::vector<std::size_t> held(machine.device_count());
  const auto add = [&](const DeviceArray& array) {
    held[array.device()] += size_of(array.type.dtype());
  };
  std::ranges::for_each(operands.inputs, add);
  if (operands.base) add(*operands.base);
  return held;
}

/// Where a result goes that does not replace an input.
Placement place_result(const Machine& machine, const Call& call, const Operands& operands) {
  if (call.placement.device) return call.placement;
  return {.device = home_of(held_by_device(machine, operands))};
}

/// The device that the op names does all the work. So does the host, if it holds most of the inputs
/// or no GPU had room for a result. Otherwise the GPUs that hold the inputs share it.
std::vector<Share> assign_work(const Machine& machine, const Call& call, const Operands& operands) {
  const std::size_t count = operands.inputs.front().type.element_count();
  if (call.placement.device) return {{*call.placement.device, 0, count}};

  const std::vector<std::size_t> held = held_by_device(machine, operands);
  const DeviceId home = home_of(held);
  const auto is_on_host = [](const DeviceArray& array) { return array.device() == kHostId; };
  if (home == kHostId || std::ranges::all_of(operands.results, is_on_host))
    return {{kHostId, 0, count}};
  return divide_among_gpus(count, held, home, machine.options().min_share_elements);
}

void schedule_sum(Workspace& workspace, const Call& call, const Operands& operands,
                  const SumFormula& formula) {
  Sweep sweep;
  const auto add_source = [&](const DeviceArray& array) {
    sweep.sources.push_back({array.device(), array.data(), size_of(array.type.dtype())});
  };
  std::ranges::for_each(operands.inputs, add_source);
  if (operands.base) add_source(*operands.base);
  for (const DeviceArray& result : operands.results) {
    sweep.destinations.push_back({result.device(), result.data(), size_of(formula.rule.output)});
  }
  sweep.command = [&](std::size_t count, auto sources, auto destinations) {
    WeightedSum sum{formula.rule,
                    count,
                    operands.base ? sources.back() : nullptr,
                    {},
                    {destinations.begin(), destinations.end()}};
    sum.terms.reserve(formula.weights.size());
    for (std::size_t i = 0; i < formula.weights.size(); ++i) {
      sum.terms.push_back({sources[i], formula.weights[i]});
    }
    return sum;
  };
  schedule_sweep(workspace.schedule(), sweep, assign_work(workspace.machine(), call, operands),
                 call.log);
}

std::vector<double> weights_of(const Call& call) {
  return weights_or_ones(get_reals(call.attributes, "weights"), call.inputs.size());
}

void plan_average(Workspace& workspace, const Call& call) {
  const bool propagates = get_flag(call.attributes, "propagate");
  if (call.outputs.empty() && !propagates) reject("needs an output, or propagate");

  Operands operands{read_alike_inputs(workspace, call)};
  const ArrayType& type = operands.inputs.front().type;
  const SumFormula formula = average_formula(type.dtype(), weights_of(call));

  std::set<std::string_view> written;
  const auto write_once = [&](const Operand& name, Placement placement) {
    if (written.insert(*name.name()).second) {
      operands.results.push_back(workspace.output(*name.name(), type, placement));
    }
  };
  for (std::size_t i = 0; propagates && i < call.inputs.size(); ++i) {
    write_once(call.inputs[i], {.device = operands.inputs[i].device()});
  }
  for (const Operand& output : call.outputs) {
    write_once(output, place_result(workspace.machine(), call, operands));
  }
  schedule_sum(workspace, call, operands, formula);
}

void plan_accumulate(Workspace& workspace, const Call& call) {
  Operands operands{read_alike_inputs(workspace, call)};
  const ArrayType& input = operands.inputs.front().type;
  const std::string& name = *call.outputs.front().name();
  if (workspace.transaction().find(name) != nullptr) operands.base = workspace.input(name);

  const ArrayType& target = operands.base ? operands.base->type : input;
  if (target.shape() != input.shape()) {
    reject("the target {} has shape {}, but the inputs have {}", quote(name),
           to_string(target.shape()), to_string(input.shape()));
  }
  const SumFormula formula = accumulate_formula(input.dtype(), target.dtype(), weights_of(call));
  const Placement placement = operands.base ? Placement{.device = operands.base->device()}
                                            : place_result(workspace.machine(), call, operands);
  operands.results.push_back(workspace.output(name, target, placement));
  schedule_sum(workspace, call, operands, formula);
}

}  // namespace

void plan_op(SumOp op, Workspace& workspace, const Call& call) {
  const bool is_average = op == SumOp::kAverage;
  for_each_member(workspace.transaction(), call,
                  is_average ? OutputUse::kReplace : OutputUse::kUpdate, [&](const Call& member) {
                    (is_average ? plan_average : plan_accumulate)(workspace, member);
                  });
}

}  // namespace tensorhold
