#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "engine/core/immovable.h"
#include "engine/runtime/groups.h"
#include "engine/runtime/views.h"

namespace tensorhold {

/// A call whose commands want dense arrays on one device. It brings the inputs into that form, and
/// takes the results to wherever the outputs are, so that planners need not think of views, other
/// devices or overlaps.
class Job : Immovable {
 public:
  /// Resolves the inputs, and picks the worker.
  Job(Workspace& workspace, const Call& call, OutputUse use = OutputUse::kReplace);

  Workspace& workspace() const { return workspace_; }
  const Call& call() const { return call_; }
  const Attributes& attributes() const { return call_.attributes; }
  DeviceId worker() const { return worker_; }
  std::span<const ArrayView> inputs() const { return inputs_; }
  const ArrayView& input(std::size_t index) const { return inputs_.at(index); }

  /// `view` as a dense array of `dtype` that the worker can address. It is copied only if need be.
  ArrayView dense(const ArrayView& view, Dtype dtype);
  ArrayView dense(const ArrayView& view) { return dense(view, view.dtype); }

  /// The same, at a multiple of kVectorAlignment.
  ArrayView aligned(const ArrayView& view);

  /// `view` itself if it is dense and aligned, and otherwise such a copy on its own device.
  ArrayView aligned_in_place(const ArrayView& view);

  ArrayView scratch(const ArrayType& type) { return workspace_.scratch(type, worker_); }

  /// An aligned array for commands to fill, which becomes the output. It overlaps no input.
  ArrayView result(const Operand& output, const ArrayType& type);
  ArrayView result(std::size_t index, const ArrayType& type) {
    return result(call_.outputs[index], type);
  }

  /// The same, for commands that produce it transposed by `order`, or in another dtype.
  ArrayView result_as(std::size_t index, const ArrayType& type, const Integers& order, Dtype dtype);

  /// The same as `result`, but it may be the very elements of an input of the same type.
  ArrayView result_in_place(const Operand& output, const ArrayType& type, Placement placement);

  /// Makes a copy of `value` the output.
  void set_result(std::size_t index, const ArrayView& value);

  /// An aligned array with the output's present value, for commands to change. A missing output
  /// starts as zeros of type `otherwise`.
  ArrayView update(std::size_t index, const ArrayType& otherwise);

  /// Adds a command for the worker, after everything so far.
  void add(Command command) { workspace_.schedule().append(worker_, std::move(command)); }

  /// Where the host can read a small dense array after `Schedule::run_so_far`.
  template <class T>
  std::span<const T> read_back(const ArrayView& view) {
    const std::byte* bytes =
        workspace_.schedule().read_back(view.device(), view.data(), view.size_bytes());
    return {reinterpret_cast<const T*>(bytes), view.size_bytes() / sizeof(T)};
  }

  /// Takes the results to their outputs.
  void finish();

 private:
  ArrayView open_view(const Operand& output, const ArrayType& type, Placement placement);
  ArrayView copy_on(DeviceId device, const ArrayView& view, Dtype dtype);
  bool is_input(const Buffer* buffer) const;

  Workspace& workspace_;
  Call call_;
  std::vector<ArrayView> inputs_;
  DeviceId worker_ = kHostId;
  /// What `finish` has left to do: turn results into their own form, and then copy them to views.
  std::vector<std::function<void()>> conversions_;
  std::vector<std::function<void()>> deliveries_;
};

/// The job of a call, or one for each member of its groups, for a planner that works in stages.
class Jobs : Immovable {
 public:
  using Stage = std::function<void(Job& job, std::size_t index)>;

  Jobs(Workspace& workspace, const Call& call, OutputUse use);

  void each(const Stage& stage);

  /// The last stage, which is the only one that may open outputs.
  void finish(const Stage& stage);

 private:
  std::optional<Members> members_;
  std::deque<MemberOperands> operands_;
  std::deque<Job> jobs_;
};

void plan_job(Workspace& workspace, const Call& call, const std::function<void(Job&)>& plan,
              OutputUse use = OutputUse::kReplace);

/// Plans `call`, or each member of its groups, as a job.
void for_each_job(Workspace& workspace, const Call& call, const std::function<void(Job&)>& plan,
                  OutputUse use = OutputUse::kReplace);

}  // namespace tensorhold
