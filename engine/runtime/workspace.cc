#include "engine/runtime/workspace.h"

#include <algorithm>

#include "engine/runtime/shares.h"
#include "engine/runtime/sweep.h"

namespace tensorhold {
namespace {

constexpr std::size_t kMinRecycledBytes = 64 * kKiB;

}  // namespace

DeviceId Workspace::choose_worker(const Call& call, std::span<const std::size_t> held_by_device) {
  if (call.placement.device) return *call.placement.device;
  if (!policy_.uses_gpus) return kHostId;
  if (std::ranges::max(held_by_device) > 0) return home_of(held_by_device);
  const Buffer* old = call.outputs.empty() ? nullptr : buffer_of(*call.outputs.front().name());
  return old != nullptr ? old->device : roomiest_device(machine());
}

Placement Workspace::settle(Placement placement, const Buffer* replaced) const {
  placement.may_spill = !is_crowded_;
  if (placement.device != kHostId || policy_.names_device) return placement;
  if (replaced != nullptr && replaced->device == kHostId)
    return Placement::spilled_from(replaced->home());
  return policy_.uses_gpus ? placement : Placement::spilled_from(roomiest_device(machine()));
}

DeviceArray Workspace::new_array(const ArrayType& type, Placement placement,
                                 const Buffer* replaced) {
  placement = settle(placement, replaced);
  // Commands run in the order of their ops, so a later op can have what an earlier one is done
  // with.
  if (placement.device) {
    const DeviceId home = placement.device == kHostId ? placement.home : *placement.device;
    if (auto spare = spare_.extract({*placement.device, home, type.size_bytes()}))
      return {type, in_use_.emplace_back(std::move(spare.mapped()))};
  }
  DeviceArray array = allocate(machine(), type, placement);
  is_crowded_ = is_crowded_ || array.device() != placement.device.value_or(array.buffer->home());
  has_fallen_back_ =
      has_fallen_back_ || (array.buffer->spilled_from && placement.device != kHostId);
  schedule_.retain(array.buffer);
  if (type.size_bytes() >= kMinRecycledBytes) in_use_.push_back(array.buffer);
  return array;
}

DeviceArray Workspace::constant(const Array& value) {
  DeviceArray array = allocate(machine(), value.type(), Placement::on(kHostId));
  schedule_.retain(array.buffer);
  std::ranges::copy(value.bytes(), array.data());
  return array;
}

void Workspace::recycle() {
  constexpr long kScheduleAndThis = 2;
  for (std::shared_ptr<Buffer>& buffer : in_use_) {
    if (buffer.use_count() > kScheduleAndThis) continue;
    const std::tuple key(buffer->device, buffer->home(), buffer->block.get_deleter().size);
    spare_.emplace(key, std::exchange(buffer, nullptr));
  }
  std::erase(in_use_, nullptr);
}

ArrayView Workspace::output(Transaction::Slot& slot, const ArrayType& type, Placement placement,
                            Reuse reuse) {
  const auto can_reuse = [&](const DeviceArray& old) {
    return old.type == type && old.device() == placement.device && !old.buffer->damaged &&
           (slot.sharing == Sharing::kPrivate ||
            (slot.sharing == Sharing::kStoreOnly && policy_.overwrites));
  };
  if (reuse == Reuse::kIfFree && slot.stored && can_reuse(slot.stored->array)) {
    if (slot.sharing == Sharing::kStoreOnly) schedule_.overwrite(slot.stored->array.buffer);
    ArrayView reused = ArrayView::of(slot.stored->array);
    slot.rewrite();
    return reused;
  }
  const Buffer* replaced = slot.stored ? slot.stored->array.buffer.get() : nullptr;
  return ArrayView::of(slot.replace(new_array(type, placement, replaced)));
}

ArrayView Workspace::update(std::string_view name, Placement placement) {
  const ArrayView old = ArrayView::of(transaction_.read(name).array);
  if (!placement.device) placement.device = old.device();
  ArrayView updated = output(transaction_.slot(name), old.type(), placement, Reuse::kIfFree);
  if (updated.buffer != old.buffer) {
    RouteLog unreported;
    schedule_copy(schedule_, {old.device(), old.data()}, {updated.device(), updated.data()},
                  old.size_bytes(), unreported);
  }
  return updated;
}

const Buffer* Workspace::buffer_of(std::string_view name) {
  const StoredArray* stored = transaction_.find(name);
  return stored == nullptr ? nullptr : stored->array.buffer.get();
}

}  // namespace tensorhold
