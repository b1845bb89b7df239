#include "engine/runtime/placement.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "engine/core/error.h"

namespace tensorhold {
namespace {

/// The GPUs from roomiest to fullest.
std::vector<DeviceId> gpus_by_room(const Machine& machine) {
  std::vector<std::pair<std::size_t, DeviceId>> rooms;
  for (DeviceId id = kFirstGpu; id < machine.device_count(); ++id) {
    rooms.emplace_back(machine.memory(id).room(), id);
  }
  std::ranges::stable_sort(rooms, std::greater{}, [](const auto& room) { return room.first; });
  std::vector<DeviceId> gpus;
  gpus.reserve(rooms.size());
  for (const auto& [room, id] : rooms) gpus.push_back(id);
  return gpus;
}

std::size_t total_bytes(std::span<const ArrayType> types) {
  std::size_t total = 0;
  for (const ArrayType& type : types) total += type.size_bytes();
  return total;
}

DeviceArray allocate_on(const Machine& machine, const ArrayType& type, DeviceId device,
                        DeviceId home) {
  return {type, std::make_shared<Buffer>(device, machine.memory(device).allocate(type.size_bytes()),
                                         home == kHostId ? nullptr : machine.home_mark(home))};
}

/// Asks for all the room at once, so that nothing is spilled in vain.
std::vector<DeviceArray> allocate_on(const Machine& machine, std::span<const ArrayType> types,
                                     DeviceId device, DeviceId home = kHostId) {
  machine.memory(device).require_room(total_bytes(types));
  std::vector<DeviceArray> arrays;
  arrays.reserve(types.size());
  for (const ArrayType& type : types) arrays.push_back(allocate_on(machine, type, device, home));
  return arrays;
}

std::optional<std::vector<DeviceArray>> try_allocate_on(const Machine& machine,
                                                        std::span<const ArrayType> types,
                                                        DeviceId device, bool may_spill) {
  if (!may_spill && total_bytes(types) > machine.memory(device).room()) return std::nullopt;
  try {
    return allocate_on(machine, types, device);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kResourceExhausted) throw;
    return std::nullopt;
  }
}

}  // namespace

Placement Placement::named(const Machine& machine, std::string_view name) {
  if (name.empty()) return {};
  return on(machine.find(name));
}

DeviceId roomiest_device(const Machine& machine) {
  return machine.device_count() > kFirstGpu ? gpus_by_room(machine).front() : kHostId;
}

std::vector<DeviceArray> allocate(const Machine& machine, std::span<const ArrayType> types,
                                  Placement placement) {
  if (placement.device) {
    if (placement.is_required)
      return allocate_on(machine, types, *placement.device, placement.home);
    if (auto arrays = try_allocate_on(machine, types, *placement.device, placement.may_spill))
      return std::move(*arrays);
  }
  for (const DeviceId gpu : gpus_by_room(machine)) {
    if (gpu == placement.device) continue;
    if (auto arrays = try_allocate_on(machine, types, gpu, placement.may_spill))
      return std::move(*arrays);
  }
  return allocate_on(machine, types, kHostId, placement.device.value_or(roomiest_device(machine)));
}

DeviceArray allocate(const Machine& machine, const ArrayType& type, Placement placement) {
  if (placement.device && placement.is_required)
    return allocate_on(machine, type, *placement.device, placement.home);
  return std::move(allocate(machine, std::span(&type, 1), placement).front());
}

}  // namespace tensorhold
