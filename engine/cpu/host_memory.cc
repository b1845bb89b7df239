#include "engine/cpu/host_memory.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <new>

#include "engine/core/byte_size.h"
#include "engine/core/divide_up.h"

namespace tensorhold::cpu {
namespace {

constexpr std::size_t kHugePage = 2 * kMiB;
constexpr std::align_val_t kAlignment{kBlockAlignment};

/// Huge pages would give the same element of every array the same cache set and memory bank. So
/// each block starts a different number of these into its mapping.
constexpr std::size_t kStagger = (4 * kKiB) + kBlockAlignment;
constexpr std::size_t kStaggers = 16;

std::size_t mapped_size(std::size_t size) { return size + (kStaggers * kStagger); }

std::size_t past_boundary(const std::byte* address) {
  return reinterpret_cast<std::uintptr_t>(address) % kHugePage;
}

std::byte* map_at_boundary(std::size_t size) {
  void* mapping =
      mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  auto* start = static_cast<std::byte*>(mapping);
  const std::size_t before = (kHugePage - past_boundary(start)) % kHugePage;
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  if (before > 0) munmap(start, before);
  munmap(start + before + (divide_up(size, page) * page), kHugePage - before);
  madvise(start + before, size, MADV_HUGEPAGE);  // Only a hint, so a refusal is no error.
  return start + before;
}

}  // namespace

std::byte* HostMemory::allocate(std::size_t size) {
  if (size < kHugePage) {
    return static_cast<std::byte*>(operator new(size, kAlignment, std::nothrow));
  }
  std::byte* start = map_at_boundary(mapped_size(size));
  return start == nullptr ? nullptr : start + (mappings_++ % kStaggers * kStagger);
}

void HostMemory::release(std::byte* data, std::size_t size) noexcept {
  if (size < kHugePage) {
    operator delete(data, kAlignment);
  } else {
    munmap(data - past_boundary(data), mapped_size(size));
  }
}

void HostMemory::trim() noexcept {
  // By itself, malloc returns only the top of a heap, so a few live blocks keep all the rest. Pages
  // that are returned must be faulted in again, so this is rare.
  constexpr std::chrono::seconds kPeriod{20};
  const auto now = std::chrono::steady_clock::now();
  if (now < last_trim_.load() + kPeriod) return;
  last_trim_ = now;
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace tensorhold::cpu
