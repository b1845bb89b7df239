#include "client/cli/op_arguments.h"

#include <charconv>
#include <string>
#include <utility>
#include <vector>

#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold::cli {
namespace {

template <class Number>
std::optional<Number> parse_whole_text(std::string_view text) {
  Number number{};
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && stop == text.end() ? std::optional(number) : std::nullopt;
}

/// The parts have no spaces around them.
std::vector<std::string_view> split_at(char separator, std::string_view text) {
  std::vector<std::string_view> parts;
  for (std::size_t begin = 0; begin <= text.size();) {
    const std::size_t end = std::min(text.find(separator, begin), text.size());
    std::string_view& part = parts.emplace_back(text.substr(begin, end - begin));
    while (part.starts_with(' ')) part.remove_prefix(1);
    while (part.ends_with(' ')) part.remove_suffix(1);
    begin = end + 1;
  }
  return parts;
}

std::int64_t parse_integer(std::string_view text) {
  const std::optional<std::int64_t> number = parse_whole_text<std::int64_t>(text);
  if (!number) reject("{} is not an integer", quote(text));
  return *number;
}

Index parse_index(std::string_view text) {
  if (text == "...") return Ellipsis{};
  if (text == "None") return NewAxis{};
  const std::vector<std::string_view> parts = split_at(':', text);
  if (parts.size() == 1) return parse_integer(text);
  if (parts.size() > 3) reject("{} is not a slice", quote(text));
  const auto part = [&](std::size_t i) {
    return i < parts.size() && !parts[i].empty() ? std::optional(parse_integer(parts[i]))
                                                 : std::nullopt;
  };
  return Range{part(0), part(1), part(2).value_or(1)};
}

Operand parse_view(std::string_view text) {
  if (text.ends_with(".T")) return parse_view(text.substr(0, text.size() - 2)).transpose();
  const std::size_t open = text.rfind('[');
  if (!text.ends_with(']') || open == std::string_view::npos) return std::string(text);
  std::vector<Index> indices;
  for (const std::string_view index :
       split_at(',', text.substr(open + 1, text.size() - open - 2))) {
    indices.push_back(parse_index(index));
  }
  return parse_view(text.substr(0, open)).subscript(std::move(indices));
}

}  // namespace

std::optional<Scalar> parse_scalar(std::string_view text) {
  if (text == "true" || text == "false") return text == "true";
  if (const auto number = parse_whole_text<std::int64_t>(text)) return *number;
  if (const auto number = parse_whole_text<std::uint64_t>(text)) return *number;
  if (const auto number = parse_whole_text<double>(text)) return *number;
  return std::nullopt;
}

Integers parse_integers(std::string_view text) {
  Integers values;
  if (text.empty()) return values;
  for (const std::string_view part : split_at(',', text)) values.push_back(parse_integer(part));
  return values;
}

std::vector<ViewStep> parse_view_steps(std::string_view text) {
  const Operand nameless = parse_view(text);
  if (!nameless.name()->empty()) reject("{} is not a view such as '[1:, ::2].T'", quote(text));
  return nameless.view();
}

Operand parse_operand(std::string_view text) {
  constexpr std::string_view kLiteral = "name:";
  if (text.starts_with(kLiteral)) return std::string(text.substr(kLiteral.size()));
  if (const std::optional<Scalar> scalar = parse_scalar(text)) return *scalar;
  try {
    return parse_view(text);
  } catch (const Error& error) {
    reject("in {}, {}; if it is all a name, put {} before it", quote(text), error.what(), kLiteral);
  }
}

}  // namespace tensorhold::cli
