#include "engine/core/array_type.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "engine/core/fail.h"

namespace tensorhold {
namespace {

std::size_t count_elements(Dtype dtype, const Shape& shape) {
  if (shape.size() > kMaxRank)
    reject("rank {} is more than the limit of {}", shape.size(), kMaxRank);
  // Extents of 0 are left out of the check, so that the strides of an empty array fit as well.
  auto bytes = static_cast<std::int64_t>(size_of(dtype));
  std::size_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) reject("shape {} has a negative extent", to_string(shape));
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes)) {
      reject("shape {} is too large: its size does not fit in 63 bits", to_string(shape));
    }
    count *= static_cast<std::size_t>(extent);
  }
  return count;
}

}  // namespace

ArrayType::ArrayType(Dtype dtype, Shape shape)
    : dtype_(dtype), shape_(std::move(shape)), element_count_(count_elements(dtype_, shape_)) {}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

std::string to_string(const ArrayType& type) {
  return fmt::format("{}{}", to_string(type.dtype()), to_string(type.shape()));
}

void check_data_size(const ArrayType& type, std::size_t size_bytes) {
  if (size_bytes != type.size_bytes()) {
    reject("{} takes {} bytes, but {} were given", to_string(type), type.size_bytes(), size_bytes);
  }
}

}  // namespace tensorhold
