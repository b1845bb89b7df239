#pragma once

#include <cstddef>
#include <cstdint>

namespace tensorhold::cpu {

/// Asks for the tile after next, so that memory stays busy while this one is computed. It may lie
/// past the end of the array, which does no harm.
inline void prefetch_ahead(const void* tile, std::size_t size) {
  constexpr std::size_t kLine = 64;
  const std::uintptr_t ahead = reinterpret_cast<std::uintptr_t>(tile) + (2 * size);
  for (std::size_t at = 0; at < size; at += kLine) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic may not leave its array.
    __builtin_prefetch(reinterpret_cast<const void*>(ahead + at), 0, 2);
  }
}

}  // namespace tensorhold::cpu
