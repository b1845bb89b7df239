#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <span>
#include <vector>

#include "engine/cuda/handles.h"
#include "engine/cuda/kernels.h"

namespace tensorhold::cuda {

/// Lists in GPU memory, for the kernels launched on a queue between `upload` and its destruction.
class DeviceTables {
 public:
  /// `size` is that of all the lists.
  DeviceTables(const Queue& queue, std::size_t size) : memory_(nullptr, Free{queue.stream}) {
    void* memory = nullptr;
    check(cudaMallocFromPoolAsync(&memory, size, queue.pool, queue.stream),
          "allocate an argument table");
    memory_.reset(static_cast<std::byte*>(memory));
    bytes_.reserve(size);
  }

  /// Returns where the list will be. Lists come in the order of falling alignment.
  template <class T>
  const T* add(const std::vector<T>& rows) {
    const auto* place = reinterpret_cast<const T*>(memory_.get() + bytes_.size());
    const std::span<const std::byte> added = std::as_bytes(std::span(rows));
    bytes_.insert(bytes_.end(), added.begin(), added.end());
    return place;
  }

  void upload() const {
    // A copy from pageable memory has read its source by the time it returns.
    check(cudaMemcpyAsync(memory_.get(), bytes_.data(), bytes_.size(), cudaMemcpyHostToDevice,
                          memory_.get_deleter().stream),
          "upload an argument table");
  }

 private:
  struct Free {
    cudaStream_t stream;
    void operator()(std::byte* memory) const noexcept { cudaFreeAsync(memory, stream); }
  };

  std::unique_ptr<std::byte, Free> memory_;
  std::vector<std::byte> bytes_;
};

/// The same for one list, which is uploaded at once.
template <class T>
class DeviceTable {
 public:
  DeviceTable(const Queue& queue, const std::vector<T>& rows)
      : tables_(queue, rows.size() * sizeof(T)), rows_(tables_.add(rows)) {
    tables_.upload();
  }

  const T* data() const { return rows_; }

 private:
  DeviceTables tables_;
  const T* rows_;
};

}  // namespace tensorhold::cuda
