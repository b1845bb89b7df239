// Errors and ownership for the CUDA runtime's C interface.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <type_traits>

namespace tensorhold::cuda {

/// Throws unless `status` is success. `action` completes "CUDA failed to ...".
void check(cudaError_t status, const char* action);

/// Makes a GPU the calling thread's current one, as creating streams and launching kernels require.
void select_gpu(int ordinal);

template <auto kDestroy>
struct Destroyer {
  void operator()(auto* handle) const noexcept { kDestroy(handle); }
};

template <class Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<kDestroy>>;

using OwnedEvent = Owned<cudaEvent_t, cudaEventDestroy>;
using OwnedPool = Owned<cudaMemPool_t, cudaMemPoolDestroy>;
using OwnedStream = Owned<cudaStream_t, cudaStreamDestroy>;

/// A stream that does not wait for CUDA's default stream.
OwnedStream create_stream(int ordinal);

}  // namespace tensorhold::cuda
