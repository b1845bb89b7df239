#pragma once

#include <cstddef>

#include "engine/core/bytes.h"
#include "engine/core/immovable.h"

namespace tensorhold {

/// Copies bytes, for one thread. If they will not be read again soon, it can write them past the
/// cache, which spares reading each line before it is overwritten. Other threads see those bytes
/// once it has been destroyed.
class Copier : Immovable {
 public:
  explicit Copier(bool bypasses_cache) : bypasses_cache_(bypasses_cache) {}
  ~Copier();

  bool bypasses_cache() const { return bypasses_cache_; }

  /// `upcoming` is a hint: the source of the next copy, whose start this one then fetches.
  void copy(std::byte* destination, const std::byte* source, std::size_t size,
            Bytes upcoming = {}) const;

 private:
  bool bypasses_cache_;
};

}  // namespace tensorhold
