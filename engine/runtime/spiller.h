#pragma once

#include <cstddef>
#include <mutex>
#include <span>
#include <string>

#include "engine/core/immovable.h"
#include "engine/core/request.h"
#include "engine/runtime/machine.h"
#include "engine/runtime/name_locks.h"
#include "engine/runtime/placement.h"
#include "engine/runtime/store.h"

namespace tensorhold {

/// Moves the coldest arrays of a full GPU to the host, and back when an op needs them. A move keeps
/// the value and the version, and passes over any array that a request or a reader holds; so it
/// never waits for a name. Thread-safe.
class Spiller : Immovable {
 public:
  /// From now on, the pool of each GPU asks it for room.
  Spiller(Machine& machine, Store& store, NameLocks& locks);
  ~Spiller();

  /// Brings back the spilled operands of a request, which holds `claims`, if they all fit.
  void recall(const Request& request, const Claims& claims);

 private:
  /// False if it cannot leave `size` bytes free.
  bool make_room(DeviceId gpu, std::size_t size);

  /// Moves those of the locked arrays that are on `from`, and that `to` has room for.
  void move(std::span<const std::string> names, DeviceId from, Placement to);

  Machine& machine_;
  Store& store_;
  NameLocks& locks_;
  /// One spill at a time, so that two do not count on the same room.
  std::mutex mutex_;
};

}  // namespace tensorhold
