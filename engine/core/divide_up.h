#pragma once

#include <cstddef>

#include "engine/core/portable.h"

namespace tensorhold {

/// How many parts of `size` it takes to cover `count`.
TENSORHOLD_PORTABLE constexpr std::size_t divide_up(std::size_t count, std::size_t size) {
  return (count + size - 1) / size;
}

}  // namespace tensorhold
