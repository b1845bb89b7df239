#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <vector>

#include "engine/core/immovable.h"

namespace tensorhold::testing {

/// The memory of all simulated GPUs. A block starts and ends its life full of poison, lies between
/// guard zones, and is scrambled except while a command runs, so that the host can make no use of
/// it. Misuse fails the running test. Not thread-safe.
class SimulatedMemory : Immovable {
 public:
  /// The owner of staging memory, which is never scrambled.
  static constexpr int kStaging = -1;

  struct Allocation {
    int owner;
    std::byte* data;
    std::size_t size;
    std::vector<std::byte> storage;

    /// Turns scrambled content into plain, or back.
    void toggle() const;
  };

  ~SimulatedMemory();

  std::byte* allocate(int owner, std::size_t size);
  void release(const std::byte* data);

  /// Has other memory count as a block of staging memory.
  void pin(std::span<std::byte> memory) {
    live_.emplace(memory.data(), Allocation{kStaging, memory.data(), memory.size(), {}});
  }
  void unpin(const std::byte* data) { live_.erase(data); }

  /// The live block that holds all of a range, or null.
  const Allocation* find(const std::byte* data, std::size_t size) const;

 private:
  std::map<const std::byte*, Allocation> live_;
};

}  // namespace tensorhold::testing
