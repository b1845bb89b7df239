#pragma once

#include <malloc.h>

namespace tensorhold {

/// Stops malloc from returning each large block to the system, only to fault its pages in again for
/// the next message or request. Call it before any thread starts.
inline void keep_freed_memory() {
#ifdef __GLIBC__
  // NOLINTBEGIN(concurrency-mt-unsafe)
  mallopt(M_MMAP_THRESHOLD, 16 * 1024 * 1024);
  mallopt(M_TRIM_THRESHOLD, 32 * 1024 * 1024);
  // NOLINTEND(concurrency-mt-unsafe)
#endif
}

}  // namespace tensorhold
