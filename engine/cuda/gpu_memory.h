#pragma once

#include <cstddef>

#include "engine/cuda/handles.h"
#include "engine/device/memory_pool.h"

namespace tensorhold::cuda {

/// A GPU's memory, from a private stream-ordered pool. Allocations and frees have a stream of their
/// own, so unlike cudaMalloc and cudaFree they never wait for kernels.
class GpuMemory final : public MemorySource {
 public:
  explicit GpuMemory(int ordinal);

  std::byte* allocate(std::size_t size) override;
  void release(std::byte* data, std::size_t size) noexcept override;
  void trim() noexcept override;

  /// Lets another GPU address this memory; false if the driver refuses.
  bool share_with(int ordinal);

  cudaMemPool_t pool() const { return pool_.get(); }

 private:
  int ordinal_;
  OwnedPool pool_;
  OwnedStream stream_;
};

/// Page-locked host memory that every GPU can address.
class PinnedMemory final : public StagingSource {
 public:
  /// `ordinal` is any GPU in use; without one, CUDA would start using the first.
  explicit PinnedMemory(int ordinal) : ordinal_(ordinal) {}

  std::byte* allocate(std::size_t size) override;
  void release(std::byte* data, std::size_t size) noexcept override;
  std::shared_ptr<void> pin(std::span<std::byte> memory) override;

 private:
  int ordinal_;
};

}  // namespace tensorhold::cuda
