#include "engine/cpu/float16.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace tensorhold::cpu {
namespace {

#ifdef __x86_64__
/// Returns how many it has converted.
[[gnu::target("avx2,f16c")]] std::size_t widen_vectors(const Float16* halves, std::size_t count,
                                                       float* floats) {
  std::size_t done = 0;
  for (; done + 8 <= count; done += 8) {
    _mm256_storeu_ps(
        floats + done,
        _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(halves + done))));
  }
  return done;
}
#else
std::size_t widen_vectors(const Float16* /*halves*/, std::size_t /*count*/, float* /*floats*/) {
  return 0;
}
#endif

}  // namespace

void widen_all(Simd simd, const Float16* halves, std::size_t count, float* floats) {
  for (std::size_t i = simd == Simd::kBaseline ? 0 : widen_vectors(halves, count, floats);
       i < count; ++i) {
    floats[i] = to_float(halves[i]);
  }
}

}  // namespace tensorhold::cpu
