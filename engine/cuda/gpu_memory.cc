#include "engine/cuda/gpu_memory.h"

#include <cstdint>
#include <limits>

namespace tensorhold::cuda {
namespace {

cudaMemLocation location_of(int ordinal) {
  cudaMemLocation location{};
  location.type = cudaMemLocationTypeDevice;
  location.id = ordinal;
  return location;
}

OwnedPool create_pool(int ordinal) {
  select_gpu(ordinal);
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = location_of(ordinal);
  cudaMemPool_t handle = nullptr;
  check(cudaMemPoolCreate(&handle, &properties), "create a memory pool");
  OwnedPool pool(handle);
  // By default a pool returns its free memory at every synchronisation; this one waits for trim().
  std::uint64_t threshold = std::numeric_limits<std::uint64_t>::max();
  check(cudaMemPoolSetAttribute(handle, cudaMemPoolAttrReleaseThreshold, &threshold),
        "configure a memory pool");
  return pool;
}

/// Running out of memory is an answer, and leaves the GPU usable; anything else is an error.
bool allocated(cudaError_t status) {
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return false;
  }
  check(status, "allocate memory");
  return true;
}

}  // namespace

GpuMemory::GpuMemory(int ordinal)
    : ordinal_(ordinal), pool_(create_pool(ordinal)), stream_(create_stream(ordinal)) {}

std::byte* GpuMemory::allocate(std::size_t size) {
  select_gpu(ordinal_);
  void* data = nullptr;
  if (!allocated(cudaMallocFromPoolAsync(&data, size, pool_.get(), stream_.get()))) return nullptr;
  check(cudaStreamSynchronize(stream_.get()), "allocate memory");
  return static_cast<std::byte*>(data);
}

void GpuMemory::release(std::byte* data, std::size_t /*size*/) noexcept {
  cudaSetDevice(ordinal_);
  cudaFreeAsync(data, stream_.get());
}

void GpuMemory::trim() noexcept {
  cudaSetDevice(ordinal_);
  cudaStreamSynchronize(stream_.get());
  cudaMemPoolTrimTo(pool_.get(), 0);
}

bool GpuMemory::share_with(int ordinal) {
  // cudaDeviceEnablePeerAccess would not cover memory from a pool.
  const cudaMemAccessDesc access{location_of(ordinal), cudaMemAccessFlagsProtReadWrite};
  if (cudaMemPoolSetAccess(pool_.get(), &access, 1) == cudaSuccess) return true;
  cudaGetLastError();
  return false;
}

std::byte* PinnedMemory::allocate(std::size_t size) {
  select_gpu(ordinal_);
  void* data = nullptr;
  if (!allocated(cudaHostAlloc(&data, size, cudaHostAllocPortable | cudaHostAllocMapped))) {
    return nullptr;
  }
  return static_cast<std::byte*>(data);
}

void PinnedMemory::release(std::byte* data, std::size_t /*size*/) noexcept {
  cudaSetDevice(ordinal_);
  cudaFreeHost(data);
}

std::shared_ptr<void> PinnedMemory::pin(std::span<std::byte> memory) {
  select_gpu(ordinal_);
  int keeps_address = 0;
  check(cudaDeviceGetAttribute(&keeps_address, cudaDevAttrCanUseHostPointerForRegisteredMem,
                               ordinal_),
        "describe a GPU");
  if (keeps_address == 0) return nullptr;
  constexpr unsigned kFlags = cudaHostRegisterPortable | cudaHostRegisterMapped;
  if (cudaHostRegister(memory.data(), memory.size(), kFlags) != cudaSuccess) {
    cudaGetLastError();
    return nullptr;
  }
  return {memory.data(), [ordinal = ordinal_](std::byte* data) {
            cudaSetDevice(ordinal);
            cudaHostUnregister(data);
          }};
}

}  // namespace tensorhold::cuda
