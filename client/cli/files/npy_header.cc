#include "client/cli/files/npy_header.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <string_view>
#include <utility>

#include "engine/core/byte_size.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

/// NumPy's code for a dtype, without the byte order.
std::string code_of(Dtype dtype) {
  constexpr std::string_view kLetters = "biuf";
  const char letter =
      dtype == Dtype::kBFloat16 ? 'V' : kLetters.at(static_cast<std::size_t>(kind_of(dtype)));
  return fmt::format("{}{}", letter, size_of(dtype));
}

Dtype dtype_from(std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  const auto* found = std::ranges::find(kAllDtypes, code, code_of);
  if (found != kAllDtypes.end()) return *found;
  if (code.starts_with('O')) reject("it holds pickled Python objects, not numbers");
  reject("its dtype {} is not one of bool, the integers and the floats", quote(descr));
}

/// Reads the few Python literals that a header is made of.
class LiteralReader {
 public:
  explicit LiteralReader(std::string_view text) : rest_(text) {}

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail_here();
  }

  /// Calls `item` for each entry of a comma-separated list.
  template <class Item>
  void list(std::string_view open, std::string_view close, const Item& item) {
    expect(open);
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view text() {
    const char mark = accept("'") ? '\'' : (expect("\""), '"');
    const std::size_t end = rest_.find(mark);
    if (end == std::string_view::npos) fail_here();
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }

  bool boolean() {
    if (accept("True")) return true;
    expect("False");
    return false;
  }

  std::int64_t integer() {
    skip_spaces();
    std::int64_t value = 0;
    const auto [stop, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    if (error != std::errc{}) fail_here();
    rest_ = {stop, rest_.end()};
    accept("L");  // Python 2 marks long integers.
    return value;
  }

 private:
  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  [[noreturn]] void fail_here() const {
    reject("its header is malformed at {}", quote(rest_.substr(0, 24)));
  }

  std::string_view rest_;
};

NpyHeader parse_header(std::string_view text) {
  LiteralReader reader(text);
  std::optional<std::string_view> descr;
  std::optional<bool> column_major;
  std::optional<Shape> shape;
  reader.list("{", "}", [&] {
    const std::string_view key = reader.text();
    reader.expect(":");
    if (key == "descr") {
      if (reader.accept("[")) reject("it holds records of several fields, not plain numbers");
      descr = reader.text();
    } else if (key == "fortran_order") {
      column_major = reader.boolean();
    } else if (key == "shape") {
      Shape& extents = shape.emplace();
      reader.list("(", ")", [&] { extents.push_back(reader.integer()); });
    } else {
      reject("its header has the unknown key {}", quote(key));
    }
  });
  if (!descr || !column_major || !shape) reject("its header lacks descr, fortran_order or shape");
  return {ArrayType(dtype_from(*descr), *shape), descr->starts_with('>'), *column_major};
}

std::string read_header_part(const ReadSome& file, std::size_t size) {
  std::string part(size, '\0');
  if (file(std::as_writable_bytes(std::span(part))) < size)
    reject("it is cut short inside its header");
  return part;
}

}  // namespace

NpyHeader read_npy_header(const ReadSome& file) {
  std::string magic(kMagic.size(), '\0');
  file(std::as_writable_bytes(std::span(magic)));
  if (magic != kMagic) reject("it is not a .npy file");

  const int version = static_cast<unsigned char>(read_header_part(file, 2).front());
  if (version < 1 || version > 3) reject("it is of .npy version {}, and 1 to 3 are known", version);

  const std::string digits = read_header_part(file, version == 1 ? 2 : 4);
  std::size_t size = 0;
  for (std::size_t i = 0; i < digits.size(); ++i) {
    size |= std::size_t{static_cast<unsigned char>(digits[i])} << (8 * i);
  }
  if (size > kMiB) reject("its header claims to take {}", format_bytes(size));
  NpyHeader header = parse_header(read_header_part(file, size));
  header.size_bytes = kMagic.size() + 2 + digits.size() + size;
  return header;
}

std::string format_npy_header(const ArrayType& type) {
  std::string text =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  size_of(type.dtype()) == 1 ? '|' : '<', code_of(type.dtype()),
                  fmt::join(type.shape(), ", "), type.shape().size() == 1 ? "," : "");
  // Spaces and a newline pad the header, so that the data starts at a multiple of 64.
  const std::size_t preamble = kMagic.size() + 4;
  text.append(63 - ((preamble + text.size()) % 64), ' ');
  text += '\n';
  return std::string(kMagic) + '\1' + '\0' + static_cast<char>(text.size() & 0xFFU) +
         static_cast<char>(text.size() >> 8U) + text;
}

}  // namespace tensorhold::cli
