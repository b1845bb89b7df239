#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tensorhold {

inline constexpr std::size_t kKiB = std::size_t{1} << 10U;
inline constexpr std::size_t kMiB = std::size_t{1} << 20U;
inline constexpr std::size_t kGiB = std::size_t{1} << 30U;

/// A size for people to read, such as "1.5 GiB".
std::string format_bytes(std::size_t bytes);

/// Reads a size such as "4096", "1.5GiB" or "500 MB".
std::size_t parse_bytes(std::string_view text);

}  // namespace tensorhold
