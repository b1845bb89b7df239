// Which links are used, and how work is shared over them.
#include <gtest/gtest.h>

#include <numeric>

#include "engine/runtime/shares.h"
#include "tests/support/test_engine.h"

namespace tensorhold::testing {
namespace {

Array ramp(std::size_t count, float start) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), start);  // NOLINT(modernize-use-ranges): C++23.
  return floats(values);
}

/// Propagates the mean of one array on each GPU, and checks it on each.
OpReport average_across(TestEngine& engine, int gpu_count) {
  constexpr std::size_t kCount = 700;
  Op op{.name = "average", .attributes = {{"propagate", true}}};
  for (int gpu = 0; gpu < gpu_count; ++gpu) {
    const std::string name = "sim:" + std::to_string(gpu);
    engine.put(name, ramp(kCount, static_cast<float>(2 * gpu)), name);
    op.inputs.emplace_back(name);
  }
  const OpReport report = engine.run_op(op);
  for (const Operand& input : op.inputs) {
    EXPECT_EQ(engine.get(*input.name()), ramp(kCount, static_cast<float>(gpu_count - 1)));
  }
  return report;
}

std::vector<LinkState> link_states(const TestEngine& engine) {
  std::vector<LinkState> states;
  for (const LinkInfo& link : engine.describe().links) states.push_back(link.state);
  return states;
}

TEST(Links, EveryPatternAmongUpToFourGpusGivesTheMean) {
  for (int count = 2; count <= 4; ++count) {
    // Up to three GPUs, each direction is a bit of the pattern; with four, each pair is.
    const auto bit_of = [count](int worker, int holder) {
      if (count < 4) return (worker * (count - 1)) + holder - (holder > worker ? 1 : 0);
      const int high = std::max(worker, holder);
      return (high * (high - 1) / 2) + std::min(worker, holder);
    };
    const unsigned patterns = count == 2 ? 4 : 64;
    for (unsigned pattern = 0; pattern < patterns; ++pattern) {
      const auto wire = [&](int worker, int holder) {
        return (pattern >> bit_of(worker, holder)) % 2 == 1 ? Wire::kSound : Wire::kNone;
      };
      TestEngine engine(Simulator({.gpu_count = count, .seed = pattern + 1, .wire = wire}),
                        {.min_share_elements = 64, .staging_slot_bytes = 512});
      const OpReport report = average_across(engine, count);
      EXPECT_EQ(report.peer_bytes > 0, pattern != 0) << pattern;
      EXPECT_EQ(report.staged_bytes > 0, pattern != patterns - 1) << pattern;
    }
  }
}

TEST(Links, OneThatLosesDataIsNoticedAndAvoided) {
  for (const Wire fault : {Wire::kDropsWrites, Wire::kReadsZeros}) {
    const auto wire = [fault](int worker, int) { return worker == 0 ? fault : Wire::kSound; };
    TestEngine engine(Simulator({.gpu_count = 2, .wire = wire}));
    EXPECT_EQ(link_states(engine), (std::vector{LinkState::kFaulty, LinkState::kWorking}));
    EXPECT_EQ(average_across(engine, 2).route, Route::kMixed);
  }
}

TEST(Links, ForbiddenOnesAreNeverConnected) {
  MachineOptions options = TestEngine::fine_grained();
  options.peer_links.emplace();
  TestEngine engine(Simulator({.gpu_count = 2}), options);
  EXPECT_EQ(link_states(engine), std::vector(2, LinkState::kDisabled));
  EXPECT_EQ(average_across(engine, 2).route, Route::kStaged);
}

TEST(Links, MustJoinTwoGpus) {
  const auto start_with = [](const DevicePair& pair) {
    const TestEngine engine(Simulator({.gpu_count = 2}), {.peer_links = std::vector{pair}});
  };
  expect_refusal("joins two GPUs", [&] { start_with({"cpu", "sim:0"}); });
  expect_refusal("no device 'sim:2'", [&] { start_with({"sim:0", "sim:2"}); });
}

TEST(Shares, FollowWhatEachGpuHolds) {
  const std::vector<std::size_t> held = {0, 4, 0, 12};
  EXPECT_EQ(divide_among_gpus(4000, held, 3, 64),
            (std::vector<Share>{{3, 0, 2976}, {1, 2976, 4000}}));
  EXPECT_EQ(divide_among_gpus(4000, held, 3, 2000), (std::vector<Share>{{3, 0, 4000}}));
}

TEST(Shares, CoverEveryElementOnceWithAlignedCuts) {
  for (std::size_t code = 1; code < 256; ++code) {
    const std::vector<std::size_t> held = {0, code % 4, code / 4 % 4, code / 16 % 4, code / 64};
    for (const std::size_t count : {0UL, 1UL, 127UL, 1000UL, 1UL << 62U}) {
      std::size_t covered = 0;
      for (const Share& share : divide_among_gpus(count, held, home_of(held), 1)) {
        EXPECT_TRUE(share.begin == covered && share.begin % kCutElements == 0);
        EXPECT_TRUE(held[share.worker] > 0 && (share.end > share.begin || count == 0));
        covered = share.end;
      }
      EXPECT_EQ(covered, count);
    }
  }
}

TEST(Shares, ATieGoesToTheFirstGpu) {
  EXPECT_EQ(home_of(std::vector<std::size_t>{4, 4, 4}), kFirstGpu);
  EXPECT_EQ(home_of(std::vector<std::size_t>{8, 4, 4}), kHostId);
}

}  // namespace
}  // namespace tensorhold::testing
