#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "engine/cuda/blas.h"
#include "engine/device/stream.h"

namespace tensorhold::cuda {

/// A stream on the GPU `ordinal`, whose kernels take their argument tables from `pool`.
std::unique_ptr<Stream> open_stream(int ordinal, cudaMemPool_t pool, Blas& blas);

}  // namespace tensorhold::cuda
