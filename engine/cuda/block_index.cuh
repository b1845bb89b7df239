// Sharing one grid among the commands of a batch, each of which has a run of its blocks.
#pragma once

#include <cstddef>
#include <vector>

#include "engine/cuda/device_table.h"
#include "engine/cuda/grid.cuh"

namespace tensorhold::cuda {

struct BlockIndex {
  struct Place {
    unsigned command;
    /// Among those of that command.
    unsigned block;
  };

  /// Whole warps call this together: each step of the search looks at 32 places at once.
  __device__ Place find(unsigned block) const {
    unsigned index = 0;
    for (unsigned step = 1U << (31 - __clz(count - 1 | 1)) / 5 * 5; step > 0;
         step /= kWarpThreads) {
      const unsigned place = index + threadIdx.x % kWarpThreads * step;
      const bool has_begun = place < count && __ldg(starts + place) <= block;
      index += (__popc(__ballot_sync(kWholeWarp, has_begun)) - 1) * step;
    }
    return {index, block - __ldg(starts + index)};
  }

  /// The first block of each command.
  const unsigned* starts;
  unsigned count;
};

/// Builds a BlockIndex.
class BlockRuns {
 public:
  /// What each command adds to the tables.
  static constexpr std::size_t kTableBytes = sizeof(unsigned);

  void add(std::size_t blocks) {
    starts_.push_back(static_cast<unsigned>(total_));
    total_ += blocks;
  }

  std::size_t total() const { return total_; }

  BlockIndex add_to(DeviceTables& tables) const {
    return {tables.add(starts_), static_cast<unsigned>(starts_.size())};
  }

 private:
  std::vector<unsigned> starts_;
  std::size_t total_ = 0;
};

}  // namespace tensorhold::cuda
