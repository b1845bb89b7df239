#include "engine/core/name.h"

#include <algorithm>
#include <array>
#include <bit>

#include "engine/core/fail.h"

namespace tensorhold {
namespace {

/// The length of the UTF-8 character that starts `text`; 0 if it is malformed or a control
/// character.
std::size_t printable_length(std::string_view text) {
  const auto byte = [&](std::size_t i) -> char32_t { return static_cast<unsigned char>(text[i]); };
  if (byte(0) < 0x80) return byte(0) >= 0x20 && byte(0) != 0x7F ? 1 : 0;

  const std::size_t length = std::countl_one(static_cast<unsigned char>(text.front()));
  if (length == 1 || length > text.size() || length > 4) return 0;
  char32_t point = byte(0) & (0x7FU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0U) != 0x80) return 0;
    point = (point << 6U) | (byte(i) & 0x3FU);
  }
  // Below these lie overlong forms and, for two bytes, the C1 control characters.
  constexpr std::array<char32_t, 3> kSmallest = {0xA0, 0x800, 0x10000};
  const bool is_surrogate = point >= 0xD800 && point <= 0xDFFF;
  return point >= kSmallest.at(length - 2) && point <= 0x10FFFF && !is_surrogate ? length : 0;
}

/// Unicode's separators of lines and paragraphs, and its controls of the direction of text.
bool rearranges_text(std::string_view character) {
  // In UTF-8: U+061C, U+200E to U+200F, U+2028 to U+202E, and U+2066 to U+2069.
  const auto is_within = [&](std::string_view start, unsigned char first, unsigned char last) {
    const auto end = static_cast<unsigned char>(character.back());
    return character.starts_with(start) && end >= first && end <= last;
  };
  return is_within("\xD8", 0x9C, 0x9C) || is_within("\xE2\x80", 0x8E, 0x8F) ||
         is_within("\xE2\x80", 0xA8, 0xAE) || is_within("\xE2\x81", 0xA6, 0xA9);
}

/// Takes characters off the front of `text` until they make `most` bytes of plain text.
std::string take_plain_text(std::string_view& text, std::size_t most) {
  std::string shown;
  while (!text.empty() && shown.size() < most) {
    const std::size_t length = printable_length(text);
    if (length == 0 || rearranges_text(text.substr(0, length))) {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
      text.remove_prefix(1);
    } else {
      shown += text.substr(0, length);
      text.remove_prefix(length);
    }
  }
  return shown;
}

}  // namespace

void check_name(std::string_view name) {
  if (name.empty()) reject("a name is empty");
  if (name.size() > kMaxNameBytes) {
    reject("name {} has {} bytes, more than the limit of {}", quote(name), name.size(),
           kMaxNameBytes);
  }
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  for (std::size_t at = std::ranges::find_if_not(name, is_plain) - name.begin();
       at < name.size();) {
    const std::size_t length = printable_length(name.substr(at));
    if (length == 0) {
      reject("name {} has a control character or invalid UTF-8 at byte {}", quote(name), at);
    }
    at += length;
  }
}

void check_array_name(std::string_view name) {
  check_name(name);
  if (is_group(name)) reject("{} ends in '/', so it names a group and not an array", quote(name));
}

void check_group_name(std::string_view name) {
  check_name(name);
  if (!is_group(name))
    reject("{} does not end in '/', so it names an array and not a group", quote(name));
}

void check_not_inside(std::string_view outer, std::string_view inner) {
  if (outer == inner || !covers(outer, inner)) return;
  reject("group {} lies inside {}; the groups of one op must be apart or the same", quote(inner),
         quote(outer));
}

std::string plain_text(std::string_view text) { return take_plain_text(text, std::string::npos); }

std::string quote(std::string_view text) {
  // gRPC drops a status whose message takes more than a few kilobytes.
  constexpr std::size_t kMaxShown = 159;
  const std::string shown = take_plain_text(text, kMaxShown);
  return "'" + shown + (text.empty() ? "'" : "...'");
}

}  // namespace tensorhold
