#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>

#include "engine/device/memory_pool.h"

namespace tensorhold::cpu {

/// Ordinary memory. Large blocks are mapped on their own, on huge pages where the system allows.
class HostMemory final : public MemorySource {
 public:
  std::byte* allocate(std::size_t size) override;
  void release(std::byte* data, std::size_t size) noexcept override;
  void trim() noexcept override;

 private:
  std::atomic<std::size_t> mappings_ = 0;
  std::atomic<std::chrono::steady_clock::time_point> last_trim_ = std::chrono::steady_clock::now();
};

}  // namespace tensorhold::cpu
