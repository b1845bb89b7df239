#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "engine/core/array.h"
#include "engine/device/memory_pool.h"
#include "engine/device/topology.h"
#include "engine/runtime/tenure.h"

namespace tensorhold {

/// The memory of one array. Whoever reads it, or has work on it in a stream, holds a reference;
/// and it is written only while nobody else does.
struct Buffer {
  Buffer(DeviceId on, Block memory, std::shared_ptr<const DeviceId> home_mark = nullptr)
      : device(on), block(std::move(memory)), spilled_from(std::move(home_mark)) {}

  /// Where it would be if there were room.
  DeviceId home() const { return spilled_from ? *spilled_from : device; }

  const DeviceId device;
  const Block block;
  /// Set if it is on the host only because a GPU was full.
  const std::shared_ptr<const DeviceId> spilled_from;
  /// The store's own, to find cold arrays by.
  std::uint64_t last_use = 0;
  /// Set if a device failed while rewriting it, which leaves neither the old value nor the new.
  std::atomic<bool> damaged = false;
};

/// An array in the memory of some device.
struct DeviceArray {
  ArrayType type;
  std::shared_ptr<Buffer> buffer;

  DeviceId device() const { return buffer->device; }
  std::byte* data() const { return buffer->block.get(); }
};

struct StoredArray {
  DeviceArray array;
  Version version = 0;
  Tenure tenure{};
};

}  // namespace tensorhold
