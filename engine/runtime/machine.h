#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/core/byte_size.h"
#include "engine/core/immovable.h"
#include "engine/core/server_info.h"
#include "engine/device/device.h"
#include "engine/device/topology.h"
#include "engine/runtime/activity.h"
#include "engine/runtime/stream_pool.h"

namespace tensorhold {

/// Two devices, by name, in either order.
using DevicePair = std::pair<std::string, std::string>;

struct MachineOptions {
  /// The GPUs that may address each other's memory. By default, all that can.
  std::optional<std::vector<DevicePair>> peer_links{};
  /// The least that is worth handing to one more GPU.
  std::size_t min_share_elements = 64 * kKiB;
  /// How much of a staged transfer is under way at a time, for each of two buffers.
  std::size_t staging_slot_bytes = 4 * kMiB;
  /// How long an upload may send nothing in its turn before others pass it; and before it is
  /// evicted, if they cannot. A message may take that long on a slow link.
  std::chrono::milliseconds pause_limit = std::chrono::seconds(1);
  std::chrono::milliseconds stall_limit = std::chrono::seconds(30);
  /// The most of a collective's data that is between servers at a time.
  std::size_t bucket_bytes = 64 * kMiB;
  /// Their names and descriptions take memory that no limit counts.
  std::size_t max_arrays = 2'000'000;
  /// How many submitted tasks can be on the devices at once.
  std::size_t worker_threads = 32;
};

/// The host and the GPUs, with the links between them that passed their check. Thread-safe.
class Machine : Immovable {
 public:
  Machine(std::unique_ptr<Device> host, Gpus gpus, MachineOptions options);

  const MachineOptions& options() const { return options_; }
  const Topology& topology() const { return topology_; }
  std::size_t device_count() const { return devices_.size(); }

  const std::string& name(DeviceId id) const { return names_[id]; }

  /// Refuses a name that no device has.
  DeviceId find(std::string_view name) const;

  Device& device(DeviceId id) const { return *devices_[id]; }
  MemoryPool& memory(DeviceId id) const { return devices_[id]->memory(); }

  /// Pinned host memory that every device can address. Only a machine with GPUs has any.
  MemoryPool& staging() const { return *staging_; }

  /// Whether so much of it is in use that readers, who may stall, should be lent no more.
  bool is_short_of_staging() const { return staging_ && staging_->used() >= staging_to_lend_; }

  /// What a buffer on the host holds to say that it belongs on a GPU.
  const std::shared_ptr<const DeviceId>& home_mark(DeviceId gpu) const { return homes_[gpu]; }
  bool has_spilled_arrays() const;

  Activity& activity() const { return activity_; }
  const Watchdog& watchdog() const { return watchdog_; }

  /// For each device, whether it still works.
  std::vector<bool> examine_devices();

  /// See StagingSource::pin. Null on a machine without GPUs.
  std::shared_ptr<void> pin(std::span<std::byte> memory) const {
    return staging_source_ == nullptr ? nullptr : staging_source_->pin(memory);
  }

  StreamPool::Lease lease_stream(DeviceId id) { return streams_[id].lease(); }

  /// See MemoryPool::release_idle.
  void release_idle_memory() const;

  std::vector<DeviceInfo> describe_devices() const;
  std::vector<LinkInfo> describe_links() const;

 private:
  void establish_links();

  MachineOptions options_;
  std::vector<std::unique_ptr<Device>> devices_;
  std::vector<std::string> names_;
  StagingSource* staging_source_;
  std::unique_ptr<MemoryPool> staging_;
  std::size_t staging_to_lend_ = 0;
  std::vector<std::shared_ptr<const DeviceId>> homes_;
  Watchdog watchdog_;
  std::deque<StreamPool> streams_;
  Topology topology_;
  mutable Activity activity_{names_, topology_.device_count()};
};

}  // namespace tensorhold
