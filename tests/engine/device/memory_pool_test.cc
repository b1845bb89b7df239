#include "engine/device/memory_pool.h"

#include <gtest/gtest.h>

#include "tests/support/test_engine.h"

namespace tensorhold::testing {
namespace {

/// Has 1000 bytes.
class SmallSource final : public MemorySource {
 public:
  explicit SmallSource(std::size_t& taken) : taken_(taken) {}

  std::byte* allocate(std::size_t size) override {
    if (taken_ + size > 1000) return nullptr;
    taken_ += size;
    return new std::byte[size];
  }

  void release(std::byte* data, std::size_t size) noexcept override {
    taken_ -= size;
    delete[] data;
  }

 private:
  std::size_t& taken_;
};

class Pools : public ::testing::Test {
 protected:
  MemoryPool make_pool(std::size_t limit) {
    return {"card", std::make_unique<SmallSource>(taken), {.total = limit, .cached = limit}};
  }

  std::size_t taken = 0;
};

TEST_F(Pools, RefuseToPassTheirLimitOrTheirSource) {
  MemoryPool pool = make_pool(2000);
  const Block block = pool.allocate(600);
  expect_error(ErrorCode::kResourceExhausted, "card has 1400 bytes free",
               [&] { pool.allocate(1401); });
  expect_error(ErrorCode::kResourceExhausted, "card is out of memory", [&] { pool.allocate(401); });
  EXPECT_EQ(pool.used(), 600U);
}

TEST_F(Pools, ReuseAFreedBlockUntilItHasLainIdle) {
  MemoryPool pool = make_pool(1000);
  pool.allocate(300).reset();
  pool.release_idle();
  pool.allocate(300).reset();
  pool.release_idle();
  EXPECT_EQ(taken, 300U);
  pool.release_idle();
  EXPECT_EQ(taken, 0U);
}

TEST_F(Pools, GiveUpTheirCacheToMakeRoom) {
  for (const std::size_t limit : {700U, 5000U}) {
    MemoryPool pool = make_pool(limit);
    pool.allocate(600).reset();
    const Block block = pool.allocate(500);
    EXPECT_EQ(taken, 500U);
  }
}

TEST_F(Pools, CountAPartInTheWholeAndKeepRoomForIt) {
  MemoryPool whole = make_pool(800);
  MemoryPool part("pinned", std::make_unique<SmallSource>(taken), {.total = 500, .cached = 100},
                  whole);
  EXPECT_EQ(whole.room(), 700U);
  const Block array = whole.allocate(700);
  Block staging = part.allocate(100);
  EXPECT_EQ(whole.used(), 800U);
  expect_error(ErrorCode::kResourceExhausted, "pinned has 0 bytes free", [&] { part.allocate(1); });
  staging.reset();
  EXPECT_EQ(whole.used(), 700U);
}

TEST_F(Pools, AskForReliefOnlyIfThatCanHelp) {
  MemoryPool pool = make_pool(800);
  Block cold = pool.allocate(600);
  pool.on_shortage([&](std::size_t /*size*/) { return std::exchange(cold, nullptr) != nullptr; });
  expect_error(ErrorCode::kResourceExhausted, "801 are needed", [&] { pool.allocate(801); });
  EXPECT_TRUE(pool.allocate(200) && cold);
  EXPECT_TRUE(pool.allocate(201) && !cold);
}

TEST_F(Pools, AskForRoomWhenTheirSourceRunsOutBeforeTheirLimit) {
  MemoryPool pool = make_pool(2000);
  Block cold = pool.allocate(600);
  pool.on_shortage([&](std::size_t /*size*/) { return std::exchange(cold, nullptr) != nullptr; });
  EXPECT_TRUE(pool.allocate(700) && !cold);
}

}  // namespace
}  // namespace tensorhold::testing
