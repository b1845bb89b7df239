#include "engine/core/error.h"
#include "engine/cuda/elementwise.h"
#include "engine/cuda/interpreter.cuh"

namespace tensorhold::cuda {

void launch(const Queue& queue, const Elementwise& command) {
  const bool is_launched =
      command.program.is_wide ? try_interpret<Repertoire<std::uint64_t, false>>(queue, command)
                              : try_launch_lean(queue, command) ||
                                    try_interpret<Repertoire<std::uint32_t, false>>(queue, command);
  if (!is_launched) throw Error(ErrorCode::kInternal, "no kernel can run a program");
}

}  // namespace tensorhold::cuda
