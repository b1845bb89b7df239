#include "tests/support/simulated_memory.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

#include "engine/device/memory_pool.h"

namespace tensorhold::testing {
namespace {

constexpr std::size_t kGuardBytes = 256;
constexpr std::byte kPoison{0xDB};

}  // namespace

void SimulatedMemory::Allocation::toggle() const {
  if (owner == kStaging) return;
  for (std::byte& byte : std::span(data, size)) byte ^= std::byte{0x5A};
}

SimulatedMemory::~SimulatedMemory() { EXPECT_EQ(live_.size(), 0U) << "blocks were leaked"; }

std::byte* SimulatedMemory::allocate(int owner, std::size_t size) {
  std::vector<std::byte> storage(size + kBlockAlignment + (2 * kGuardBytes), kPoison);
  void* start = storage.data() + kGuardBytes;
  std::size_t room = size + kBlockAlignment;
  auto* data = static_cast<std::byte*>(std::align(kBlockAlignment, size, start, room));
  live_.emplace(data, Allocation{owner, data, size, std::move(storage)});
  return data;
}

void SimulatedMemory::release(const std::byte* data) {
  auto node = live_.extract(data);
  ASSERT_FALSE(node.empty()) << "a block was freed twice";
  Allocation& block = node.mapped();
  std::fill_n(block.data, block.size, kPoison);
  EXPECT_TRUE(std::ranges::all_of(block.storage, [](std::byte byte) { return byte == kPoison; }))
      << "a guard zone was written";
}

const SimulatedMemory::Allocation* SimulatedMemory::find(const std::byte* data,
                                                         std::size_t size) const {
  const auto after = live_.upper_bound(data);
  if (after == live_.begin()) return nullptr;
  const Allocation& block = std::prev(after)->second;
  return data + size <= block.data + block.size ? &block : nullptr;
}

}  // namespace tensorhold::testing
