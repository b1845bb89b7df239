#include "engine/core/copier.h"

#include <cstdint>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace tensorhold {

#ifdef __x86_64__
namespace {

constexpr std::size_t kLine = 64;

/// The destination is whole, aligned lines. With narrower stores, the work that follows is slower.
[[gnu::target("avx")]] void stream_lines(std::byte* destination, const std::byte* source,
                                         std::size_t size, Bytes upcoming) {
  // Into the second-level cache, as the stores need the first level's few buffers.
  constexpr std::size_t kAhead = 64 * kLine;
  for (std::size_t line = 0; line < size; line += kLine) {
    if (const std::size_t ahead = line + kAhead; ahead < size) {
      __builtin_prefetch(source + ahead, 0, 2);
    } else if (ahead - size < upcoming.size()) {
      __builtin_prefetch(&upcoming[ahead - size], 0, 2);
    }
    for (std::size_t at = line; at < line + kLine; at += sizeof(__m256i)) {
      _mm256_stream_si256(reinterpret_cast<__m256i*>(destination + at),
                          _mm256_loadu_si256(reinterpret_cast<const __m256i*>(source + at)));
    }
  }
}

}  // namespace

Copier::~Copier() {
  if (bypasses_cache_) _mm_sfence();
}

void Copier::copy(std::byte* destination, const std::byte* source, std::size_t size,
                  Bytes upcoming) const {
  if (!bypasses_cache_ || size < 4 * kLine || !__builtin_cpu_supports("avx")) {
    std::memcpy(destination, source, size);
    return;
  }
  // Only whole lines go past the cache.
  const std::size_t begin = -reinterpret_cast<std::uintptr_t>(destination) % kLine;
  const std::size_t end = size - ((size - begin) % kLine);
  if (begin > 0) std::memcpy(destination, source, begin);
  stream_lines(destination + begin, source + begin, end - begin, upcoming);
  if (end < size) std::memcpy(destination + end, source + end, size - end);
}
#else
Copier::~Copier() = default;

void Copier::copy(std::byte* destination, const std::byte* source, std::size_t size,
                  Bytes /*upcoming*/) const {
  std::memcpy(destination, source, size);
}
#endif

}  // namespace tensorhold
