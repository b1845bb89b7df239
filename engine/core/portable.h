// What code needs in order to compile for both the host and a GPU.
#pragma once

#include <cstring>

#ifdef __CUDACC__
#define TENSORHOLD_PORTABLE __host__ __device__ __forceinline__
#else
#define TENSORHOLD_PORTABLE inline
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
