#include "engine/runtime/route_log.h"

namespace tensorhold {

void RouteLog::add(DeviceId worker, Path path, std::size_t bytes) {
  workers_.insert(worker);
  if (path == Path::kPeer) peer_bytes_ += bytes;
  if (path == Path::kStaged) staged_bytes_ += bytes;
  if (worker == kHostId) {
    routes_.insert(Route::kHost);
  } else if (path != Path::kLocal) {
    routes_.insert(path == Path::kPeer ? Route::kPeer : Route::kStaged);
  }
}

OpReport RouteLog::report(const Machine& machine) const {
  OpReport report{.devices = {}, .peer_bytes = peer_bytes_, .staged_bytes = staged_bytes_};
  for (const DeviceId worker : workers_) report.devices.push_back(machine.name(worker));

  const bool is_shared_with_host = workers_.contains(kHostId) && workers_.size() > 1;
  if (routes_.size() > 1 || is_shared_with_host) {
    report.route = Route::kMixed;
  } else if (!routes_.empty()) {
    report.route = *routes_.begin();
  } else if (!workers_.empty()) {
    report.route = Route::kLocal;
  }
  return report;
}

}  // namespace tensorhold
