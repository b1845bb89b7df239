#pragma once

#include <cstdint>
#include <memory>

#include "engine/core/immovable.h"
#include "engine/device/command.h"

namespace tensorhold {

/// A point in a stream. It may be destroyed while other streams still wait for it.
class Event : Immovable {
 public:
  virtual ~Event() = default;

  /// Blocks until the work before this point has finished.
  virtual void synchronize() const = 0;
};

/// How many of the host's cores a command may take.
enum class Cores : std::uint8_t { kAll, kOne };

/// An ordered queue of work on one device. Streams are unordered among themselves, except through
/// events. A stream may run its work at once, on the calling thread, as the host's do.
///
/// One thread uses a stream at a time. Any method throws if the device has failed.
class Stream : Immovable {
 public:
  virtual ~Stream() = default;

  /// The command may address the device's own memory, staging memory, and the memory of peers that
  /// the device is connected to. `scratch` is as much of the device's memory as the command needs.
  virtual void enqueue(const Command& command, std::byte* scratch) = 0;

  /// Holds for the commands that follow. A GPU has nothing to limit.
  virtual void limit_to(Cores /*cores*/) {}

  /// Marks the point after everything enqueued so far.
  virtual std::unique_ptr<Event> record() = 0;

  /// Holds later work back until `event`, which may come from any device.
  virtual void wait(const Event& event) = 0;

  /// Blocks until everything enqueued has finished. Even if it throws, none of it runs afterwards.
  virtual void synchronize() = 0;
};

}  // namespace tensorhold
