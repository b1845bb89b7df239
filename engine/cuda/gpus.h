// The CUDA backend's one entry point. A build without nvcc links no_gpus.cc in its place.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "engine/device/device.h"

namespace tensorhold::cuda {

struct GpuOptions {
  /// Which GPUs to use, by CUDA's numbering. Empty means all.
  std::vector<int> ordinals{};
  /// Splits each GPU into this many devices, each with its own pool and streams.
  int logical_devices = 1;
  /// For each device. By default, its share of 90% of what the GPU has free.
  std::optional<std::size_t> memory_limit{};
};

/// Throws kUnavailable, with the reason, if there is no GPU or a wanted one cannot be used.
Gpus open_gpus(const GpuOptions& options = {});

}  // namespace tensorhold::cuda
