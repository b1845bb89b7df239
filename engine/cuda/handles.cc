#include "engine/cuda/handles.h"

#include "engine/core/fail.h"

namespace tensorhold::cuda {

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Otherwise this thread's next launch would report it again.
  fail(
      status == cudaErrorMemoryAllocation ? ErrorCode::kResourceExhausted : ErrorCode::kUnavailable,
      "CUDA failed to {}: {}", action, cudaGetErrorString(status));
}

void select_gpu(int ordinal) { check(cudaSetDevice(ordinal), "select a GPU"); }

OwnedStream create_stream(int ordinal) {
  select_gpu(ordinal);
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return OwnedStream(stream);
}

}  // namespace tensorhold::cuda
