#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/runtime/device_array.h"
#include "engine/runtime/machine.h"

namespace tensorhold {

/// Walks the bytes of several arrays as if they lay end to end.
class ArrayCursor {
 public:
  ArrayCursor() = default;
  explicit ArrayCursor(std::vector<DeviceArray> arrays);

  const std::vector<DeviceArray>& arrays() const { return arrays_; }
  std::size_t remaining() const { return remaining_; }

  /// These copy the next bytes, of which enough must remain, and wait for the devices.
  void write(Machine& machine, std::span<const std::byte> bytes);
  void read(Machine& machine, std::span<std::byte> bytes);

 private:
  /// The next bytes on one device.
  struct Stretch {
    DeviceId device;
    std::vector<Join::Part> parts{};
    std::size_t size_bytes = 0;
  };

  Stretch advance(std::size_t most);

  std::vector<DeviceArray> arrays_;
  std::size_t remaining_ = 0;
  std::size_t index_ = 0;
  std::size_t offset_ = 0;
};

}  // namespace tensorhold
