#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/core/server_info.h"

namespace tensorhold {

/// A device's place in the engine's list. The host comes first, and the GPUs follow.
using DeviceId = std::size_t;
inline constexpr DeviceId kHostId = 0;
inline constexpr DeviceId kFirstGpu = 1;

/// How a device that does some work reaches the memory that the work is on.
enum class Path : std::uint8_t { kLocal, kPeer, kStaged };

/// Which devices can address which others' memory. Links have a direction.
class Topology {
 public:
  /// Starts with no links.
  explicit Topology(std::size_t device_count)
      : device_count_(device_count), links_(device_count * device_count, LinkState::kAbsent) {}

  std::size_t device_count() const { return device_count_; }

  LinkState link(DeviceId worker, DeviceId holder) const { return links_[index(worker, holder)]; }

  void set_link(DeviceId worker, DeviceId holder, LinkState state) {
    links_[index(worker, holder)] = state;
  }

  Path path(DeviceId worker, DeviceId holder) const {
    if (worker == holder) return Path::kLocal;
    return link(worker, holder) == LinkState::kWorking ? Path::kPeer : Path::kStaged;
  }

 private:
  std::size_t index(DeviceId worker, DeviceId holder) const {
    return (worker * device_count_) + holder;
  }

  std::size_t device_count_;
  std::vector<LinkState> links_;
};

}  // namespace tensorhold
