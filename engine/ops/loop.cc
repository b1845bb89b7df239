#include "engine/ops/loop.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <cstdlib>

#include "engine/ops/layout.h"

namespace tensorhold {
namespace {

/// Squares pay only if both of their sides can be about this long.
constexpr std::int64_t kMinTiledExtent = 16;

/// A loop, which steps like one of the layouts' axes.
struct Level {
  std::size_t axis;
  std::int64_t extent;
};

using Levels = absl::InlinedVector<Level, 4>;

Levels merged_levels(std::span<const Layout> layouts) {
  const Layout& first = layouts.front();
  Levels levels;
  for (std::size_t axis = 0; axis < first.rank(); ++axis) {
    if (first.axes[axis].extent > 1) levels.push_back({axis, first.axes[axis].extent});
  }
  std::ranges::sort(levels, std::greater{},
                    [&](const Level& level) { return std::abs(first.axes[level.axis].stride); });

  Levels merged;
  for (const Level& inner : levels) {
    const auto runs_on = [&](const Layout& layout) {
      return layout.axes[merged.back().axis].stride ==
             layout.axes[inner.axis].stride * inner.extent;
    };
    if (!merged.empty() && std::ranges::all_of(layouts, runs_on)) {
      merged.back() = {inner.axis, merged.back().extent * inner.extent};
    } else {
      merged.push_back(inner);
    }
  }
  return merged;
}

/// If a layout lies across the innermost level, moves the level that it lies along next to that.
bool arrange_tiles(Levels& levels, std::span<const Layout> layouts) {
  if (levels.back().extent < kMinTiledExtent) return false;
  auto* const inner = levels.end() - 1;
  for (const Layout& layout : layouts) {
    const auto pace = [&](const Level& level) { return std::abs(layout.axes[level.axis].stride); };
    auto* const along = std::find_if(levels.begin(), inner, [&](const Level& level) {
      return pace(level) == 1 && level.extent >= kMinTiledExtent;
    });
    if (pace(*inner) > 1 && along != inner) {
      std::rotate(along, along + 1, inner);
      return true;
    }
  }
  return false;
}

}  // namespace

Loop plan_loop(std::span<const Layout> layouts) {
  Levels levels = merged_levels(layouts);
  if (levels.empty()) return {{1}, std::vector<std::int64_t>(layouts.size(), 1)};

  Loop loop{{}, {}, arrange_tiles(levels, layouts)};
  loop.extents.reserve(levels.size());
  loop.strides.reserve(levels.size() * layouts.size());
  for (const Level& level : levels) loop.extents.push_back(level.extent);
  for (const Layout& layout : layouts) {
    for (const Level& level : levels) loop.strides.push_back(layout.axes[level.axis].stride);
  }
  return loop;
}

}  // namespace tensorhold
