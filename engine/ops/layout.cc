#include "engine/ops/layout.h"

#include <algorithm>
#include <bitset>
#include <limits>
#include <variant>

#include "engine/core/fail.h"

namespace tensorhold {
namespace {

/// Keeps the elements of `axis` that `range` picks, by Python's rules, and returns the first.
std::int64_t narrow(Axis& axis, const Range& range) {
  if (range.step == 0) reject("the step of a slice must not be 0");
  const bool is_forward = range.step > 0;
  const std::int64_t least = is_forward ? 0 : -1;
  const std::int64_t most = axis.extent + least;
  const auto bound = [&](std::optional<std::int64_t> given, std::int64_t otherwise) {
    if (!given) return otherwise;
    return std::clamp(*given < 0 ? *given + axis.extent : *given, least, most);
  };
  const std::int64_t start = bound(range.start, is_forward ? least : most);
  const std::int64_t stop = bound(range.stop, is_forward ? most : least);
  const std::int64_t distance = is_forward ? stop - start : start - stop;
  const std::int64_t pace =
      std::abs(std::max(range.step, -std::numeric_limits<std::int64_t>::max()));

  axis.extent = distance > 0 ? ((distance - 1) / pace) + 1 : 0;
  if (axis.extent > 1) axis.stride *= range.step;
  return axis.extent > 0 ? start : 0;
}

template <class Kind>
std::size_t count_of(std::span<const Index> indices) {
  return std::ranges::count_if(
      indices, [](const Index& index) { return std::holds_alternative<Kind>(index); });
}

}  // namespace

Layout Layout::dense(const Shape& shape) {
  Layout layout{decltype(axes)(shape.size())};
  std::int64_t stride = 1;
  for (std::size_t i = shape.size(); i-- > 0;) {
    layout.axes[i] = {shape[i], stride};
    stride *= std::max<std::int64_t>(shape[i], 1);
  }
  return layout;
}

Shape Layout::shape() const {
  Shape extents(rank());
  std::ranges::transform(axes, extents.begin(), &Axis::extent);
  return extents;
}

bool Layout::has_shape(const Shape& shape) const {
  return std::ranges::equal(axes, shape, {}, &Axis::extent);
}

std::size_t Layout::count_between(std::size_t begin, std::size_t end) const {
  std::size_t count = 1;
  for (std::size_t i = begin; i < end; ++i) count *= static_cast<std::size_t>(axes[i].extent);
  return count;
}

bool Layout::is_dense() const {
  std::int64_t stride = 1;
  for (std::size_t i = rank(); i-- > 0;) {
    if (axes[i].extent != 1 && axes[i].stride != stride) return element_count() == 0;
    stride *= axes[i].extent;
  }
  return true;
}

std::int64_t Layout::lowest_offset() const {
  std::int64_t lowest = offset;
  for (const Axis& axis : axes)
    lowest += std::min<std::int64_t>(axis.stride, 0) * (axis.extent - 1);
  return lowest;
}

std::int64_t Layout::highest_offset() const {
  std::int64_t highest = offset;
  for (const Axis& axis : axes) {
    highest += std::max<std::int64_t>(axis.stride, 0) * (axis.extent - 1);
  }
  return highest;
}

Layout subscript(const Layout& layout, std::span<const Index> indices) {
  const std::size_t named = count_of<std::int64_t>(indices) + count_of<Range>(indices);
  if (named > layout.rank()) {
    reject("{} indices are too many for shape {}", named, to_string(layout.shape()));
  }
  if (count_of<Ellipsis>(indices) > 1) reject("a subscript has more than one ellipsis");

  Layout result{.offset = layout.offset};
  std::size_t next = 0;
  for (const Index& index : indices) {
    if (const auto* at = std::get_if<std::int64_t>(&index)) {
      const Axis& axis = layout.axes[next];
      if (*at < -axis.extent || *at >= axis.extent) {
        reject("index {} is out of range for axis {} of {}", *at, next, to_string(layout.shape()));
      }
      result.offset += (*at < 0 ? *at + axis.extent : *at) * axis.stride;
      ++next;
    } else if (const auto* range = std::get_if<Range>(&index)) {
      const Axis& axis = layout.axes[next++];
      result.offset += axis.stride * narrow(result.axes.emplace_back(axis), *range);
    } else if (std::holds_alternative<NewAxis>(index)) {
      result.axes.push_back({1, 0});
    } else {
      for (std::size_t i = named; i < layout.rank(); ++i)
        result.axes.push_back(layout.axes[next++]);
    }
  }
  while (next < layout.rank()) result.axes.push_back(layout.axes[next++]);
  if (result.rank() > kMaxRank) {
    reject("a view has rank {}, more than the limit of {}", result.rank(), kMaxRank);
  }
  // An empty array has no memory for an offset to point into.
  if (result.element_count() == 0) result.offset = 0;
  return result;
}

Layout transpose(const Layout& layout, const Integers& axes) {
  Layout result = layout;
  if (axes.empty()) {
    std::ranges::reverse(result.axes);
    return result;
  }
  std::bitset<kMaxRank> seen;
  for (const std::int64_t axis : axes) seen.set(check_axis(axis, layout.rank()));
  if (axes.size() != layout.rank() || seen.count() != layout.rank()) {
    reject("a transpose must list each axis of {} once", to_string(layout.shape()));
  }
  for (std::size_t i = 0; i < axes.size(); ++i) {
    result.axes[i] = layout.axes[check_axis(axes[i], layout.rank())];
  }
  return result;
}

Shape resolve_extents(const Layout& layout, const Shape& asked) {
  Shape shape = asked;
  const auto unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end()) *unknown = 1;
  if (std::ranges::count(shape, -1) > 0) reject("shape {} has more than one -1", to_string(asked));
  const std::size_t known = ArrayType(Dtype::kBool, shape).element_count();
  const std::size_t count = layout.element_count();
  if (unknown == shape.end() ? known != count : known == 0 || count % known != 0) {
    reject("cannot reshape {} to {}", to_string(layout.shape()), to_string(asked));
  }
  if (unknown != shape.end()) *unknown = static_cast<std::int64_t>(count / known);
  return shape;
}

