#pragma once

#include <cstddef>
#include <set>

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
  std::set<DeviceId> workers_;
  std::set<Route> routes_;
  std::size_t peer_bytes_ = 0;
  std::size_t staged_bytes_ = 0;
};

}  // namespace tensorhold
