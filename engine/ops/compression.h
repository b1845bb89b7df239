// The two formats of compressed gradients, and their arithmetic on one element. docs/compression.md
// describes them.
#pragma once

#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "engine/core/convert.h"
#include "engine/core/dtype.h"
#include "engine/core/portable.h"

namespace tensorhold {

/// The values are those of a header's last word.
enum class CodeFormat : std::uint8_t { kThreshold = 0, kBitmap = 1 };

/// The first four words of a code.
struct CodeHeader {
  static constexpr std::size_t kWords = 4;

  std::int32_t entry_count;
  std::int32_t element_count;
  float threshold;
  std::int32_t format;
};

inline constexpr std::size_t kElementsPerBitmapWord = 16;

/// After the header. The last is never full.
TENSORHOLD_PORTABLE std::size_t bitmap_words(std::size_t element_count) {
  return (element_count / kElementsPerBitmapWord) + 1;
}

/// The header for encoding an array. Refuses what the formats cannot hold.
CodeHeader make_header(CodeFormat format, Dtype dtype, std::size_t element_count, double threshold);

/// Refuses a header that is not that of a `format` code with `word_count` words in all.
void check_header(const CodeHeader& header, CodeFormat format, std::size_t word_count);

/// Refuses a bitmap whose last word has bits set for elements that do not exist.
void check_padding(const CodeHeader& header, std::uint32_t last_word);

/// Refuses a dtype that is not a float, or in which `threshold` is 0 or infinite.
void check_threshold(float threshold, Dtype dtype);

/// Calls `visitor(std::type_identity<T>{})` with the element type of a float dtype.
template <class Visitor>
void visit_float(Dtype dtype, const Visitor& visitor) {
  visit_dtype(dtype, [&]<class T>([[maybe_unused]] std::type_identity<T> type) {
    if constexpr (FloatElement<T>) visitor(type);
  });
}

/// What is sent for one element: kSent and kNegative, at the places of a bitmap's first element.
/// kNegative alone stands for minus half the threshold.
using Mark = std::uint32_t;
inline constexpr Mark kSent = 1;
inline constexpr Mark kNegative = 1U << kElementsPerBitmapWord;

/// A threshold in the dtype of the elements that it applies to.
template <FloatElement T>
class Threshold {
 public:
  explicit Threshold(float threshold)
      : whole_(widen<Wide>(convert<T>(threshold))), half_(widen<Wide>(convert<T>(whole_ / 2))) {}

  TENSORHOLD_PORTABLE Mark mark(T element) const {
    const auto value = widen<Wide>(element);
    return (std::abs(value) >= whole_ ? kSent : 0) | (value <= -half_ ? kNegative : 0);
  }

  /// `element`, less what its mark stands for. It compares anew, which is quicker than to take the
  /// mark apart.
  TENSORHOLD_PORTABLE T residual(T element) const {
    const auto value = widen<Wide>(element);
    const Wide size = std::abs(value) >= whole_ ? whole_ : half_;
    return add_if(value >= whole_ || value <= -half_, element, std::copysign(size, -value));
  }

  /// `element`, plus what `mark` stands for.
  TENSORHOLD_PORTABLE T add(T element, Mark mark) const {
    const Wide size = (mark & kSent) != 0 ? whole_ : half_;
    return add_if((mark & (kSent | kNegative)) != 0, element,
                  (mark & kNegative) != 0 ? -size : size);
  }

 private:
  using Wide = std::conditional_t<std::same_as<T, double>, double, float>;

  /// An element that is not marked keeps its bits.
  TENSORHOLD_PORTABLE static T add_if(bool is_marked, T element, Wide amount) {
    const auto sum = bits_of(convert<T>(widen<Wide>(element) + amount));
    return bits_as<T>(is_marked ? sum : bits_of(element));
  }

  Wide whole_;
  Wide half_;
};

TENSORHOLD_PORTABLE std::int32_t make_entry(std::size_t index, Mark mark) {
  const auto entry = static_cast<std::int32_t>(index + 1);
  return (mark & kNegative) != 0 ? -entry : entry;
}

/// Past every valid index for an entry of 0.
TENSORHOLD_PORTABLE std::uint32_t index_of_entry(std::int32_t entry) {
  const auto bits = static_cast<std::uint32_t>(entry);
  return (entry < 0 ? -bits : bits) - 1;
}

TENSORHOLD_PORTABLE Mark mark_of_entry(std::int32_t entry) {
  return entry < 0 ? kSent | kNegative : kSent;
}

/// What can be wrong with the entries of a threshold code, as bits.
inline constexpr std::uint32_t kEntryOutOfRange = 1;
inline constexpr std::uint32_t kEntryRepeated = 2;

}  // namespace tensorhold
