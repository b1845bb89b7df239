#pragma once

#include "engine/cuda/kernels.h"

namespace tensorhold::cuda {

/// Whether the rows are short enough for one block of threads to sort each on its own.
bool fits_block_sort(const Sort& sort);

void launch_block_sort(const Queue& queue, const Sort& sort);

}  // namespace tensorhold::cuda
