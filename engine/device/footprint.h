#pragma once

#include <cstddef>
#include <vector>

#include "engine/device/command.h"

namespace tensorhold {

struct Access {
  const std::byte* data;
  std::size_t size;
  bool is_write;
};

/// The ranges of memory that a command may touch.
std::vector<Access> footprint_of(const Command& command);

}  // namespace tensorhold
