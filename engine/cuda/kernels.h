// The GPU's implementation of each command.
#pragma once

#include <cuda_runtime_api.h>

#include "engine/device/command.h"

namespace tensorhold::cuda {

/// Where a kernel is launched. Its GPU is the calling thread's current one.
struct Queue {
  cudaStream_t stream;
  /// For argument tables that are too large to travel with the launch.
  cudaMemPool_t pool;
};

void launch(const Queue& queue, const Copy& copy);
void launch(const Queue& queue, const WeightedSum& sum);

/// Throws if this program holds no code that the current GPU can run.
void check_kernels_load();

}  // namespace tensorhold::cuda
