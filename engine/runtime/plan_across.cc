// Plans the ops that combine many arrays element by element, and that several GPUs may share.
#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/ops/attributes.h"
#include "engine/ops/sum_formula.h"
#include "engine/runtime/group_average.h"
#include "engine/runtime/job.h"
#include "engine/runtime/planners.h"
#include "engine/runtime/sweep.h"

namespace tensorhold {
namespace {

/// The arrays of one sweep, all dense and aligned.
class Combination {
 public:
  explicit Combination(Job& job) : job_(job), type_(job.input(0).type()) {
    sources_.reserve(job.inputs().size() + 1);
    for (const ArrayView& input : job.inputs()) {
      if (input.dtype != type_.dtype() || !input.layout.has_shape(type_.shape())) {
        reject("inputs must have one dtype and shape, but {} is {} and {} is {}",
               describe_input(job.call(), 0), to_string(type_),
               describe_input(job.call(), sources_.size()), to_string(input.type()));
      }
      add_source(input);
    }
  }

  /// Of each input.
  const ArrayType& type() const { return type_; }

  void add_source(const ArrayView& view) {
    const ArrayView source = job_.aligned_in_place(view);
    sources_.push_back({source.device(), source.data(), size_of(source.dtype)});
  }

  /// By default, a result goes where most of the sources are.
  void add_result(const Operand& output, const ArrayType& type,
                  std::optional<DeviceId> device = {}) {
    Placement placement{.device = device};
    if (!device) placement = job_.call().placement;
    if (!placement.device) placement.device = home_of(held_by_device());
    const ArrayView result = job_.result_in_place(output, type, placement);
    results_.push_back({result.device(), result.data(), size_of(result.dtype)});
  }

  void schedule(Sweep::MakeCommand command) {
    const std::vector<Share> shares = assign_work();
    schedule_sweep(job_.workspace().schedule(),
                   {std::move(sources_), std::move(results_), std::move(command)}, shares,
                   job_.call().log);
  }

 private:
  /// For each device, how many bytes it holds of each element.
  std::vector<std::size_t> held_by_device() const {
    std::vector<std::size_t> held(job_.workspace().machine().device_count());
    for (const Source& source : sources_) held[source.device] += source.element_size;
    return held;
  }

  /// The device that the op names does all the work. So does the host, if it holds most of the
  /// inputs or no GPU had room for a result. Otherwise the GPUs that hold the inputs share it.
  std::vector<Share> assign_work() const {
    const std::size_t count = type_.element_count();
    if (const auto named = job_.call().placement.device) return {{*named, 0, count}};

    const std::vector<std::size_t> held = held_by_device();
    const DeviceId home = home_of(held);
    const auto is_on_host = [](const Destination& result) { return result.device == kHostId; };
    if (home == kHostId || std::ranges::all_of(results_, is_on_host) ||
        !job_.workspace().policy().uses_gpus) {
      return {{kHostId, 0, count}};
    }
    return divide_among_gpus(count, held, home,
                             job_.workspace().machine().options().min_share_elements);
  }

