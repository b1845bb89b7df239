// What kernels share: finding a thread's elements, and moving several at once.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "engine/core/divide_up.h"
#include "engine/cuda/handles.h"
#include "engine/cuda/kernels.h"

namespace tensorhold::cuda {

inline constexpr unsigned kWarpThreads = 32;
inline constexpr unsigned kBlockThreads = 256;
inline constexpr unsigned kWholeWarp = 0xFFFFFFFFU;

/// What a block may have without asking for more.
inline constexpr std::size_t kDefaultSharedBytes = 48 * 1024;

__device__ inline std::size_t thread_index() {
  return std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

/// Lets the compiler use global loads and stores on an address that it read from memory.
/// It takes bytes, since nvcc 13.0 fails on this with a pointer to a struct of one byte.
template <class Byte>
__device__ Byte* in_global(Byte* address) {
  static_assert(std::is_same_v<const Byte, const std::byte>);
  __builtin_assume(__isGlobal(address));
  return address;
}

struct Grid {
  std::size_t blocks;
  unsigned threads = kBlockThreads;
  std::size_t shared_bytes = 0;

  /// With a thread for each of `count` items.
  static Grid over(std::size_t count) { return {divide_up(count, kBlockThreads)}; }

  /// A grid that is too large is refused as one, and not cut down to its low bits.
  unsigned width() const { return static_cast<unsigned>(blocks >> 32U == 0 ? blocks : ~0U); }
};

template <class... Parameters, class... Arguments>
void start(const Queue& queue, void (*kernel)(Parameters...), const Grid& grid,
           const Arguments&... arguments) {
  kernel<<<grid.width(), grid.threads, grid.shared_bytes, queue.stream>>>(arguments...);
  check(cudaGetLastError(), "launch a kernel");
}

/// The same for a kernel that begins with `await_kernel_before`. Its launch then overlaps with the
/// end of that kernel, if that calls `admit_next_kernel`.
template <class... Parameters, class... Arguments>
void start_early(const Queue& queue, void (*kernel)(Parameters...), const Grid& grid,
                 const Arguments&... arguments) {
  cudaFuncAttributes compiled{};
  check(cudaFuncGetAttributes(&compiled, kernel), "describe a kernel");
  // Code for an earlier architecture does not wait, whatever GPU runs it.
  if (compiled.ptxVersion < 90) return start(queue, kernel, grid, arguments...);
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t launch{grid.width(), grid.threads, grid.shared_bytes,
                                  queue.stream, &early,       1};
  check(cudaLaunchKernelEx(&launch, kernel, arguments...), "launch a kernel");
}

__device__ inline void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

/// Until it has finished, and its writes can be seen.
__device__ inline void await_kernel_before() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

/// Elements that are loaded or stored together.
template <class T, unsigned kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Pack {
  T lanes[kCount];
};

/// Divides numbers whose top bit is clear with one multiplication (Granlund and Montgomery, 1994).
template <class Word>
class BasicDivisor {
 public:
  BasicDivisor() = default;

  explicit BasicDivisor(Word value) : value_(value), shift_(std::bit_width(value - 1)) {
    const __uint128_t excess = (__uint128_t{1} << shift_) - value;
    multiplier_ = static_cast<Word>((excess << (8 * sizeof(Word))) / value) + 1;
  }

  __host__ __device__ Word value() const { return value_; }

  /// Divides `number`, and returns the remainder.
  __device__ Word split(Word& number) const {
    const Word whole = number;
    if constexpr (sizeof(Word) == 8) {
      number = (__umul64hi(whole, multiplier_) + whole) >> shift_;
    } else {
      number = (__umulhi(whole, multiplier_) + whole) >> shift_;
    }
    return whole - number * value_;
  }

 private:
  Word value_ = 1;
  Word multiplier_ = 1;
  unsigned shift_ = 0;
};

using Divisor = BasicDivisor<std::uint64_t>;

}  // namespace tensorhold::cuda
