#include "engine/cuda/nccl.h"

namespace tensorhold::cuda {

std::unique_ptr<Fabric> open_nccl(int /*ordinal*/) { return nullptr; }

}  // namespace tensorhold::cuda
