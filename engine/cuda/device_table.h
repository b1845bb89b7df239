#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <span>

#include "engine/cuda/handles.h"
#include "engine/cuda/kernels.h"

namespace tensorhold::cuda {

/// A copy of a host array in GPU memory, for the kernels launched on a queue during its lifetime.
template <class T>
class DeviceTable {
 public:
  DeviceTable(const Queue& queue, std::span<const T> rows) : rows_(nullptr, Free{queue.stream}) {
    void* memory = nullptr;
    check(cudaMallocFromPoolAsync(&memory, rows.size_bytes(), queue.pool, queue.stream),
          "allocate an argument table");
    rows_.reset(static_cast<T*>(memory));
    // A copy from pageable memory has read its source by the time it returns.
    check(cudaMemcpyAsync(memory, rows.data(), rows.size_bytes(), cudaMemcpyHostToDevice,
                          queue.stream),
          "upload an argument table");
  }

  const T* data() const { return rows_.get(); }

 private:
  struct Free {
    cudaStream_t stream;
    void operator()(T* rows) const noexcept { cudaFreeAsync(rows, stream); }
  };

  std::unique_ptr<T, Free> rows_;
};

}  // namespace tensorhold::cuda
