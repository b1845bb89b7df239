// Plans the ops that combine many arrays element by element, and that several GPUs may share.
#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/runtime/combiner.h"
#include "engine/runtime/group_sweep.h"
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

void plan_combination(Combiner& combiner, Job& job) {
  const Call& call = job.call();
  Combination combination(job);
  const Shape& shape = combination.type().shape();
  std::optional<ArrayView> base;
  if (combiner.accumulates() && job.workspace().buffer_of(*call.outputs[0].name()) != nullptr) {
    base = resolve_input(job.workspace(), call.outputs[0]);
    if (!base->layout.has_shape(shape)) {
      reject("the target {} has shape {}, but the inputs have {}", quote(*call.outputs[0].name()),
             to_string(base->shape()), to_string(shape));
    }
    combination.add_source(*base);
  }
  const SumFormula& formula = combiner.formula(combination.type().dtype(),
                                               base ? std::optional(base->dtype) : std::nullopt);

  std::set<std::string_view> written;
  const auto write_once = [&](const Operand& output, std::optional<DeviceId> device) {
    if (!output.view().empty() || written.insert(*output.name()).second) {
      combination.add_result(output, {formula.rule.output, shape}, device);
    }
  };
  for (std::size_t i = 0; combiner.propagates() && i < call.inputs.size(); ++i) {
    write_once(call.inputs[i], job.input(i).device());
  }
  for (const Operand& output : call.outputs) {
    write_once(output, base ? std::optional(base->device()) : std::nullopt);
  }
  combination.schedule([&](std::size_t count, auto sources, auto destinations) {
    return combiner.command(formula, count, sources, destinations);
  });
}

}  // namespace

void plan_op(AcrossOp op, Workspace& workspace, const Call& call) {
  check_not_mixed(call);
  Combiner combiner(op, call);
  const auto plan = [&](const Call& member) {
    Job job(workspace, member);
    plan_combination(combiner, job);
    job.finish();
  };
  if (!has_members(call)) return plan(call);

  const Members members(workspace.transaction(), call,
                        combiner.accumulates() ? OutputUse::kUpdate : OutputUse::kReplace);
  for (const std::size_t member : GroupSweep(workspace, call, members, combiner).plan()) {
    members.plan(member, plan);
  }
}

}  // namespace tensorhold
