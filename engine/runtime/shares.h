// Dividing an op among devices. Pure functions of where its operands lie.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/device/topology.h"

namespace tensorhold {

/// Work is cut at multiples of this many elements, which keeps every piece aligned for any dtype.
inline constexpr std::size_t kCutElements = 32;

/// The elements of a result that one device computes.
struct Share {
  DeviceId worker;
  std::size_t begin;
  std::size_t end;

  bool operator==(const Share&) const = default;
};

/// The device that holds the most. A tie goes to a GPU, and then to the first.
DeviceId home_of(std::span<const std::size_t> held_by_device);

/// Divides `count` elements among the GPUs in proportion to what each holds, so that the traffic
/// into each GPU matches the traffic out of it. GPUs that hold the least are left out until every
/// share has about `min_share` elements. If one remains, or none, `home` does it all.
std::vector<Share> divide_among_gpus(std::size_t count, std::span<const std::size_t> held_by_device,
                                     DeviceId home, std::size_t min_share);

}  // namespace tensorhold
