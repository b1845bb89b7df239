#include "client/cli/table.h"

#include <algorithm>

namespace tensorhold::cli {
namespace {

/// In UTF-8, every character has one byte that is not of the form 10xxxxxx.
std::size_t width_of(const std::string& cell) {
  return static_cast<std::size_t>(
      std::ranges::count_if(cell, [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; }));
}

}  // namespace

std::string format_table(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      text.append(row[i]).append(widths[i] - width_of(row[i]) + 2, ' ');
    }
    text.append(row.back()).push_back('\n');
  }
  return text;
}

}  // namespace tensorhold::cli
