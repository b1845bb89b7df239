// How much of the machine this process may use, which in a container is less than all.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace tensorhold {

/// The tightest limits of a control group and those around it. An empty one is not limited.
struct CgroupLimits {
  std::optional<std::size_t> memory_bytes;
  /// A quota of processor time, rounded up to whole cores.
  std::optional<std::size_t> cores;
};

/// Of this process, in either version of cgroups. Tests give another `root`.
CgroupLimits read_cgroup_limits(const std::filesystem::path& root = "/");

std::size_t usable_memory();

/// Those that the process may run on, and has the quota to keep busy.
std::size_t usable_cores();

/// Whether a thread may spin for a moment where it would sleep, without starving what it waits for.
inline bool has_cores_to_spin() { return usable_cores() >= 4; }

}  // namespace tensorhold
