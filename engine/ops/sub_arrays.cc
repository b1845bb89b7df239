#include "engine/ops/sub_arrays.h"

#include <utility>

#include "engine/core/fail.h"
#include "engine/ops/layout.h"

namespace tensorhold {

SubArrays::SubArrays(Shape shape, const std::optional<Integers>& axes) : shape_(std::move(shape)) {
  if (!axes) {
    spanned_.set();
    return;
  }
  for (const std::int64_t given : *axes) {
    const std::size_t axis = check_axis(given, shape_.size());
    if (spans(axis)) reject("axis {} is listed twice", axis);
    spanned_.set(axis);
  }
}

SubArrays SubArrays::or_slices(Shape shape, const std::optional<Integers>& axes) {
  SubArrays sub_arrays(std::move(shape), axes);
  if (!axes) sub_arrays.spanned_.reset(0);
  return sub_arrays;
}

std::size_t SubArrays::count() const { return Layout::dense(extents(false)).element_count(); }

std::size_t SubArrays::length() const { return Layout::dense(extents(true)).element_count(); }

Shape SubArrays::outer_shape(bool keeps_axes) const {
  if (!keeps_axes) return extents(false);
  Shape shape = shape_;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (spans(axis)) shape[axis] = 1;
  }
  return shape;
}

Integers SubArrays::order() const {
  Integers order;
  for (const bool spanned : {false, true}) {
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      if (spans(axis) == spanned) order.push_back(static_cast<std::int64_t>(axis));
    }
  }
  return order;
}

Shape SubArrays::extents(bool spanned) const {
  Shape extents;
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    if (spans(axis) == spanned) extents.push_back(shape_[axis]);
  }
  return extents;
}

}  // namespace tensorhold
