#pragma once

#include <mutex>
#include <optional>
#include <stop_token>

#include "engine/core/error.h"
#include "engine/core/immovable.h"
#include "engine/device/device.h"

namespace tensorhold {

/// Tells a device that has failed for good, as after a sticky CUDA error, from one that has failed
/// a command. Thread-safe.
class Watchdog : Immovable {
 public:
  /// Whether the device can still run an empty stream. If not, the watchdog trips.
  bool examine(Device& device) noexcept;

  /// Signals the trip. Callbacks run on the thread that found the failure, and must not block.
  std::stop_token trip() const { return trip_.get_token(); }
  bool has_tripped() const { return trip_.stop_requested(); }

  /// What to answer calls with, from the trip on.
  std::optional<Error> failure() const;

  /// Throws that.
  void check() const;

 private:
  mutable std::mutex mutex_;
  std::optional<Error> failure_;
  std::stop_source trip_;
};

}  // namespace tensorhold
