#include <cstring>

#include "engine/core/byte_size.h"
#include "engine/cpu/kernels.h"

namespace tensorhold::cpu {

void run(const Processor& processor, const Copy& copy) {
  processor.team.for_ranges(copy.size_bytes, 512 * kKiB, [&](std::size_t begin, std::size_t end) {
    std::memcpy(copy.destination + begin, copy.source + begin, end - begin);
  });
}

}  // namespace tensorhold::cpu
