// Shows small arrays, much as NumPy does.
#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

#include "client/cli/commands.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold::cli {
namespace {

constexpr std::size_t kMaxPrintedElements = 1000;
constexpr std::size_t kLineWidth = 100;

template <class T>
std::string format_element(T element) {
  if constexpr (std::same_as<T, Bool8>) {
    return widen<int>(element) != 0 ? "true" : "false";
  } else if constexpr (HalfFloat<T>) {
    return fmt::format("{:.5g}", widen<float>(element));
  } else {
    return fmt::format("{}", element);
  }
}

/// All of one width.
std::vector<std::string> read_cells(const ArrayType& type, const ByteReader& read) {
  std::vector<std::string> cells;
  visit_dtype(type.dtype(), [&]<class T>(std::type_identity<T>) {
    std::vector<T> elements(type.element_count());
    read(std::as_writable_bytes(std::span(elements)));
    for (const T element : elements) cells.push_back(format_element(element));
  });
  std::size_t width = 0;
  for (const std::string& cell : cells) width = std::max(width, cell.size());
  for (std::string& cell : cells) cell.insert(0, width - cell.size(), ' ');
  return cells;
}

std::string nest(std::span<const std::string> cells, std::span<const std::int64_t> shape,
                 std::size_t depth) {
  if (cells.empty()) return "[]";
  if (shape.empty()) return cells.front();
  const std::size_t size = cells.size() / shape.front();
  const std::size_t in_line =
      std::max<std::size_t>((kLineWidth - depth - 1) / (cells.front().size() + 1), 1);
  const std::string new_line =
      std::string(shape.size() > 2 ? 2 : 1, '\n') + std::string(depth + 1, ' ');
  std::string text = "[";
  for (std::size_t i = 0; i * size < cells.size(); ++i) {
    if (i > 0) text += shape.size() > 1 || i % in_line == 0 ? new_line : " ";
    text += nest(cells.subspan(i * size, size), shape.subspan(1), depth + 1);
  }
  return text + "]";
}

}  // namespace

void print_values(const Client& client, const Query& query) {
  std::string text;
  client.get(query, [&](std::span<const ArrayInfo> arrays, const ByteReader& read) {
    std::size_t count = 0;
    for (const ArrayInfo& info : arrays) count += info.type.element_count();
    if (count > kMaxPrintedElements) {
      reject(
          "{} elements are more than the {} that are printed; name a file, or pick some with "
          "--view '[:10]'",
          count, kMaxPrintedElements);
    }
    text.clear();
    for (const ArrayInfo& info : arrays) {
      if (is_group(query.name))
        text += fmt::format("{}: {}\n", plain_text(info.name.substr(query.name.size())),
                            to_string(info.type));
      text += nest(read_cells(info.type, read), info.type.shape(), 0) + '\n';
    }
  });
  fmt::print("{}", text);
}

}  // namespace tensorhold::cli
