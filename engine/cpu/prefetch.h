#pragma once

#include <cstddef>
#include <cstdint>

namespace tensorhold::cpu {

inline constexpr std::size_t kLineBytes = 64;

/// Far enough ahead of a thread's reads that a line has come from memory when they reach it.
inline constexpr std::size_t kPrefetchDistance = 64 * kLineBytes;

enum class Cache : std::uint8_t { kSecond = 2, kFirst = 3 };

/// Asks for the line that lies `ahead` bytes on. It may be past the end of the array, which does no
/// harm.
template <Cache kCache>
void prefetch_line(const void* from, std::size_t ahead) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(from) + ahead;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic may not leave its array.
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, static_cast<int>(kCache));
}

}  // namespace tensorhold::cpu
