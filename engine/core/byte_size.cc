#include "engine/core/byte_size.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold {

std::string format_bytes(std::size_t bytes) {
  if (bytes < kKiB) return fmt::format("{} B", bytes);
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double amount = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1024; ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}", amount, kUnits.at(unit));
}

std::size_t parse_bytes(std::string_view text) {
  using Unit = std::pair<std::string_view, double>;
  static constexpr auto kUnits = std::to_array<Unit>({{"", 1},
                                                      {"B", 1},
                                                      {"kB", 1e3},
                                                      {"KB", 1e3},
                                                      {"MB", 1e6},
                                                      {"GB", 1e9},
                                                      {"TB", 1e12},
                                                      {"KiB", 0x1p10},
                                                      {"MiB", 0x1p20},
                                                      {"GiB", 0x1p30},
                                                      {"TiB", 0x1p40}});

  double amount = 0;
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), amount);
  std::string_view suffix(stop, text.end());
  if (suffix.starts_with(' ')) suffix.remove_prefix(1);
  const auto* unit = std::ranges::find(kUnits, suffix, &Unit::first);
  const double bytes = error == std::errc{} && unit != kUnits.end() ? amount * unit->second : -1;
  if (bytes >= 0 && bytes < 0x1p63) return static_cast<std::size_t>(bytes);
  reject("{} is not a size; write it like 4096, 500MB or 1.5GiB", quote(text));
}

}  // namespace tensorhold
