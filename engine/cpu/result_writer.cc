#include "engine/cpu/result_writer.h"

#include <cstdint>
#include <cstring>

#include "engine/core/byte_size.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace tensorhold::cpu {

ResultWriter::ResultWriter(std::size_t total_bytes, bool was_read)
    : bypasses_cache_(!was_read && total_bytes >= 16 * kMiB) {}

#ifdef __x86_64__
ResultWriter::~ResultWriter() {
  if (bypasses_cache_) _mm_sfence();
}

void ResultWriter::write(std::byte* destination, const std::byte* source, std::size_t size) const {
  constexpr std::size_t kLine = 64;
  if (destination == source) return;
  if (!bypasses_cache_ || size < 4 * kLine) {
    std::memcpy(destination, source, size);
    return;
  }
  // Only whole lines go past the cache.
  const std::size_t begin = -reinterpret_cast<std::uintptr_t>(destination) % kLine;
  const std::size_t end = size - ((size - begin) % kLine);
  if (begin > 0) std::memcpy(destination, source, begin);
  for (std::size_t at = begin; at < end; at += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(destination + at),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(source + at)));
  }
  if (end < size) std::memcpy(destination + end, source + end, size - end);
}
#else
ResultWriter::~ResultWriter() = default;

void ResultWriter::write(std::byte* destination, const std::byte* source, std::size_t size) const {
  if (destination != source) std::memcpy(destination, source, size);
}
#endif

}  // namespace tensorhold::cpu
