#include "engine/core/error.h"
#include "engine/cuda/elementwise.h"
#include "engine/cuda/interpreter.cuh"

namespace tensorhold::cuda {
namespace {

void launch_general(const Queue& queue, std::span<const Elementwise> commands) {
  const bool is_launched = commands.front().program.is_wide
                               ? try_interpret<Repertoire<std::uint64_t, false>>(queue, commands)
                               : try_interpret<Repertoire<std::uint32_t, false>>(queue, commands);
  if (!is_launched) throw Error(ErrorCode::kInternal, "no kernel can run a program");
}

}  // namespace

void launch(const Queue& queue, const Elementwise& command) {
  if (try_launch_single(queue, command)) return;
  if (!command.program.is_wide && try_launch_lean(queue, command)) return;
  launch_general(queue, {&command, 1});
}

void launch(const Queue& queue, const Batch<Elementwise>& batch) {
  launch_general(queue, batch.commands);
}

}  // namespace tensorhold::cuda
