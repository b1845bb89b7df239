#include "engine/cuda/handles.h"
#include "engine/cuda/kernels.h"

namespace tensorhold::cuda {

void launch(const Queue& queue, const Copy& copy) {
  check(cudaMemcpyAsync(copy.destination, copy.source, copy.size_bytes, cudaMemcpyDefault,
                        queue.stream),
        "start a copy");
}

}  // namespace tensorhold::cuda
