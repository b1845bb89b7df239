#include "engine/runtime/machine.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <set>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "engine/runtime/link_check.h"

namespace tensorhold {
namespace {

/// Pinned memory cannot be paged out, so it is bounded.
constexpr std::size_t kMaxStagingBytes = 4 * kGiB;

/// The part of the host's limit that is kept for it. All of that is worth caching, being slow to
/// come by.
constexpr std::size_t kPartForStaging = 8;

/// On a small host, slots shrink so that this many fit in that part.
constexpr std::size_t kMinStagingSlots = 16;

}  // namespace

Machine::Machine(std::unique_ptr<Device> host, Gpus gpus, MachineOptions options)
    : options_(std::move(options)),
      devices_(std::move(gpus.devices)),
      staging_source_(gpus.staging.get()),
      topology_(devices_.size() + 1) {
  devices_.insert(devices_.begin(), std::move(host));
  for (const auto& device : devices_) {
    homes_.push_back(std::make_shared<DeviceId>(names_.size()));
    names_.push_back(device->name());
    streams_.emplace_back(*device, watchdog_);
  }
  if (gpus.staging) {
    const std::size_t kept = std::min(memory(kHostId).limit() / kPartForStaging, kMaxStagingBytes);
    staging_ =
        std::make_unique<MemoryPool>("pinned host memory", std::move(gpus.staging),
                                     MemoryPool::Limits{kMaxStagingBytes, kept}, memory(kHostId));
    staging_to_lend_ = kept / 2;
    options_.staging_slot_bytes = std::min(
        options_.staging_slot_bytes, std::bit_floor(std::max(kept / kMinStagingSlots, 4 * kKiB)));
  }
  establish_links();
}

void Machine::establish_links() {
  std::set<std::pair<DeviceId, DeviceId>> allowed;
  for (const auto& [first, second] : options_.peer_links.value_or(std::vector<DevicePair>{})) {
    const DeviceId a = find(first);
    const DeviceId b = find(second);
    if (a == b || a == kHostId || b == kHostId) {
      reject("a peer link joins two GPUs, not {} and {}", first, second);
    }
    allowed.insert({{a, b}, {b, a}});
  }

  for (DeviceId worker = kFirstGpu; worker < device_count(); ++worker) {
    for (DeviceId holder = kFirstGpu; holder < device_count(); ++holder) {
      if (worker == holder) continue;
      const bool is_allowed = !options_.peer_links || allowed.contains({worker, holder});
      topology_.set_link(worker, holder,
                         is_allowed ? check_link(*devices_[worker], *devices_[holder], *staging_)
                                    : LinkState::kDisabled);
    }
  }
}

DeviceId Machine::find(std::string_view name) const {
  const auto found = std::ranges::find(names_, name);
  if (found == names_.end()) {
    reject("there is no device {}; this server has {}", quote(name), fmt::join(names_, ", "));
  }
  return static_cast<DeviceId>(found - names_.begin());
}

bool Machine::has_spilled_arrays() const {
  return std::ranges::any_of(homes_, [](const auto& home) { return home.use_count() > 1; });
}

std::vector<bool> Machine::examine_devices() {
  std::vector<bool> works;
  works.reserve(devices_.size());
  for (const auto& device : devices_) works.push_back(watchdog_.examine(*device));
  return works;
}

void Machine::release_idle_memory() const {
  for (const auto& device : devices_) device->memory().release_idle();
  if (staging_) staging_->release_idle();
}

std::vector<DeviceInfo> Machine::describe_devices() const {
  std::vector<DeviceInfo> infos;
  infos.reserve(devices_.size());
  for (const auto& device : devices_) {
    const MemoryPool& pool = device->memory();
    infos.push_back({device->name(), device->description(), pool.used(), pool.limit()});
  }
  return infos;
}

std::vector<LinkInfo> Machine::describe_links() const {
  std::vector<LinkInfo> infos;
  for (DeviceId worker = kFirstGpu; worker < device_count(); ++worker) {
    for (DeviceId holder = kFirstGpu; holder < device_count(); ++holder) {
      if (worker != holder) {
        infos.push_back({name(worker), name(holder), topology_.link(worker, holder)});
      }
    }
  }
  return infos;
}

}  // namespace tensorhold
