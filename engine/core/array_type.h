#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "engine/core/dtype.h"

namespace tensorhold {

/// The extents of an array, outermost first.
using Shape = std::vector<std::int64_t>;

inline constexpr std::size_t kMaxRank = 32;

/// A dtype and a shape. Construction checks them, so no arithmetic on their sizes overflows.
class ArrayType {
 public:
  ArrayType(Dtype dtype, Shape shape);

  Dtype dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  std::size_t element_count() const { return element_count_; }
  std::size_t size_bytes() const { return element_count_ * size_of(dtype_); }

  bool operator==(const ArrayType&) const = default;

 private:
  Dtype dtype_;
  Shape shape_;
  std::size_t element_count_;
};

/// Such as "[2, 3]".
std::string to_string(const Shape& shape);

/// Such as "float32[2, 3]".
std::string to_string(const ArrayType& type);

/// Refuses data that is not exactly the size of `type`.
void check_data_size(const ArrayType& type, std::size_t size_bytes);

}  // namespace tensorhold
