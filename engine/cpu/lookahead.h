#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <cstddef>
#include <limits>

#include "engine/cpu/prefetch.h"

namespace tensorhold::cpu {

/// The memory that a thread reads next. It asks for that a part at a time, between the steps of its
/// work, so that the memory is busy during all of them.
class Lookahead {
 public:
  /// Notes what follows a tile that is being read.
  void follow(const std::byte* tile, std::size_t size) {
    const std::size_t distance = std::max(size, kPrefetchDistance);
    stretches_.push_back({tile, distance, distance + size});
  }

  /// Asks for that much more of what was noted, in order.
  void ask_for(std::size_t size) {
    for (auto& [tile, next, end] : stretches_) {
      const std::size_t part = std::min(size, end - next);
      for (std::size_t at = next; at < next + part; at += kLineBytes)
        prefetch_line<Cache::kSecond>(tile, at);
      next += part;
      size -= part;
    }
  }

  void ask_for_rest() {
    ask_for(std::numeric_limits<std::size_t>::max());
    stretches_.clear();
  }

 private:
  /// In bytes from the start of a tile.
  struct Stretch {
    const std::byte* tile;
    std::size_t next;
    std::size_t end;
  };

  absl::InlinedVector<Stretch, 4> stretches_;
};

}  // namespace tensorhold::cpu
