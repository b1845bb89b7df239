#pragma once

#include <absl/container/inlined_vector.h>

#include <cstddef>

#include "engine/core/response.h"
#include "engine/runtime/machine.h"

namespace tensorhold {

/// Gathers where an op ran and how its data travelled.
class RouteLog {
 public:
  /// Notes that `worker` reaches `bytes` of an operand by `path`.
  void add(DeviceId worker, Path path, std::size_t bytes);

  OpReport report(const Machine& machine) const;

 private:
  /// In order.
  absl::InlinedVector<DeviceId, 2> workers_;
  /// Of the work that was not a GPU's in its own memory.
  Route route_ = Route::kNone;
  std::size_t peer_bytes_ = 0;
  std::size_t staged_bytes_ = 0;
};

}  // namespace tensorhold
