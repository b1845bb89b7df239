#pragma once

#include <bitset>
#include <cstddef>
#include <optional>

#include "engine/core/array_type.h"
#include "engine/core/operand.h"

namespace tensorhold {

/// An array seen as sub-arrays that each span some of its axes, numbered row-major over the others.
class SubArrays {
 public:
  /// Without `axes`, one sub-array spans them all. Refuses an axis that is repeated.
  SubArrays(Shape shape, const std::optional<Integers>& axes);

  /// The same, but without `axes` the sub-arrays are the slices along the first axis.
  static SubArrays or_slices(Shape shape, const std::optional<Integers>& axes);

  /// Of the whole array.
  const Shape& shape() const { return shape_; }

  bool spans(std::size_t axis) const { return spanned_[axis]; }

  std::size_t count() const;

  /// The elements in each.
  std::size_t length() const;

  /// The shape of each.
  Shape inner_shape() const { return extents(true); }

  /// The shape of an array with one element for each sub-array; `keeps_axes` leaves the spanned
  /// axes in it, with extent 1.
  Shape outer_shape(bool keeps_axes) const;

  /// The transpose that lays the sub-arrays end to end.
  Integers order() const;

 private:
  Shape extents(bool spanned) const;

  Shape shape_;
  std::bitset<kMaxRank> spanned_;
};

}  // namespace tensorhold
