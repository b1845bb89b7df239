#include "engine/cuda/elementwise.h"
#include "engine/cuda/interpreter.cuh"

namespace tensorhold::cuda {

bool try_launch_lean(const Queue& queue, const Elementwise& command) {
  return try_interpret<Repertoire<std::uint32_t, true>>(queue, {&command, 1});
}

}  // namespace tensorhold::cuda
