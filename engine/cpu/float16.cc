#include "engine/cpu/float16.h"

#include <limits>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace tensorhold::cpu {
namespace {

#ifdef __x86_64__
constexpr __mmask16 kAllLanes = 0xFFFF;

// These return how many they have converted.

[[gnu::target("avx2,f16c")]] std::size_t widen_avx2(const Float16* halves, std::size_t count,
                                                    float* floats) {
  std::size_t done = 0;
  for (; done + 8 <= count; done += 8) {
    _mm256_storeu_ps(
        floats + done,
        _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(halves + done))));
  }
  return done;
}

[[gnu::target("avx512f")]] std::size_t widen_avx512(const Float16* halves, std::size_t count,
                                                    float* floats) {
  std::size_t done = 0;
  for (; done + 16 <= count; done += 16) {
    const __m256i values = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(halves + done));
    _mm512_storeu_ps(floats + done, _mm512_maskz_cvtph_ps(kAllLanes, values));
  }
  return done;
}

std::size_t widen_vectors(Simd simd, const Float16* halves, std::size_t count, float* floats) {
  return (simd == Simd::kAvx512 ? widen_avx512 : widen_avx2)(halves, count, floats);
}

[[gnu::target("avx2,f16c")]] std::size_t round_avx2(const float* floats, std::size_t count,
                                                    Float16* halves) {
  const __m256 quiet_nan = _mm256_set1_ps(std::numeric_limits<float>::quiet_NaN());
  std::size_t done = 0;
  for (; done + 8 <= count; done += 8) {
    const __m256 values = _mm256_loadu_ps(floats + done);
    const __m256 usual =
        _mm256_blendv_ps(values, quiet_nan, _mm256_cmp_ps(values, values, _CMP_UNORD_Q));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(halves + done),
                     _mm256_cvtps_ph(usual, _MM_FROUND_TO_NEAREST_INT));
  }
  return done;
}

[[gnu::target("avx512f")]] std::size_t round_avx512(const float* floats, std::size_t count,
                                                    Float16* halves) {
  const __m512 quiet_nan = _mm512_set1_ps(std::numeric_limits<float>::quiet_NaN());
  std::size_t done = 0;
  for (; done + 16 <= count; done += 16) {
    const __m512 values = _mm512_loadu_ps(floats + done);
    const __m512 usual =
        _mm512_mask_mov_ps(values, _mm512_cmp_ps_mask(values, values, _CMP_UNORD_Q), quiet_nan);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(halves + done),
                        _mm512_maskz_cvtps_ph(kAllLanes, usual, _MM_FROUND_TO_NEAREST_INT));
  }
  return done;
}

std::size_t round_vectors(Simd simd, const float* floats, std::size_t count, Float16* halves) {
  return (simd == Simd::kAvx512 ? round_avx512 : round_avx2)(floats, count, halves);
}
#else
std::size_t round_vectors(Simd /*simd*/, const float* /*floats*/, std::size_t /*count*/,
                          Float16* /*halves*/) {
  return 0;
}

std::size_t widen_vectors(Simd /*simd*/, const Float16* /*halves*/, std::size_t /*count*/,
                          float* /*floats*/) {
  return 0;
}
#endif

}  // namespace

void widen_all(Simd simd, const Float16* halves, std::size_t count, float* floats) {
  for (std::size_t i = simd == Simd::kBaseline ? 0 : widen_vectors(simd, halves, count, floats);
       i < count; ++i) {
    floats[i] = to_float(halves[i]);
  }
}

void round_all(Simd simd, const float* floats, std::size_t count, Float16* halves) {
  for (std::size_t i = simd == Simd::kBaseline ? 0 : round_vectors(simd, floats, count, halves);
       i < count; ++i) {
    halves[i] = round_to<Float16>(floats[i]);
  }
}

}  // namespace tensorhold::cpu