std::optional<Layout> reshape(const Layout& layout, const Shape& shape) {
  Layout result = Layout::dense(resolve_extents(layout, shape));
  result.offset = layout.offset;
  if (layout.is_dense()) return result;

  // From the inside out, each new axis takes its extent from a run of evenly spaced elements.
  std::size_t unused = layout.rank();
  Axis run{1, 0};
  for (std::size_t i = result.rank(); i-- > 0;) {
    Axis& axis = result.axes[i];
    while (run.extent % axis.extent != 0) {
      const Axis& outer = layout.axes[--unused];
      if (run.extent == 1) run.stride = outer.stride;
      if (outer.extent != 1 && outer.stride != run.stride * run.extent) return std::nullopt;
      run.extent *= outer.extent;
    }
    axis.stride = run.stride;
    run = {run.extent / axis.extent, run.stride * axis.extent};
  }
  return result;
}

std::optional<Layout> apply_step(const Layout& layout, const ViewStep& step) {
  if (const auto* indices = std::get_if<Subscript>(&step)) {
    return subscript(layout, indices->indices);
  }
  if (const auto* order = std::get_if<Transpose>(&step)) return transpose(layout, order->axes);
  return reshape(layout, std::get<Reshape>(step).shape);
}

Shape broadcast(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  auto extent = result.end() - std::ssize(shorter);
  for (const std::int64_t other : shorter) {
    if (*extent == 1) *extent = other;
    if (other != 1 && other != *extent) {
      reject("shapes {} and {} do not broadcast together", to_string(a), to_string(b));
    }
    ++extent;
  }
  return result;
}

Layout broadcast_to(const Layout& layout, const Shape& shape) {
  Layout result{.offset = layout.offset};
  for (const std::int64_t extent : shape) result.axes.push_back({extent, 0});
  for (std::size_t back = 1; back <= layout.rank(); ++back) {
    const Axis& axis = layout.axes[layout.rank() - back];
    if (axis.extent == 1) continue;
    if (back > shape.size() || axis.extent != shape[shape.size() - back]) {
      reject("shape {} does not broadcast to {}", to_string(layout.shape()), to_string(shape));
    }
    result.axes[shape.size() - back].stride = axis.stride;
  }
  return result;
}

bool may_interfere(const Layout& a, const Layout& b) {
  if (a.element_count() == 0) return false;
  if (a.highest_offset() < b.lowest_offset() || b.highest_offset() < a.lowest_offset())
    return false;
  const auto agree = [](const Axis& x, const Axis& y) {
    return x.extent == 1 || x.stride == y.stride;
  };
  return a.offset != b.offset || !std::ranges::equal(a.axes, b.axes, agree);
}

std::size_t check_axis(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) reject("axis {} is out of range for rank {}", axis, rank);
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

}  // namespace tensorhold
