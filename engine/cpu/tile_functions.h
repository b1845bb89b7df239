// The steps of an elementwise program, each on a whole tile.
#pragma once

#include <cstddef>

#include "engine/cpu/simd.h"
#include "engine/ops/elementwise/program.h"

namespace tensorhold::cpu {

/// Tiles are computed in whole blocks of this many elements. With no remainder for scalar code, an
/// element's result does not depend on where in an array it lies.
inline constexpr std::size_t kBlockElements = 64;

/// `result` may be an operand of its own width, but overlaps none in any other way.
struct TileOperands {
  const std::byte* x;
  const std::byte* y;
  const std::byte* condition;
  std::byte* result;
  std::size_t blocks;
};

using TileFunction = void (*)(Simd, const TileOperands&);

/// For a step that applies a function, or selects.
TileFunction tile_function_for(const Step& step);

}  // namespace tensorhold::cpu
