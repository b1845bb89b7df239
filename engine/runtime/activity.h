#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/core/immovable.h"
#include "engine/core/request.h"
#include "engine/core/stats.h"
#include "engine/device/topology.h"
#include "engine/runtime/tenure.h"

namespace tensorhold {

/// The ways in which the data of arrays moves.
enum class DataPath : std::uint8_t {
  kGrpcPut,
  kGrpcGet,
  kExpressPut,
  kExpressGet,
  kSharedPut,
  kSharedGet,
  kHostToDevice,
  kDeviceToHost,
  kPeer,
  kStaged,
  kCluster,
};

/// Where the time of a request or a transfer went.
struct Timing {
  Clock::duration queue{};
  Clock::duration transfer{};
  Clock::duration compute{};
};

/// Counts what a machine does, with neither a lock nor an allocation. Thread-safe.
class Activity : Immovable {
 public:
  /// The names of the devices must outlive it.
  Activity(const std::vector<std::string>& device_names, std::size_t device_count);

  /// The ops of a request overlap and fuse, so each gets an even share of its time.
  void record_request(std::span<const Op> ops, std::span<const OpReport> reports, Timing timing);

  /// These count as the ops "put" and "get".
  void record_transfer(bool is_upload, DeviceId device, Timing timing, std::uint64_t count);

  void record_bytes(DataPath path, std::size_t size) {
    bytes_.at(static_cast<std::size_t>(path)) += size;
  }

  /// For arrays that have left a full GPU, or else have come back.
  void record_spill(bool is_to_host, std::size_t size);

  void record_host_fallback() { ++host_fallbacks_; }

  Stats read() const;

 private:
  struct Cell {
    std::atomic<std::uint64_t> count = 0;
    /// In the ticks of the clock.
    std::atomic<Clock::rep> queue = 0;
    std::atomic<Clock::rep> transfer = 0;
    std::atomic<Clock::rep> compute = 0;

    void add(Timing timing, std::size_t shares);
  };

  std::size_t index_of(std::size_t row, DeviceId device, Route route) const;

  const std::vector<std::string>& device_names_;
  const std::size_t device_count_;
  const Clock::time_point start_ = Clock::now();
  /// A row for each op of the table, and then one for uploads and one for downloads.
  std::vector<Cell> cells_;
  std::array<std::atomic<std::uint64_t>, static_cast<std::size_t>(DataPath::kCluster) + 1> bytes_{};
  std::atomic<std::uint64_t> spilled_bytes_ = 0;
  std::atomic<std::uint64_t> recalled_bytes_ = 0;
  std::atomic<std::uint64_t> host_fallbacks_ = 0;
};

}  // namespace tensorhold
