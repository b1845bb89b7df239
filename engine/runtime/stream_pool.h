#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "engine/core/immovable.h"
#include "engine/device/device.h"
#include "engine/runtime/watchdog.h"

namespace tensorhold {

/// Lends out a device's streams. Each borrower has a stream to itself, which is what lets
/// independent requests overlap. Thread-safe.
class StreamPool : Immovable {
 public:
  struct GiveBack {
    StreamPool* pool = nullptr;
    void operator()(Stream* borrowed) const noexcept;
  };

  /// Ending a lease waits for the stream's work, so declare it after the memory that work uses.
  using Lease = std::unique_ptr<Stream, GiveBack>;

  /// The watchdog hears of every stream that fails.
  StreamPool(Device& device, Watchdog& watchdog) : device_(device), watchdog_(watchdog) {}

  Lease lease();

 private:
  Device& device_;
  Watchdog& watchdog_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Stream>> idle_;
};

}  // namespace tensorhold
