#include "engine/runtime/job.h"

#include <algorithm>

#include "engine/ops/elementwise/typing.h"

namespace tensorhold {
namespace {

bool is_aligned(const ArrayView& view) {
  return view.layout.is_dense() && view.layout.offset * size_of(view.dtype) % kVectorAlignment == 0;
}

}  // namespace

Job::Job(Workspace& workspace, const Call& call, OutputUse use)
    : workspace_(workspace), call_(call), inputs_(resolve_inputs(workspace, call.inputs)) {
  std::vector<std::size_t> held(workspace.machine().device_count());
  const auto count = [&](const ArrayView& view) {
    held[view.device()] += std::max<std::size_t>(view.size_bytes(), 1);
  };
  for (const ArrayView& input : inputs_) count(input);
  if (use == OutputUse::kUpdate) {
    if (const StoredArray* target = workspace.transaction().find(*call.outputs.front().name())) {
      count(ArrayView::of(target->array));
    }
  }
  worker_ = workspace.choose_worker(call, held);
}

ArrayView Job::copy_on(DeviceId device, const ArrayView& view, Dtype dtype) {
  ArrayView copy = workspace_.scratch({dtype, view.shape()}, device);
  copy_view(workspace_, view, copy, call_.log);
  return copy;
}

ArrayView Job::dense(const ArrayView& view, Dtype dtype) {
  if (view.dtype != dtype || !view.layout.is_dense()) return copy_on(worker_, view, dtype);
  return bring(workspace_, view, worker_, call_.log);
}

ArrayView Job::aligned(const ArrayView& view) {
  return is_aligned(view) ? dense(view) : copy_on(worker_, view, view.dtype);
}

ArrayView Job::aligned_in_place(const ArrayView& view) {
  return is_aligned(view) ? view : copy_on(view.device(), view, view.dtype);
}

bool Job::is_input(const Buffer* buffer) const {
  return std::ranges::count(inputs_, buffer, &ArrayView::buffer) > 0;
}

ArrayView Job::open_view(const Operand& output, const ArrayType& type, Placement placement) {
  check_storable(type.dtype(), workspace_.transaction().read(*output.name()).array.type.dtype());
  ArrayView value = ArrayView::of(workspace_.new_array(type, placement));
  deliveries_.emplace_back(
      [this, value, output] { write_into(workspace_, value, output, call_.log); });
  return value;
}

ArrayView Job::result(const Operand& output, const ArrayType& type) {
  if (!output.view().empty()) return open_view(output, type, Placement::on(worker_));
  Transaction::Slot& slot = workspace_.transaction().slot(*output.name());
  const bool overlaps = slot.stored && is_input(slot.stored->array.buffer.get());
  return workspace_.output(slot, type, Placement::on(worker_),
                           overlaps ? Reuse::kNever : Reuse::kIfFree);
}

ArrayView Job::result_in_place(const Operand& output, const ArrayType& type, Placement placement) {
  if (!output.view().empty()) return open_view(output, type, placement);
  return workspace_.output(workspace_.transaction().slot(*output.name()), type, placement,
                           Reuse::kIfFree);
}

ArrayView Job::result_as(std::size_t index, const ArrayType& type, const Integers& order,
                         Dtype dtype) {
  ArrayView finished = result(index, type);
  if (!order.empty()) finished.layout = transpose(finished.layout, order);
  if (finished.dtype == dtype && finished.layout.is_dense()) return finished;
  ArrayView raw = scratch({dtype, finished.shape()});
  conversions_.emplace_back(
      [this, raw, finished] { copy_view(workspace_, raw, finished, call_.log); });
  return raw;
}

void Job::set_result(std::size_t index, const ArrayView& value) {
  copy_view(workspace_, value, result(index, value.type()), call_.log);
}

ArrayView Job::update(std::size_t index, const ArrayType& otherwise) {
  const Operand& output = call_.outputs[index];
  const Buffer* old = workspace_.buffer_of(*output.name());
  if (old == nullptr && output.view().empty()) {
    ArrayView zeros = result(index, otherwise);
    fill_with_zeros(workspace_.schedule(), zeros);
    return zeros;
  }
  if (output.view().empty() && old->device == worker_ && !is_input(old)) {
    return workspace_.update(*output.name(), Placement::on(worker_));
  }
  const ArrayView present = resolve_input(workspace_, output);
  ArrayView copy = copy_on(worker_, present, present.dtype);
  deliveries_.emplace_back(
      [this, copy, output] { write_into(workspace_, copy, output, call_.log); });
  return copy;
}

void Job::finish() {
  for (const auto& convert : conversions_) convert();
  for (const auto& deliver : deliveries_) deliver();
}

Jobs::Jobs(Workspace& workspace, const Call& call, OutputUse use) {
  const auto add = [&](const Call& own) {
    call.log.add(jobs_.emplace_back(workspace, own, use).worker(), Path::kLocal, 0);
  };
  if (!has_members(call)) {
    add(call);
    return;
  }
  const Members& members = members_.emplace(workspace.transaction(), call, use);
  members.check_names();
  for (std::size_t i = 0; i < members.size(); ++i) {
    members.attempt(i, [&] { add(operands_.emplace_back(members.operands(i)).call_like(call)); });
  }
}

void Jobs::each(const Stage& stage) {
  if (!members_) return stage(jobs_.front(), 0);
  for (std::size_t i = 0; i < jobs_.size(); ++i) members_->attempt(i, [&] { stage(jobs_[i], i); });
}

void Jobs::finish(const Stage& stage) {
  each([&](Job& job, std::size_t index) {
    stage(job, index);
    job.finish();
  });
}

void plan_job(Workspace& workspace, const Call& call, const std::function<void(Job&)>& plan,
              OutputUse use) {
  Job job(workspace, call, use);
  call.log.add(job.worker(), Path::kLocal, 0);
  plan(job);
  job.finish();
}

void for_each_job(Workspace& workspace, const Call& call, const std::function<void(Job&)>& plan,
                  OutputUse use) {
  for_each_member(workspace.transaction(), call, use,
                  [&](const Call& member) { plan_job(workspace, member, plan, use); });
}

}  // namespace tensorhold
