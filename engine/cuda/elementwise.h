#pragma once

#include "engine/cuda/kernels.h"

namespace tensorhold::cuda {

/// For the common case, at the full speed of memory: quick functions of floats of up to 32 bits, on
/// arrays that move in whole groups. False for any other.
bool try_launch_lean(const Queue& queue, const Elementwise& command);

}  // namespace tensorhold::cuda
