#pragma once

#include <cstdlib>

#include "engine/core/byte_size.h"

namespace tensorhold {

/// Stops glibc's malloc from returning each large block to the system, only to fault its pages in
/// again for the next message. It keeps blocks up to the size of the largest that it has seen
/// freed, so this shows it one. Unlike mallopt, that leaves a program's own settings alone.
inline void keep_freed_memory() {
  void* volatile block = std::malloc(16 * kMiB);
  std::free(block);
}

}  // namespace tensorhold
