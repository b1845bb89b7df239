#include "engine/core/random_id.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cstdint>

#include "engine/core/descriptor.h"

namespace tensorhold {

std::string random_id() {
  std::array<std::uint64_t, 2> words{};
  if (getentropy(words.data(), sizeof words) != 0) {
    fail_with_errno(ErrorCode::kInternal, "get random bytes");
  }
  return fmt::format("{:016x}{:016x}", words[0], words[1]);
}

}  // namespace tensorhold
