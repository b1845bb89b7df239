// The C++ client, against a server in this process.
#include "tensorhold/client.h"

#include <gtest/gtest.h>

#include <chrono>
#include <cmath>
#include <thread>

#include "server/server.h"
#include "tests/support/test_engine.h"
#include "tests/support/values.h"

namespace tensorhold::testing {
namespace {

class CppClient : public ::testing::Test {
 protected:
  TestEngine engine{Simulator({.gpu_count = 2}), {}};
  Server server{engine, {.listen = {"127.0.0.1:0"}}};
  Client hold{server.address()};
};

TEST_F(CppClient, AveragesAndReportsTheRoute) {
  hold.put("a", floats({1, 1, 1}), {.device = "sim:0"});
  hold.put("b", floats({0, 0, 0}), {.device = "sim:1"});
  const OpReport report = hold.run("average", {"a", "b"}, {"mean"}, {{"weights", Reals{3, 1}}});
  EXPECT_EQ(hold.get("mean").values<float>(), std::vector<float>(3, 0.75));
  EXPECT_EQ(report.route, Route::kPeer);
  EXPECT_EQ(hold.stat("mean").device, "sim:0");
  EXPECT_EQ(hold.info().links.at(0).state, LinkState::kWorking);
}

TEST_F(CppClient, RunsARoundOfContributions) {
  const std::jthread workers([this] {
    hold.contribute("sum/", {{"w", floats({1, 2})}}, 3);
    hold.contribute("sum/", {{"w", floats({5, 2})}}, 1, "second");
  });
  EXPECT_EQ(hold.wait({.name = "sum/", .contributions = 2}).names.back(), "sum/weights/second");
  hold.run("running_mean", {"sum/"}, {"next/"});
  const Version version = hold.rename("next/", "model/");
  EXPECT_EQ(hold.stat_group("model/").version, version);
  EXPECT_EQ(hold.get("model/w"), floats({2, 2}));
  EXPECT_DOUBLE_EQ(
      hold.evaluate(Expression::of("norm", {Expression("model/")})).values<double>().at(0),
      std::sqrt(8));
  expect_error(ErrorCode::kDeadlineExceeded, "waiting for 'model/'",
               [&] { hold.wait({"model/", version}, std::chrono::milliseconds(20)); });
}

TEST_F(CppClient, TakesItsScratchArraysWithIt) {
  {
    const Client other(server.address());
    other.put("x", floats({1}), {.lifetime = other.scratch()});
    EXPECT_TRUE(hold.stat("x").scratch);
  }
  EXPECT_TRUE(eventually([&] { return hold.list().empty(); }));
}

TEST_F(CppClient, RoundTripsAGroupOfEveryDtypeOverManyMessages) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  Group group;
  for (std::size_t i = 0; i < 2100; ++i) {
    const Shape shape =
        i == 5 ? Shape{3, 1'000'001} : Shape(i % 3, static_cast<std::int64_t>(i % 5));
    group.emplace(std::to_string(i),
                  random_array({kAllDtypes.at(i % kAllDtypes.size()), shape}, random));
  }
  hold.put_group("g/", group);
  EXPECT_EQ(hold.get_group("g/"), group);
  EXPECT_EQ(hold.list("g/").size(), group.size());
  EXPECT_EQ(hold.remove({"g/"}), group.size());
  hold = Client(server.address());
  EXPECT_TRUE(eventually([&] { return engine.memory_used() == 0; }));
}

TEST_F(CppClient, BuildsExpressionsWithViewsAndScalars) {
  hold.put("m", Array::of<float>({2, 3}, {1, 2, 3, 4, 5, 6}));
  const Expression m("m");
  const Expression odd = m.subscript({Ellipsis{}, Range{.step = -2}}) * 2 - 7;
  hold.assign("y", Expression::of("abs", {odd * odd / odd}).transpose().reshape({-1}));
  EXPECT_EQ(hold.get("y"), floats({1, 5, 5, 1}));

  hold.assign(Operand("m").subscript({0}), -m.subscript({1}) + 0.5);
  hold.run("shuffle", {"m"}, {"m"}, {{"axes", IntegerLists(1, {0, 1})}});
  EXPECT_EQ(hold.evaluate(Expression::of("sum", {m}, {{"axes", 1}})), floats({-13.5, 15}));
  EXPECT_EQ(hold.list().size(), 2U);
}

TEST_F(CppClient, FetchesResultsInTheReply) {
  const Response response =
      hold.execute({.ops = {{"accumulate", {floats({1}), floats({2})}, {"sum"}}},
                    .temporaries = {"sum"},
                    .fetch = {"sum"}});
  EXPECT_EQ(response.fetched.at(0).array, floats({3}));
}

TEST_F(CppClient, StoresNothingIfTheSourceOfAnUploadFails) {
  const ArraySpec spec{"x", {Dtype::kUint8, {5 * kMiB}}};
  int calls = 0;
  expect_error(ErrorCode::kDataLoss, "bad disk", [&] {
    hold.put(std::span(&spec, 1), [&](std::size_t, std::span<std::byte>) {
      if (++calls == 3) throw Error(ErrorCode::kDataLoss, "bad disk");
    });
  });
  EXPECT_TRUE(hold.list().empty());
}

TEST_F(CppClient, ThrowsTheServersErrors) {
  expect_error(ErrorCode::kNotFound, "no array 'x'", [&] { hold.get("x"); });
  expect_error(ErrorCode::kAborted, "is missing",
               [&] { hold.put("x", floats({1}), {.preconditions = {{"x", 1}}}); });
  expect_refusal("invalid UTF-8", [&] { hold.run("average", {"\xff"}, {"y"}); });
}

}  // namespace
}  // namespace tensorhold::testing
