#pragma once

#include <cstddef>

#include "engine/core/element.h"
#include "engine/cpu/simd.h"

namespace tensorhold::cpu {

/// Converts with the processor's own instruction, if it has one; compilers do not find it.
void widen_all(Simd simd, const Float16* halves, std::size_t count, float* floats);

/// The reverse, with the results of `round_to`.
void round_all(Simd simd, const float* floats, std::size_t count, Float16* halves);

}  // namespace tensorhold::cpu
