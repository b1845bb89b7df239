#pragma once

#include <cstddef>

#include "engine/core/portable.h"

namespace tensorhold {

/// Calls `exchange(i, j)`, with i < j, for each comparator of a network that sorts `count` items:
/// Batcher's odd-even merge sort.
template <class Exchange>
TENSORHOLD_PORTABLE constexpr void for_each_comparator(std::size_t count,
                                                       const Exchange& exchange) {
  for (std::size_t run = 1; run < count; run *= 2) {
    for (std::size_t gap = run; gap > 0; gap /= 2) {
      for (std::size_t start = gap & (run - 1); start + gap < count; start += 2 * gap) {
        for (std::size_t i = start; i < start + gap && i + gap < count; ++i) {
          const bool is_within_one_merge = (i ^ (i + gap)) < 2 * run;
          if (is_within_one_merge) exchange(i, i + gap);
        }
      }
    }
  }
}

}  // namespace tensorhold
