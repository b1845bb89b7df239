#include "engine/runtime/shares.h"

#include <algorithm>
#include <functional>

namespace tensorhold {
namespace {

/// count * part / whole, without overflow.
std::size_t portion(std::size_t count, std::size_t part, std::size_t whole) {
  return static_cast<std::size_t>(static_cast<__uint128_t>(count) * part / whole);
}

}  // namespace

DeviceId home_of(std::span<const std::size_t> held_by_device) {
  DeviceId home = kHostId;
  for (DeviceId gpu = kFirstGpu; gpu < held_by_device.size(); ++gpu) {
    const bool wins_tie = home == kHostId && held_by_device[gpu] == held_by_device[home];
    if (held_by_device[gpu] > held_by_device[home] || wins_tie) home = gpu;
  }
  return home;
}

std::vector<Share> divide_among_gpus(std::size_t count, std::span<const std::size_t> held_by_device,
                                     DeviceId home, std::size_t min_share) {
  const auto held = [&](DeviceId gpu) { return held_by_device[gpu]; };
  std::vector<DeviceId> workers;
  std::size_t total = 0;
  for (DeviceId gpu = kFirstGpu; gpu < held_by_device.size(); ++gpu) {
    if (held(gpu) > 0) workers.push_back(gpu);
    total += held(gpu);
  }
  std::ranges::stable_sort(workers, std::greater{}, held);
  while (workers.size() > 1 &&
         portion(count, held(workers.back()), total) < std::max(min_share, 2 * kCutElements)) {
    total -= held(workers.back());
    workers.pop_back();
  }
  if (workers.size() <= 1) return {{home, 0, count}};

  std::vector<Share> shares;
  std::size_t held_so_far = 0;
  for (const DeviceId worker : workers) {
    held_so_far += held(worker);
    const std::size_t begin = shares.empty() ? 0 : shares.back().end;
    shares.push_back(
        {worker, begin, portion(count, held_so_far, total) / kCutElements * kCutElements});
  }
  shares.back().end = count;
  return shares;
}

}  // namespace tensorhold
