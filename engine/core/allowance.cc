#include "engine/core/allowance.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>
#include <thread>

#include "engine/core/divide_up.h"

namespace tensorhold {
namespace {

namespace fs = std::filesystem;

using Limit = std::optional<std::size_t>;

/// Empty for "max" and -1, which stand for no limit, and for a file that is not there.
Limit read_limit(std::istream& file) {
  std::int64_t value = 0;
  return file >> value && value > 0 ? Limit(value) : std::nullopt;
}

Limit read_limit(const fs::path& path) {
  std::ifstream file(path);
  return read_limit(file);
}

Limit to_cores(Limit quota, Limit period) {
  return quota && period ? Limit(divide_up(*quota, *period)) : std::nullopt;
}

void tighten(Limit& limit, Limit other) {
  if (other && (!limit || *other < *limit)) limit = other;
}

void tighten_by_group(CgroupLimits& limits, const fs::path& group) {
  std::ifstream quota_and_period(group / "cpu.max");
  const Limit quota = read_limit(quota_and_period);
  tighten(limits.cores, to_cores(quota, read_limit(quota_and_period)));
  tighten(limits.memory_bytes, read_limit(group / "memory.max"));

  // Version 1.
  tighten(limits.cores, to_cores(read_limit(group / "cpu.cfs_quota_us"),
                                 read_limit(group / "cpu.cfs_period_us")));
  tighten(limits.memory_bytes, read_limit(group / "memory.limit_in_bytes"));
}

}  // namespace

CgroupLimits read_cgroup_limits(const fs::path& root) {
  CgroupLimits limits;
  std::ifstream memberships(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string path;
  while (std::getline(memberships, number, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, path)) {
    // A container may have its own group mounted as the top one, whatever the path says.
    fs::path group = root / "sys/fs/cgroup" / controllers;
    tighten_by_group(limits, group);
    for (const fs::path& step : fs::path(path).relative_path()) {
      tighten_by_group(limits, group /= step);
    }
  }
  return limits;
}

std::size_t usable_memory() {
  const auto physical = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return std::min(physical, read_cgroup_limits().memory_bytes.value_or(physical));
}

std::size_t usable_cores() {
  static const std::size_t cores = [] {
    cpu_set_t allowed{};
    const std::size_t present = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                                    ? static_cast<std::size_t>(CPU_COUNT(&allowed))
                                    : std::max(std::thread::hardware_concurrency(), 1U);
    return std::min(present, read_cgroup_limits().cores.value_or(present));
  }();
  return cores;
}

}  // namespace tensorhold
