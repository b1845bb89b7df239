#pragma once

#include <cstddef>

#include "engine/core/byte_size.h"
#include "engine/core/copier.h"

namespace tensorhold::cpu {

/// Brings one thread's tiles to a result. An ordinary store first reads the line that it
/// overwrites, which is a third of the traffic of a copy; so a result that is too large to stay in
/// the cache is written past it.
class ResultWriter {
 public:
  /// `total_bytes` is the size of the whole result. `was_read` says that the kernel reads the
  /// memory first, which brings it into the cache in any case.
  ResultWriter(std::size_t total_bytes, bool was_read)
      : copier_(!was_read && total_bytes >= 16 * kMiB) {}

  bool bypasses_cache() const { return copier_.bypasses_cache(); }

  /// Where to compute a tile before `write`: at its destination, which saves the copy, unless that
  /// is to be written past the cache.
  template <class T>
  T* place_for(std::byte* destination, T* buffer) const {
    return bypasses_cache() ? buffer : reinterpret_cast<T*>(destination);
  }

  void write(std::byte* destination, const std::byte* source, std::size_t size) const {
    if (destination != source) copier_.copy(destination, source, size);
  }

 private:
  Copier copier_;
};

}  // namespace tensorhold::cpu
