#include "tests/support/simulated_memory.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>

#include "engine/device/memory_pool.h"

namespace tensorhold::testing {
namespace {

constexpr std::size_t kGuardBytes = 256;
constexpr std::byte kPoison{0xDB};

}  // namespace

// It runs twice for each command, over whole blocks, which would take most of a sanitizer's time.
[[gnu::no_sanitize("address", "thread", "undefined")]] void SimulatedMemory::Allocation::toggle()
    const {
  if (owner == kStaging) return;
  using Word [[gnu::may_alias]] = std::uint64_t;
  const std::size_t words = size / sizeof(Word);
  for (std::size_t i = 0; i < words; ++i) reinterpret_cast<Word*>(data)[i] ^= 0x5A5A5A5A5A5A5A5AU;
  for (std::size_t i = words * sizeof(Word); i < size; ++i) data[i] ^= std::byte{0x5A};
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
  std::memset(block.data, static_cast<int>(kPoison), block.size);
  const auto is_poison = [](std::byte byte) { return byte == kPoison; };
  EXPECT_TRUE(std::all_of(block.storage.data(), block.data, is_poison) &&
              std::all_of(block.data + block.size, std::to_address(block.storage.end()), is_poison))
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
