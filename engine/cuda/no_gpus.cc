#include "engine/core/fail.h"
#include "engine/cuda/gpus.h"

namespace tensorhold::cuda {

Gpus open_gpus(const GpuOptions& /*options*/) {
  fail(ErrorCode::kUnavailable, "this program was built without CUDA");
}

}  // namespace tensorhold::cuda
