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

DeviceArray Workspace::new_array(const ArrayType& type, Placement placement) {
  // Commands run in the order of their ops, so a later op can have what an earlier one is done
  // with.
  if (auto spare = placement.device ? spare_.extract({*placement.device, type.size_bytes()})
                                    : decltype(spare_)::node_type()) {
    return {type, in_use_.emplace_back(std::move(spare.mapped()))};
  }
  if (!policy_.uses_gpus && placement.device == kHostId) {
    placement = Placement::spilled_from(roomiest_device(machine()));
  }
  DeviceArray array = allocate(machine(), type, placement);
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
    const std::pair key(buffer->device, buffer->block.get_deleter().size);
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
  return ArrayView::of(slot.replace(new_array(type, placement)));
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
