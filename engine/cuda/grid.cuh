// What kernels share: finding a thread's elements, and moving several at once.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "engine/cuda/handles.h"
#include "engine/cuda/kernels.h"

namespace tensorhold::cuda {

inline constexpr unsigned kWarpThreads = 32;
inline constexpr unsigned kBlockThreads = 256;
inline constexpr unsigned kWholeWarp = 0xFFFFFFFFU;

__host__ __device__ constexpr std::size_t divide_up(std::size_t a, std::size_t b) {
  return (a + b - 1) / b;
}

__device__ inline std::size_t thread_index() {
  return std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

struct Grid {
  std::size_t blocks;
  unsigned threads = kBlockThreads;
  std::size_t shared_bytes = 0;

  /// With a thread for each of `count` items.
  static Grid over(std::size_t count) { return {divide_up(count, kBlockThreads)}; }
};

template <class... Parameters, class... Arguments>
void start(const Queue& queue, void (*kernel)(Parameters...), const Grid& grid,
           const Arguments&... arguments) {
  // A grid that is too large is refused as one, and not cut down to its low bits.
  const auto blocks = static_cast<unsigned>(grid.blocks >> 32U == 0 ? grid.blocks : ~0U);
  kernel<<<blocks, grid.threads, grid.shared_bytes, queue.stream>>>(arguments...);
  check(cudaGetLastError(), "launch a kernel");
}

/// Elements that are loaded or stored together.
template <class T, unsigned kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Pack {
  T lanes[kCount];
};

/// Divides numbers below 2^63 with one multiplication (Granlund and Montgomery, 1994).
class Divisor {
 public:
  Divisor() = default;

  explicit Divisor(std::uint64_t value) : value_(value), shift_(std::bit_width(value - 1)) {
    const auto excess = static_cast<__uint128_t>((std::uint64_t{1} << shift_) - value);
    multiplier_ = static_cast<std::uint64_t>((excess << 64U) / value) + 1;
  }

  __host__ __device__ std::uint64_t value() const { return value_; }

  /// Divides `number`, and returns the remainder.
  __device__ std::uint64_t split(std::uint64_t& number) const {
    const std::uint64_t whole = number;
    number = (__umul64hi(whole, multiplier_) + whole) >> shift_;
    return whole - number * value_;
  }

 private:
  std::uint64_t value_ = 1;
  std::uint64_t multiplier_ = 1;
  unsigned shift_ = 0;
};

}  // namespace tensorhold::cuda
