// The C++ examples of the docs. tests/end_to_end/test_docs.py checks that each line is here.
#include <gtest/gtest.h>

#include "server/server.h"
#include "tensorhold/client.h"
#include "tests/support/test_engine.h"

namespace tensorhold::testing {
namespace {

class Documented : public ::testing::Test {
 protected:
  TestEngine engine;
  Server server{engine, {.listen = {"127.0.0.1:0"}}};
  Client hold{server.address()};
};

TEST_F(Documented, Clients) {
  hold.put("a", tensorhold::Array::of<float>({1, 1, 1}));
  hold.put("b", tensorhold::Array::of<float>({0, 0, 0}));
  hold.run("average", {"a", "b"}, {"mean"}, {{"weights", tensorhold::Reals{3, 1}}});
  const std::vector<float> mean = hold.get("mean").values<float>();
  EXPECT_EQ(mean, std::vector<float>(3, 0.75));

  const tensorhold::Expression a("a");
  hold.assign("y", tensorhold::Expression::of(
                       "abs", {(a.subscript({tensorhold::Range{.step = 2}}) * 2) - 1}));
  hold.run("copy", {0}, {tensorhold::Operand("y").subscript({-1})});  // y[-1] = 0
  EXPECT_EQ(hold.get("y"), floats({1, 0}));
}

TEST_F(Documented, Transfers) {
  hold.put("x", Array::of<float>({1000, 1000}, std::vector<float>(1'000'000, 2)));
  const tensorhold::Allocation memory = hold.allocate(1'000'000 * sizeof(float));
  const std::span<float> values = memory.values<float>();
  hold.get("x", values);
  hold.put("y", tensorhold::Array::borrow({1000, 1000}, values));
  EXPECT_EQ(hold.get("y"), hold.get("x"));

  const tensorhold::Pipeline pipeline = hold.pipeline();
  tensorhold::Pipeline::Future reply = pipeline.run("add", {"x", 1}, {"x"});
  reply.get();
  EXPECT_EQ(hold.get("x").values<float>().back(), 3);
}

}  // namespace
}  // namespace tensorhold::testing
