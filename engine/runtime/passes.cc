#include "engine/runtime/passes.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "engine/core/error.h"
#include "engine/core/name.h"
#include "engine/runtime/views.h"

namespace tensorhold {
namespace {

/// Assignments that one program makes.
struct Pass {
  absl::InlinedVector<const Assignment*, 2> assignments;
  Compiled compiled;

  const Assignment& first() const { return *assignments.front(); }
};

bool try_join(const Graph& graph, Pass& pass, const Assignment& assignment) {
  const Shape& shape = assignment.type.shape();
  if (pass.first().type.shape() != shape || pass.first().worker != assignment.worker) return false;
  std::vector<NodeId> roots;
  roots.reserve(pass.assignments.size() + 1);
  for (const Assignment* member : pass.assignments) roots.push_back(member->value);
  roots.push_back(assignment.value);
  std::optional<Compiled> joint = graph.compile(roots, shape.size());
  if (!joint) return false;
  pass.assignments.push_back(&assignment);
  pass.compiled = std::move(*joint);
  return true;
}

/// An assignment joins a pass that reads one of its sources, if there is room in it. A lone
/// number is not worth that: passes that stay alike can share a launch.
std::vector<Pass> divide_into_passes(const Graph& graph, std::span<const ArrayView> views,
                                     std::span<const Assignment* const> assignments) {
  std::vector<Pass> passes;
  passes.reserve(assignments.size());
  std::vector<std::optional<std::size_t>> last_reader(views.size());
  for (const Assignment* assignment : assignments) {
    std::optional<Compiled> alone =
        graph.compile({&assignment->value, 1}, assignment->type.shape().size());
    if (!alone) throw Error(ErrorCode::kInternal, "an expression does not fit in a program");
    const auto& sources = alone->sources;
    const auto* const shared = std::ranges::find_if(sources, [&](std::size_t source) {
      const std::optional<std::size_t> reader = last_reader[source];
      return reader && views[source].count() > 1 && try_join(graph, passes[*reader], *assignment);
    });
    const auto own = shared == sources.end() ? std::optional(passes.size()) : last_reader[*shared];
    for (const std::size_t source : sources) last_reader[source] = own;
    if (own == passes.size()) passes.push_back({{assignment}, std::move(*alone)});
  }
  return passes;
}

class PassScheduler {
 public:
  PassScheduler(Workspace& workspace, std::span<const ArrayView> sources, std::vector<Pass> passes)
      : workspace_(workspace), sources_(sources), passes_(std::move(passes)) {
    for (std::size_t pass = 0; pass < passes_.size(); ++pass) {
      for (const std::size_t source : passes_[pass].compiled.sources) {
        reads_.push_back({sources_[source].buffer, pass, source});
      }
    }
    std::ranges::sort(reads_, {}, &Read::buffer);
  }

  void schedule() {
    std::vector<ArrayView> arrays;
    for (std::size_t index = 0; index < passes_.size(); ++index) {
      Pass& pass = passes_[index];
      const DeviceId worker = pass.first().worker;
      arrays.clear();
      for (const Assignment* assignment : pass.assignments) {
        try {
          arrays.push_back(open(*assignment, index));
        } catch (const Error& error) {
          // By now a later op may be the one in hand.
          throw error.within("storing " + quote(*assignment->output.name()));
        }
      }
      for (const std::size_t source : pass.compiled.sources) {
        arrays.push_back(reach(source, worker, *pass.first().log));
      }
      schedule_program(workspace_.schedule(), worker, std::move(pass.compiled.program), arrays);
    }
    for (const auto& [assignment, value] : detours_) {
      write_into(workspace_, value, assignment->output, *assignment->log);
    }
  }

 private:
  struct Read {
    const Buffer* buffer;
    std::size_t pass;
    std::size_t source;
  };

  /// A source that many passes read, such as the factor of a whole group, travels once.
  ArrayView reach(std::size_t source, DeviceId worker, RouteLog& log) {
    const ArrayView& view = sources_[source];
    if (view.buffer == nullptr || view.device() == worker) return view;
    if (const auto found = brought_.find({source, worker}); found != brought_.end())
      return found->second;
    return brought_.emplace(std::pair(source, worker), bring(workspace_, view, worker, log))
        .first->second;
  }

  /// Whether a pass can write `target` without spoiling what it, or a later one, has yet to read.
  bool can_write(const ArrayView& target, std::size_t pass) const {
    const auto reads = std::ranges::equal_range(reads_, target.buffer, {}, &Read::buffer);
    return std::ranges::none_of(reads, [&](const Read& read) {
      if (read.pass != pass) return read.pass > pass;
      return may_interfere(target.layout,
                           broadcast_to(sources_[read.source].layout, target.shape()));
    });
  }

  /// Where the pass is to store an assignment.
  ArrayView open(const Assignment& assignment, std::size_t pass) {
    const Operand& output = assignment.output;
    if (output.view().empty()) {
      const std::optional<StoredArray>& old = assignment.slot->stored;
      const bool is_safe =
          old && old->array.type == assignment.type && can_write(ArrayView::of(old->array), pass);
      return workspace_.output(*assignment.slot, assignment.type, Placement::on(assignment.worker),
                               is_safe ? Reuse::kIfFree : Reuse::kNever);
    }
    ArrayView target = resolve_output(workspace_.update(*output.name()), output);
    if (target.device() == assignment.worker && can_write(target, pass)) return target;
    return detours_
        .emplace_back(&assignment, workspace_.scratch(assignment.type, assignment.worker))
        .second;
  }

  Workspace& workspace_;
  std::span<const ArrayView> sources_;
  std::vector<Pass> passes_;
  /// In the order of their buffers.
  std::vector<Read> reads_;
  std::map<std::pair<std::size_t, DeviceId>, ArrayView> brought_;
  /// Values that go to their views once every pass is over.
  std::vector<std::pair<const Assignment*, ArrayView>> detours_;
};

}  // namespace

void schedule_assignments(Workspace& workspace, const Graph& graph,
                          std::span<const ArrayView> sources,
                          std::span<const Assignment* const> assignments) {
  PassScheduler(workspace, sources, divide_into_passes(graph, sources, assignments)).schedule();
}

}  // namespace tensorhold
