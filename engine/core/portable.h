// What code needs in order to compile for both the host and a GPU.
#pragma once

#include <cstring>

#ifdef __CUDACC__
#define TENSORHOLD_PORTABLE __host__ __device__ __forceinline__
#define TENSORHOLD_OUT_OF_LINE __host__ __device__ __noinline__ inline
#else
#define TENSORHOLD_PORTABLE inline
#define TENSORHOLD_OUT_OF_LINE [[gnu::noinline]] inline
#endif

/// Unrolls the short loop that follows, so that the loop around it can be vectorised.
#ifdef __CUDA_ARCH__
#define TENSORHOLD_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define TENSORHOLD_UNROLL
#else
#define TENSORHOLD_UNROLL _Pragma("GCC unroll 32")
#endif

namespace tensorhold {

/// std::bit_cast, which device code cannot call.
template <class To, class From>
TENSORHOLD_PORTABLE To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

}  // namespace tensorhold
