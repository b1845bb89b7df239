#include <atomic>
#include <future>
#include <thread>

#include "tests/support/rig.h"

namespace tensorhold::testing {
namespace {

Array filled(float value) { return floats(std::vector<float>(600, value)); }

std::future<Response> submit(TestEngine& engine, Op op) {
  const auto promise = std::make_shared<std::promise<Response>>();
  engine.submit(engine.execute({.ops = {std::move(op)}}),
                [promise](std::future<Response> result) { promise->set_value(result.get()); });
  return promise->get_future();
}

class Concurrency : public RigTest {};

TEST_P(Concurrency, WritersLoseNoUpdateAndReadersSeeWholeVersions) {
  constexpr int kWriters = 4;
  constexpr int kRounds = 40;
  engine().put("total", filled(0), device(0));
  {
    const std::jthread reader([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        const Array seen = engine().get("total");
        ASSERT_EQ(seen, filled(seen.values<float>().front()));
      }
    });
    std::vector<std::jthread> writers;
    writers.reserve(kWriters);
    for (std::size_t writer = 0; writer < kWriters; ++writer) {
      writers.emplace_back([&, writer] {
        const std::string name = "step" + std::to_string(writer);
        for (int round = 0; round < kRounds; ++round) {
          engine().put(name, filled(1), device(writer));
          submit(engine(), {"accumulate", {name}, {"total"}}).get();
        }
      });
    }
  }
  EXPECT_EQ(engine().get("total"), filled(kWriters * kRounds));
}

TEST_P(Concurrency, ADownloadKeepsItsVersionThroughWritesAndDeletes) {
  engine().put("x", filled(1), device(0));
  const Download download = engine().run(engine().download({"x"}));
  engine().run_op({"accumulate", {"x"}, {"x"}});
  engine().run_op({"delete", {"x"}});

  EXPECT_EQ(Array(download.arrays().at(0).type, read_all(download)), filled(1));
}

INSTANTIATE_TEST_SUITE_P(On, Concurrency, ::testing::ValuesIn(all_rigs()),
                         ::testing::PrintToStringParamName());

TEST(Overlap, AStalledRequestDelaysOnlyThoseThatNeedItsResult) {
  const Simulator simulator({});
  TestEngine engine(simulator);
  engine.put("x", filled(1));

  simulator.pause_next_command();
  std::future<Response> stalled = submit(engine, {"accumulate", {"x", "x"}, {"y"}});
  simulator.wait_until_paused();
  std::future<Response> dependent = submit(engine, {"accumulate", {"y"}, {"z"}});
  submit(engine, {"average", {"x"}, {"independent"}}).get();
  EXPECT_EQ(engine.names(), (std::vector<std::string>{"independent", "x"}));

  simulator.resume();
  EXPECT_LT(stalled.get().version, dependent.get().version);
  EXPECT_EQ(engine.get("z"), filled(2));
}

}  // namespace
}  // namespace tensorhold::testing
