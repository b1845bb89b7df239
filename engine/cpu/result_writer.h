#pragma once

#include <cstddef>

#include "engine/core/immovable.h"

namespace tensorhold::cpu {

/// Copies finished tiles from one thread's cache to a result. An ordinary store first reads the
/// line that it overwrites, which is a third of the traffic of a copy; so a result that is too
/// large to stay in the cache is written past it.
class ResultWriter : Immovable {
 public:
  /// `total_bytes` is the size of the whole result. `was_read` says that the kernel reads the
  /// memory first, which brings it into the cache in any case.
  ResultWriter(std::size_t total_bytes, bool was_read);

  /// Makes the writes visible to other threads.
  ~ResultWriter();

  bool bypasses_cache() const { return bypasses_cache_; }

  void write(std::byte* destination, const std::byte* source, std::size_t size) const;

 private:
  bool bypasses_cache_;
};

}  // namespace tensorhold::cpu
