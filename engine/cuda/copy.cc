#include "engine/cuda/handles.h"
#include "engine/cuda/kernels.h"

namespace tensorhold::cuda {

void launch(const Queue& queue, const Copy& copy) {
  check(cudaMemcpyAsync(copy.destination, copy.source, copy.size_bytes, cudaMemcpyDefault,
                        queue.stream),
        "start a copy");
}

void launch(const Queue& queue, const Batch<Copy>& batch) {
  Batch<Join> joins;
  joins.commands.reserve(batch.commands.size());
  for (const auto& [source, destination, size] : batch.commands) {
    joins.commands.push_back(
        {Join::Direction::kToWhole, 1, destination, {{const_cast<std::byte*>(source), size}}});
  }
  launch(queue, joins);
}

}  // namespace tensorhold::cuda
