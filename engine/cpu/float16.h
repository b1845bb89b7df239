#pragma once

#include <cstddef>

#include "engine/core/element.h"
#include "engine/cpu/simd.h"

namespace tensorhold::cpu {

/// Converts with the processor's own instruction, if it has one; compilers do not find it.
void widen_all(Simd simd, const Float16* halves, std::size_t count, float* floats);

}  // namespace tensorhold::cpu
