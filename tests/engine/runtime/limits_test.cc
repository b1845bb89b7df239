#include <gtest/gtest.h>

#include "engine/cpu/host.h"
#include "tests/support/test_engine.h"

namespace tensorhold::testing {
namespace {

void expect_limit(std::string_view text, const std::function<void()>& action) {
  expect_error(ErrorCode::kResourceExhausted, text, action);
}

TEST(Limits, AFullStoreTakesNoMoreArraysButMayChangeThoseItHas) {
  TestEngine engine(cpu::open_host(), {}, {.max_arrays = 2});
  engine.put("a", floats({1, 2}));
  engine.put("b", floats({3}));
  expect_limit("limit of 2", [&] { engine.put("c", floats({4})); });
  expect_limit("limit of 2", [&] { engine.run_op({"copy", {"a"}, {"c"}}); });

  engine.put("b", floats({5}));
  engine.run_op({"rename", {"b"}, {"c"}});
  engine.run_op({"delete", {"a"}});
  engine.put("d", floats({6}));
  EXPECT_EQ(engine.names(), (std::vector<std::string>{"c", "d"}));
}

TEST(Limits, ARequestThatIsTooLargeIsRefused) {
  TestEngine engine;
  expect_limit("16385 ops",
               [&] { engine.execute({.ops = std::vector<Op>(16'385, {"delete", {"x"}})}); });
  expect_limit("262145 operands", [&] {
    engine.execute({.ops = {{"average", std::vector<Operand>(262'144, "x"), {"y"}}}});
  });
  engine.put("empty", {ArrayType(Dtype::kFloat32, {1'000'000'000'000, 0}), {}});
  expect_limit("1000000",
               [&] { engine.run_op({"tear", {"empty"}, {"rows/"}, {{"axes", Integers{1}}}}); });
  EXPECT_EQ(engine.names(), std::vector<std::string>{"empty"});
}

TEST(Limits, AGroupCountsEachTimeThatItIsNamed) {
  TestEngine engine;
  engine.put("x", floats(std::vector<float>(5000)));
  engine.run_op({"tear", {"x"}, {"g/"}});
  expect_limit("limit of 10000000 members",
               [&] { engine.run_op({"average", std::vector<Operand>(2001, "g/"), {"y/"}}); });
}

}  // namespace
}  // namespace tensorhold::testing
