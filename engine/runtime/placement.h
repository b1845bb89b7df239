// Finding room for new arrays.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "engine/runtime/device_array.h"
#include "engine/runtime/machine.h"

namespace tensorhold {

/// Where a new array should go. If no room can be made on that device, or none is given, the GPU
/// with the most room comes next. The host is last, and there the array counts as spilled.
struct Placement {
  std::optional<DeviceId> device{};
  /// Allows no other device.
  bool is_required = false;
  /// For an array that is required to be on the host: the GPU that it belongs on, if any.
  DeviceId home = kHostId;
  /// Whether a GPU that is not required may spill other arrays to make room.
  bool may_spill = true;

  static Placement on(DeviceId device) { return {device, true}; }
  static Placement spilled_from(DeviceId gpu) { return {kHostId, true, gpu}; }

  /// What a client means by a device's name, which may be empty.
  static Placement named(const Machine& machine, std::string_view name);
};

/// The GPU with the most room, or the host if there is none.
DeviceId roomiest_device(const Machine& machine);

/// Makes arrays with undefined content, all on one device. Throws kResourceExhausted if none that
/// `placement` allows has room.
std::vector<DeviceArray> allocate(const Machine& machine, std::span<const ArrayType> types,
                                  Placement placement);

DeviceArray allocate(const Machine& machine, const ArrayType& type, Placement placement);

}  // namespace tensorhold
