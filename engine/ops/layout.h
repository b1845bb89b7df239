// Where the elements of a view lie in its array. Pure functions, which refuse what NumPy refuses.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "engine/core/array_type.h"
#include "engine/core/operand.h"

namespace tensorhold {

struct Axis {
  std::int64_t extent;
  /// In elements.
  std::int64_t stride;

  bool operator==(const Axis&) const = default;
};

struct Layout {
  absl::InlinedVector<Axis, 4> axes{};
  /// Of the element whose indices are all 0.
  std::int64_t offset = 0;

  /// Row-major, with no gaps.
  static Layout dense(const Shape& shape);

  std::size_t rank() const { return axes.size(); }
  Shape shape() const;
  bool has_shape(const Shape& shape) const;
  std::size_t element_count() const { return count_between(0, rank()); }

  /// The product of the extents of the axes from `begin` up to `end`.
  std::size_t count_between(std::size_t begin, std::size_t end) const;

  /// Whether the elements follow one another in row-major order, from any offset.
  bool is_dense() const;

  /// The offsets of the first and the last element in memory. There must be some.
  std::int64_t lowest_offset() const;
  std::int64_t highest_offset() const;

  bool operator==(const Layout&) const = default;
};

Layout subscript(const Layout& layout, std::span<const Index> indices);

/// With no axes, reverses them.
Layout transpose(const Layout& layout, const Integers& axes);

/// `asked`, with the extent that a -1 stands for if it is to hold the elements of `layout`.
Shape resolve_extents(const Layout& layout, const Shape& asked);

/// One extent may be -1. Empty if no strides can express the result, so that it takes a copy.
std::optional<Layout> reshape(const Layout& layout, const Shape& shape);

/// Empty for such a reshape alone.
std::optional<Layout> apply_step(const Layout& layout, const ViewStep& step);

/// The shape to which both stretch.
Shape broadcast(const Shape& a, const Shape& b);

/// Stretches `layout` to `shape`. Leading axes of extent 1 may go, as in NumPy's assignment.
Layout broadcast_to(const Layout& layout, const Shape& shape);

/// For layouts of one shape: whether a pass that writes one as it reads the other could read an
/// element that it has already written.
bool may_interfere(const Layout& a, const Layout& b);

/// Counts a negative axis from the end.
std::size_t check_axis(std::int64_t axis, std::size_t rank);

}  // namespace tensorhold
