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
    rooms.emplace_back(machine.memory(id).limit() - machine.memory(id).used(), id);
  }
  std::ranges::stable_sort(rooms, std::greater{}, [](const auto& room) { return room.first; });
  std::vector<DeviceId> gpus;
  gpus.reserve(rooms.size());
  for (const auto& [room, id] : rooms) gpus.push_back(id);
  return gpus;
}

DeviceArray allocate_on(const Machine& machine, const ArrayType& type, DeviceId device) {
  return {type,
          std::make_shared<Buffer>(device, machine.memory(device).allocate(type.size_bytes()))};
}

std::vector<DeviceArray> allocate_on(const Machine& machine, std::span<const ArrayType> types,
                                     DeviceId device) {
  std::vector<DeviceArray> arrays;
  arrays.reserve(types.size());
  for (const ArrayType& type : types) arrays.push_back(allocate_on(machine, type, device));
  return arrays;
}

std::optional<std::vector<DeviceArray>> try_allocate_on(const Machine& machine,
                                                        std::span<const ArrayType> types,
                                                        DeviceId device) {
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
    if (placement.is_required) return allocate_on(machine, types, *placement.device);
    if (auto arrays = try_allocate_on(machine, types, *placement.device)) return std::move(*arrays);
  }
  for (const DeviceId gpu : gpus_by_room(machine)) {
    if (gpu == placement.device) continue;
    if (auto arrays = try_allocate_on(machine, types, gpu)) return std::move(*arrays);
  }
  return allocate_on(machine, types, kHostId);
}

DeviceArray allocate(const Machine& machine, const ArrayType& type, Placement placement) {
  if (placement.device && placement.is_required)
    return allocate_on(machine, type, *placement.device);
  return std::move(allocate(machine, std::span(&type, 1), placement).front());
}

}  // namespace tensorhold
