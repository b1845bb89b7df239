#include "engine/runtime/activity.h"

#include <algorithm>
#include <chrono>

#include "engine/ops/op_table.h"

namespace tensorhold {
namespace {

constexpr std::size_t kRouteCount = static_cast<std::size_t>(Route::kMixed) + 1;
constexpr std::array kTransferNames = {"put", "get"};
constexpr std::array kPathNames = {"grpc_put",   "grpc_get",   "express_put",    "express_get",
                                   "shared_put", "shared_get", "host_to_device", "device_to_host",
                                   "peer",       "staged",     "cluster"};

double seconds_of(Clock::rep ticks) {
  return std::chrono::duration<double>(Clock::duration(ticks)).count();
}

}  // namespace

void Activity::Cell::add(Timing timing, std::size_t shares) {
  queue += timing.queue.count() / static_cast<Clock::rep>(shares);
  transfer += timing.transfer.count() / static_cast<Clock::rep>(shares);
  compute += timing.compute.count() / static_cast<Clock::rep>(shares);
}

Activity::Activity(const std::vector<std::string>& device_names, std::size_t device_count)
    : device_names_(device_names),
      device_count_(device_count),
      cells_((op_table().size() + kTransferNames.size()) * device_count * kRouteCount) {}

std::size_t Activity::index_of(std::size_t row, DeviceId device, Route route) const {
  return (((row * device_count_) + device) * kRouteCount) + static_cast<std::size_t>(route);
}

void Activity::record_request(std::span<const Op> ops, std::span<const OpReport> reports,
                              Timing timing) {
  for (std::size_t i = 0; i < reports.size(); ++i) {
    const OpReport& report = reports[i];
    const std::size_t row = &find_op(ops[i].name) - op_table().data();
    // An op that touches no data, such as `rename`, is the host's.
    const auto workers =
        report.devices.empty() ? std::span(device_names_).first(1) : report.devices;
    for (const std::string& worker : workers) {
      const DeviceId device = std::ranges::find(device_names_, worker) - device_names_.begin();
      Cell& cell = cells_[index_of(row, device, report.route)];
      cell.add(timing, reports.size() * workers.size());
      if (&worker == workers.data()) ++cell.count;
    }
    if (report.peer_bytes > 0) record_bytes(DataPath::kPeer, report.peer_bytes);
    if (report.staged_bytes > 0) record_bytes(DataPath::kStaged, report.staged_bytes);
  }
}

void Activity::record_transfer(bool is_upload, DeviceId device, Timing timing,
                               std::uint64_t count) {
  Cell& cell = cells_[index_of(op_table().size() + (is_upload ? 0 : 1), device, Route::kNone)];
  cell.add(timing, 1);
  cell.count += count;
}

void Activity::record_spill(bool is_to_host, std::size_t size) {
  (is_to_host ? spilled_bytes_ : recalled_bytes_) += size;
  record_bytes(is_to_host ? DataPath::kDeviceToHost : DataPath::kHostToDevice, size);
}

Stats Activity::read() const {
  Stats stats{.uptime_seconds = seconds_of((Clock::now() - start_).count()),
              .spilled_bytes = spilled_bytes_,
              .recalled_bytes = recalled_bytes_,
              .host_fallbacks = host_fallbacks_};
  for (std::size_t i = 0; i < bytes_.size(); ++i) stats.bytes_by_path[kPathNames.at(i)] = bytes_[i];
  for (std::size_t i = 0; i < cells_.size(); ++i) {
    const Cell& cell = cells_[i];
    if (cell.count == 0 && cell.queue + cell.transfer + cell.compute == 0) continue;
    const std::size_t row = i / kRouteCount / device_count_;
    const std::size_t ops = op_table().size();
    stats.ops.push_back({row < ops ? op_table()[row].info.name : kTransferNames.at(row - ops),
                         device_names_[i / kRouteCount % device_count_],
                         static_cast<Route>(i % kRouteCount), cell.count, seconds_of(cell.queue),
                         seconds_of(cell.transfer), seconds_of(cell.compute)});
  }
  return stats;
}

}  // namespace tensorhold
