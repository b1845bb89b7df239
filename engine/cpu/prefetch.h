#pragma once

#include <cstddef>
#include <cstdint>

namespace tensorhold::cpu {

inline constexpr std::size_t kLineBytes = 64;

enum class Cache : std::uint8_t { kSecond = 2, kFirst = 3 };

/// Asks for the line that lies `ahead` bytes on. It may be past the end of the array, which does no
/// harm.
template <Cache kCache>
void prefetch_line(const void* from, std::size_t ahead) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(from) + ahead;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic may not leave its array.
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, static_cast<int>(kCache));
}

/// Asks for the tile after next, so that memory stays busy while this one is computed.
inline void prefetch_ahead(const void* tile, std::size_t size) {
  for (std::size_t at = 0; at < size; at += kLineBytes) {
    prefetch_line<Cache::kSecond>(tile, (2 * size) + at);
  }
}

}  // namespace tensorhold::cpu
