// NCCL, which is loaded on first use. A build without its header links no_nccl.cc in its place.
#pragma once

#include <memory>

#include "engine/device/communicator.h"

namespace tensorhold::cuda {

/// Null in such a build.
std::unique_ptr<Fabric> open_nccl(int ordinal);

}  // namespace tensorhold::cuda
