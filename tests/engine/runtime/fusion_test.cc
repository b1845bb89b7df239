// What fusion saves. tests/end_to_end shows that it changes no result.
#include <gtest/gtest.h>

#include "tests/support/test_engine.h"

namespace tensorhold::testing {
namespace {

constexpr std::size_t kElements = 1000;

/// A GPU with room for three arrays.
class Fusing : public ::testing::Test {
 protected:
  void SetUp() override { engine.put("x", filled(3)); }

  static Array filled(float value) { return floats(std::vector<float>(kElements, value)); }

  /// Runs ops that must stay on the GPU, and returns how many commands they took.
  std::size_t count_commands(std::vector<Op> ops) {
    for (Op& op : ops) op.device = "sim:0";
    const std::size_t before = simulator.commands_run();
    engine.run_request({std::move(ops), {"t/"}});
    return simulator.commands_run() - before;
  }

  Simulator simulator{{.memory_limit = (3 * kElements * sizeof(float)) + 100}};
  TestEngine engine{simulator};
};

TEST_F(Fusing, MakesOnePassOfAChainWhoseTemporariesNeverReachMemory) {
  std::vector<Op> ops = {{"cast", {"x"}, {"t/0"}, {{"dtype", "float64"}}}};
  for (int i = 0; i < 20; ++i)
    ops.push_back({"add", {"t/" + std::to_string(i), 1}, {"t/" + std::to_string(i + 1)}});
  ops.push_back({"cast", {"t/20"}, {"y"}, {{"dtype", "float32"}}});
  EXPECT_EQ(count_commands(ops), 1U);
  EXPECT_EQ(engine.get("y"), filled(23));
}

TEST_F(Fusing, UpdatesSeveralArraysInPlaceInOnePass) {
  engine.put("velocity", filled(2));
  engine.put("weights", filled(10));
  EXPECT_EQ(count_commands({{"multiply", {"velocity", 0.5}, {"t/kept"}},
                            {"add", {"t/kept", "x"}, {"velocity"}},
                            {"subtract", {"weights", "velocity"}, {"weights"}}}),
            1U);
  EXPECT_EQ(engine.get("velocity"), filled(4));
  EXPECT_EQ(engine.get("weights"), filled(6));
}

TEST_F(Fusing, TakesInSmallerOperandsAndEndsInAView) {
  engine.put("y", filled(0));
  engine.put("z", filled(0));
  EXPECT_EQ(count_commands(
                {{"square", {"x"}, {"t/square"}},
                 {"negative", {Operand("x").subscript({0})}, {"t/first"}},
                 {"add", {"t/square", "t/first"}, {Operand("y").subscript({Range{.step = -1}})}}}),
            1U);
  EXPECT_EQ(engine.get("y"), filled(6));
}

TEST_F(Fusing, LeavesOutWhatNothingUses) {
  EXPECT_EQ(count_commands({{"square", {"x"}, {"t/unused"}}}), 0U);
}

TEST_F(Fusing, SplitsAChainThatIsTooLongForOneProgram) {
  EXPECT_EQ(count_commands(std::vector<Op>(200, {"add", {"x", 1}, {"x"}})), 3U);
  EXPECT_EQ(engine.get("x"), filled(203));
}

TEST_F(Fusing, LeavesADownloadInProgressItsOwnVersion) {
  const Download download = engine.run(engine.download({"x"}));
  engine.run_op({"copy", {0}, {Operand("x").subscript({0})}});
  float first = 0;
  Stripe(download.cargo()).read(std::as_writable_bytes(std::span(&first, 1)));
  EXPECT_EQ(first, 3);
  const std::vector<float> now = engine.get("x").values<float>();
  EXPECT_EQ(std::pair(now[0], now[1]), std::pair(0.0F, 3.0F));
}

TEST_F(Fusing, FallsBackToTheHostWhenTheGpuIsFull) {
  const OpReport report = engine.run_op({"concat", {"x", "x", "x"}, {"y"}});
  EXPECT_EQ(report.route, Route::kHost);
  EXPECT_EQ(engine.get("y"), floats(std::vector<float>(3 * kElements, 3)));
  expect_error(ErrorCode::kResourceExhausted, "sim:0 has",
               [&] { count_commands({{"concat", {"x", "x", "x"}, {"z"}}}); });
}

TEST_F(Fusing, IsOpenToDownloadsThatWriteNothing) {
  EXPECT_EQ(engine.run(engine.download({"t", {{"sum", {"x"}, {"t"}}}, {"t"}})).cargo()->size(),
            sizeof(float));
  expect_refusal("'x' is not one", [&] { engine.download({"x", {{"abs", {"x"}, {"x"}}}}); });
  EXPECT_EQ(engine.names(), std::vector<std::string>{"x"});
}

}  // namespace
}  // namespace tensorhold::testing
