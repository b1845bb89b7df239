#include "engine/cpu/team.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <future>
#include <latch>
#include <random>
#include <thread>
#include <vector>

namespace tensorhold::testing {
namespace {

using cpu::Team;

constexpr int kSize = 4;

TEST(Team, CoversEachRangeOnceForCallersThatCompete) {
  Team team(kSize);
  const auto call = [&](unsigned seed) {
    std::mt19937_64 random(seed);
    for (int trial = 0; trial < 100; ++trial) {
      const std::size_t grain = 1 + (random() % 9);
      std::vector<int> visits(random() % 100);
      team.for_ranges(visits.size(), grain, [&](std::size_t begin, std::size_t end) {
        EXPECT_EQ(begin % grain, 0U);
        for (std::size_t i = begin; i < end; ++i) ++visits.at(i);
        std::this_thread::yield();
      });
      EXPECT_EQ(std::ranges::count(visits, 1), std::ssize(visits));
    }
  };
  const std::array callers{std::jthread(call, 1), std::jthread(call, 2), std::jthread(call, 3)};
}

TEST(Team, HasAllItsMembersWorkAtOnceUnderTheirOwnNumbers) {
  Team team(kSize);
  std::latch all_at_work(kSize);
  std::array<std::atomic<int>, kSize> bodies{};
  team.for_ranges(kSize, 1, [&](std::size_t /*begin*/, std::size_t /*end*/) {
    ++bodies.at(Team::member());
    all_at_work.arrive_and_wait();
  });
  for (const std::atomic<int>& count : bodies) EXPECT_EQ(count, 1);
}

TEST(Team, KeepsLargeWorkWaitingForItsTurnButNotSmallWork) {
  using namespace std::chrono_literals;
  Team team(kSize);
  std::latch has_begun(1);
  std::latch may_end(1);
  const auto start = [&](std::size_t count, Team::Body body) {
    return std::async(std::launch::async, &Team::for_ranges, &team, count, 1, std::move(body));
  };
  const auto first = start(10, [&](std::size_t begin, std::size_t /*end*/) {
    if (begin > 0) return;
    has_begun.count_down();
    may_end.wait();
  });
  has_begun.wait();
  const Team::Body nothing = [](std::size_t /*begin*/, std::size_t /*end*/) {};
  const auto large = start(10, nothing);
  EXPECT_EQ(start(2, nothing).wait_for(30s), std::future_status::ready);
  EXPECT_EQ(large.wait_for(20ms), std::future_status::timeout);
  may_end.count_down();
  EXPECT_EQ(first.wait_for(30s), std::future_status::ready);
  EXPECT_EQ(large.wait_for(30s), std::future_status::ready);
}

}  // namespace
}  // namespace tensorhold::testing