  Job& job_;
  ArrayType type_;
  std::vector<Source> sources_;
  std::vector<Destination> results_;
};

/// A source after the terms is the base.
Sweep::MakeCommand weighted_sum(const SumFormula& formula) {
  return [&formula](std::size_t count, auto sources, auto destinations) {
    const std::size_t terms = formula.weights.size();
    WeightedSum sum{formula.rule,
                    count,
                    sources.size() > terms ? sources.back() : nullptr,
                    {},
                    {destinations.begin(), destinations.end()}};
    sum.terms.reserve(terms);
    for (std::size_t i = 0; i < terms; ++i) sum.terms.push_back({sources[i], formula.weights[i]});
    return sum;
  };
}

std::vector<double> weights_of(const Call& call) {
  return weights_or_ones(get_reals(call.attributes, "weights"), call.inputs.size());
}

void plan_average(Job& job) {
  const Call& call = job.call();
  const bool propagates = get_flag(call.attributes, "propagate");
  if (call.outputs.empty() && !propagates) reject("needs an output, or propagate");

  Combination combination(job);
  const SumFormula formula = average_formula(combination.type().dtype(), weights_of(call));
  std::set<std::string_view> written;
  const auto write_once = [&](const Operand& output, std::optional<DeviceId> device) {
    if (!output.view().empty() || written.insert(*output.name()).second) {
      combination.add_result(output, combination.type(), device);
    }
  };
  for (std::size_t i = 0; propagates && i < call.inputs.size(); ++i) {
    write_once(call.inputs[i], job.input(i).device());
  }
  for (const Operand& output : call.outputs) write_once(output, std::nullopt);
  combination.schedule(weighted_sum(formula));
}

void plan_accumulate(Job& job) {
  Combination combination(job);
  const Operand& output = job.call().outputs.front();
  ArrayType target = combination.type();
  std::optional<DeviceId> device;
  if (job.workspace().buffer_of(*output.name()) != nullptr) {
    const ArrayView base = resolve_input(job.workspace(), output);
    if (!base.layout.has_shape(target.shape())) {
      reject("the target {} has shape {}, but the inputs have {}", quote(*output.name()),
             to_string(base.shape()), to_string(target.shape()));
    }
    combination.add_source(base);
    target = base.type();
    device = base.device();
  }
  const SumFormula formula =
      accumulate_formula(combination.type().dtype(), target.dtype(), weights_of(job.call()));
  combination.add_result(output, target, device);
  combination.schedule(weighted_sum(formula));
}

std::size_t trimmed_count(const Call& call) {
  const double fraction = required(get_real(call.attributes, "fraction"), "fraction");
  const auto count = static_cast<double>(call.inputs.size());
  const double dropped = std::floor(fraction * count);
  if (std::isnan(fraction) || fraction < 0 || fraction > 0.5 || 2 * dropped >= count) {
    reject("fraction must be from 0 to 0.5, and leave some of the {} inputs, but is {}", count,
           fraction);
  }
  return static_cast<std::size_t>(dropped);
}

void plan_trimmed_mean(Job& job, bool is_median) {
  const std::size_t inputs = job.inputs().size();
  const std::size_t dropped = is_median ? (inputs - 1) / 2 : trimmed_count(job.call());
  Combination combination(job);
  const SumRule rule =
      average_formula(combination.type().dtype(), weights_or_ones({}, inputs - (2 * dropped))).rule;
  combination.add_result(job.call().outputs.front(), combination.type());
  combination.schedule([&](std::size_t count, auto sources, auto destinations) {
    return TrimmedMean{
        rule, count, dropped, is_median, {sources.begin(), sources.end()}, destinations.front()};
  });
}

}  // namespace

void plan_op(AcrossOp op, Workspace& workspace, const Call& call) {
  check_not_mixed(call);
  const auto plan = [&](const Call& member) {
    Job job(workspace, member);
    switch (op) {
      case AcrossOp::kAverage: plan_average(job); break;
      case AcrossOp::kAccumulate: plan_accumulate(job); break;
      case AcrossOp::kMedian:
      case AcrossOp::kTrimmedMean: plan_trimmed_mean(job, op == AcrossOp::kMedian); break;
    }
    job.finish();
  };
  if (!has_members(call)) return plan(call);

  const OutputUse use = op == AcrossOp::kAccumulate ? OutputUse::kUpdate : OutputUse::kReplace;
  const Members members(workspace.transaction(), call, use);
  GroupAverage batch(workspace, call, members);
  const bool can_batch = op == AcrossOp::kAverage && GroupAverage::suits(call);
  for (std::size_t i = 0; i < members.size(); ++i) {
    if (!can_batch || !batch.try_add(i)) members.plan(i, plan);
  }
  batch.finish();
}

}  // namespace tensorhold
