#pragma once

#include "engine/cuda/kernels.h"

namespace tensorhold::cuda {

/// For one function of float32, on dense and aligned arrays. False for any other program.
bool try_launch_single(const Queue& queue, const Elementwise& command);

/// For quick functions of floats of up to 32 bits, on arrays that move in whole groups, at the full
/// speed of memory. False for any other.
bool try_launch_lean(const Queue& queue, const Elementwise& command);

}  // namespace tensorhold::cuda
