#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace tensorhold {

struct Layout;

/// A nest of loops that visits several arrays in step.
struct Loop {
  /// Outermost first. There is at least one, and none is 0.
  std::vector<std::int64_t> extents;
  /// In elements: those of the first array, then those of the second, and so on.
  std::vector<std::int64_t> strides;
  /// Some array runs along the last axis but one, so those two axes are best visited in squares.
  bool is_tiled = false;

  std::size_t rank() const { return extents.size(); }

  std::span<const std::int64_t> strides_of(std::size_t array) const {
    return std::span(strides).subspan(array * rank(), rank());
  }
};

/// The simplest loop over layouts of one shape, which is not empty. It follows the first of them
/// through memory.
Loop plan_loop(std::span<const Layout> layouts);

}  // namespace tensorhold
