#include "engine/runtime/route_log.h"

#include <algorithm>

namespace tensorhold {

void RouteLog::add(DeviceId worker, Path path, std::size_t bytes) {
  const auto* const place = std::ranges::lower_bound(workers_, worker);
  if (place == workers_.end() || *place != worker) workers_.insert(place, worker);
  if (path == Path::kPeer) peer_bytes_ += bytes;
  if (path == Path::kStaged) staged_bytes_ += bytes;
  if (worker != kHostId && path == Path::kLocal) return;

  const Route remote = path == Path::kPeer ? Route::kPeer : Route::kStaged;
  const Route taken = worker == kHostId ? Route::kHost : remote;
  route_ = route_ == Route::kNone || route_ == taken ? taken : Route::kMixed;
}

OpReport RouteLog::report(const Machine& machine) const {
  OpReport report{{}, route_, peer_bytes_, staged_bytes_};
  for (const DeviceId worker : workers_) report.devices.push_back(machine.name(worker));
  if (route_ == Route::kNone && !workers_.empty()) report.route = Route::kLocal;
  if (route_ == Route::kHost && workers_.size() > 1) report.route = Route::kMixed;
  return report;
}

}  // namespace tensorhold
