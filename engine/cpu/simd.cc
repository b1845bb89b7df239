#include "engine/cpu/simd.h"

namespace tensorhold::cpu {

Simd best_simd() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    return Simd::kAvx512;
  }
  if (__builtin_cpu_supports("avx2")) return Simd::kAvx2;
#endif
  return Simd::kBaseline;
}

std::string_view to_string(Simd simd) {
  switch (simd) {
    case Simd::kAvx512: return "AVX-512";
    case Simd::kAvx2: return "AVX2";
    case Simd::kBaseline: break;
  }
  return "baseline SIMD";
}

}  // namespace tensorhold::cpu
