#include "engine/cpu/host_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <new>

#include "engine/core/byte_size.h"

namespace tensorhold::cpu {
namespace {

constexpr std::size_t kHugePage = 2 * kMiB;
constexpr std::align_val_t kAlignment{kBlockAlignment};

}  // namespace

std::byte* HostMemory::allocate(std::size_t size) {
  if (size < kHugePage)
    return static_cast<std::byte*>(operator new(size, kAlignment, std::nothrow));
  void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) return nullptr;
  madvise(data, size, MADV_HUGEPAGE);  // Only a hint, so a refusal is no error.
  return static_cast<std::byte*>(data);
}

void HostMemory::release(std::byte* data, std::size_t size) noexcept {
  if (size < kHugePage) {
    operator delete(data, kAlignment);
  } else {
    munmap(data, size);
  }
}

std::size_t physical_memory() {
  return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

}  // namespace tensorhold::cpu
