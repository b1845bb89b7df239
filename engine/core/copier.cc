#include "engine/core/copier.h"

#include <cstdint>
#include <cstring>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace tensorhold {

#ifdef __x86_64__
Copier::~Copier() {
  if (bypasses_cache_) _mm_sfence();
}

void Copier::copy(std::byte* destination, const std::byte* source, std::size_t size) const {
  constexpr std::size_t kLine = 64;
  constexpr std::size_t kAhead = 16 * kLine;
  if (!bypasses_cache_ || size < 4 * kLine) {
    std::memcpy(destination, source, size);
    return;
  }
  // Only whole lines go past the cache.
  const std::size_t begin = -reinterpret_cast<std::uintptr_t>(destination) % kLine;
  const std::size_t end = size - ((size - begin) % kLine);
  if (begin > 0) std::memcpy(destination, source, begin);
  for (std::size_t line = begin; line < end; line += kLine) {
    if (line + kAhead < size) __builtin_prefetch(source + line + kAhead);
    for (std::size_t part = 0; part < kLine; part += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(destination + line + part),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(source + line + part)));
    }
  }
  if (end < size) std::memcpy(destination + end, source + end, size - end);
}
#else
Copier::~Copier() = default;

void Copier::copy(std::byte* destination, const std::byte* source, std::size_t size) const {
  std::memcpy(destination, source, size);
}
#endif

}  // namespace tensorhold
