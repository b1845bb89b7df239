#include "engine/ops/compression.h"

#include <cmath>
#include <limits>
#include <utility>

#include "engine/core/fail.h"

namespace tensorhold {

CodeHeader make_header(CodeFormat format, Dtype dtype, std::size_t element_count,
                       double threshold) {
  if (!std::in_range<std::int32_t>(element_count)) {
    reject("a code holds at most 2^31 - 1 elements, but the input has {}", element_count);
  }
  check_threshold(static_cast<float>(threshold), dtype);
  const auto count = static_cast<std::int32_t>(element_count);
  return {count, count, static_cast<float>(threshold), static_cast<std::int32_t>(format)};
}

void check_header(const CodeHeader& header, CodeFormat format, std::size_t word_count) {
  const bool is_bitmap = format == CodeFormat::kBitmap;
  if (header.format != static_cast<std::int32_t>(format)) {
    reject("the code's format word is {}, and that of a {} code is {}", header.format,
           is_bitmap ? "bitmap" : "threshold", static_cast<int>(format));
  }
  const auto [entries, elements] = std::pair(header.entry_count, header.element_count);
  if (entries < 0 || (is_bitmap ? entries != elements : entries > elements)) {
    reject("the code's header claims {} entries for {} elements", entries, elements);
  }
  const std::size_t expected = CodeHeader::kWords + (is_bitmap ? bitmap_words(elements) : entries);
  if (word_count != expected) {
    reject("the code has {} words, and its header calls for {}", word_count, expected);
  }
  check_threshold(header.threshold, Dtype::kFloat32);
}

void check_padding(const CodeHeader& header, std::uint32_t last_word) {
  const std::size_t used = header.element_count % kElementsPerBitmapWord;
  if ((last_word & ~(((1U << used) - 1) * (kSent | kNegative))) != 0) {
    reject("the code has bits set past its {} elements", header.element_count);
  }
}

void check_threshold(float threshold, Dtype dtype) {
  if (!is_float(dtype)) reject("applies to floats, not {}", to_string(dtype));
  visit_float(dtype, [&]<class T>(std::type_identity<T>) {
    const auto whole = widen<double>(convert<T>(threshold));
    if (!std::isfinite(whole) || widen<double>(convert<T>(whole / 2)) <= 0) {
      reject(
          "as a float32 the threshold is {}, but it and its half must be positive and finite in {}",
          threshold, to_string(dtype));
    }
  });
}

}  // namespace tensorhold
