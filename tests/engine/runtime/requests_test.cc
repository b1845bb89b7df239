// What a request does to names, versions and memory.
#include <gtest/gtest.h>

#include <limits>

#include "tests/support/test_engine.h"

namespace tensorhold::testing {
namespace {

using Names = std::vector<std::string>;

class Requests : public ::testing::Test {
 protected:
  Requests() {
    engine.put("a", floats({1, 2}), "sim:0");
    engine.put("b", floats({3, 6}), "sim:0");
  }

  void expect_refused(const Op& op, std::string_view text) {
    expect_refusal(text, [&] { engine.run_op(op); });
  }

  Simulator simulator{{.gpu_count = 2, .memory_limit = kMiB}};
  TestEngine engine{simulator};
};

TEST_F(Requests, LaterOpsSeeEarlierOnesAndShareOneVersion) {
  const Response response = engine.run_request(
      {.ops = {{"average", {"a", "b"}, {"mean"}}, {"accumulate", {"mean"}, {"a"}}}});
  EXPECT_EQ(engine.get("a"), floats({3, 6}));
  EXPECT_EQ(engine.stat("a").version, response.version);
  EXPECT_EQ(engine.stat("mean").version, response.version);
  EXPECT_LT(engine.stat("b").version, response.version);
}

TEST_F(Requests, AFailingOpUndoesThoseBeforeIt) {
  const Version version = engine.stat("a").version;
  const std::size_t used = engine.memory_used();
  expect_error(ErrorCode::kNotFound, "op 3 ('average'): there is no array 'b'", [&] {
    engine.run_request({.ops = {{"accumulate", {"b"}, {"a"}},
                                {"average", {"a"}, {"c"}},
                                {"delete", {"b"}},
                                {"average", {"b"}, {"d"}}}});
  });
  EXPECT_EQ(engine.names(), (Names{"a", "b"}));
  EXPECT_EQ(engine.get("a"), floats({1, 2}));
  EXPECT_EQ(engine.stat("a").version, version);
  EXPECT_EQ(engine.memory_used(), used);
}

TEST_F(Requests, TemporariesHideStoredArraysAndAreNotStored) {
  const Response response =
      engine.run_request({.ops = {{"accumulate", {"a", floats({10, 10})}, {"b"}}},
                          .temporaries = {"b"},
                          .fetch = {"b"}});
  EXPECT_EQ(response.fetched.at(0).array, floats({11, 12}));
  EXPECT_EQ(response.version, 0U);
  EXPECT_EQ(engine.get("b"), floats({3, 6}));
}

TEST_F(Requests, OneOpsInputsMayBeStoredNewOrTemporary) {
  engine.put("t", floats({0}));
  const Op join{
      "concat", {"a", "b", "t", Operand("b").subscript({Range{1}}), floats({9})}, {"all"}};
  expect_error(ErrorCode::kNotFound, "there is no array 't'",
               [&] { engine.run_request({.ops = {join}, .temporaries = {"t"}}); });
  engine.run_request(
      {.ops = {{"negative", {"a"}, {"a"}}, {"add", {"b", 1}, {"t"}}, join}, .temporaries = {"t"}});
  EXPECT_EQ(engine.get("all"), floats({-1, -2, 3, 6, 4, 7, 6, 9}));
}

TEST_F(Requests, APreconditionGuardsAWrite) {
  const Request request{.ops = {{"accumulate", {"b"}, {"a"}}},
                        .preconditions = {{"a", engine.stat("a").version}, {"absent", 0}}};
  engine.run_request(request);
  expect_error(ErrorCode::kAborted, "'a' had to be at version",
               [&] { engine.run_request(request); });
  EXPECT_EQ(engine.get("a"), floats({4, 8}));
}

TEST_F(Requests, VersionsAreNotReusedAfterADeleteOrARestart) {
  const Version first = engine.stat("a").version;
  engine.run_op({"delete", {"a"}});
  const Version second = engine.put("a", floats({1}));
  EXPECT_GT(second, first);
  EXPECT_GT(TestEngine().put("a", floats({1})), second);
}

TEST_F(Requests, AMoveKeepsValueAndVersion) {
  const Version version = engine.stat("a").version;
  for (const char* device : {"sim:1", "cpu", "sim:0", "sim:0"}) {
    engine.run_op({.name = "move", .inputs = {"a"}, .device = device});
    EXPECT_EQ(engine.stat("a").device, device);
    EXPECT_EQ(engine.stat("a").version, version);
    EXPECT_EQ(engine.get("a"), floats({1, 2}));
  }
}

TEST_F(Requests, RenamesCanSwapTwoArrays) {
  engine.run_request(
      {.ops = {{"rename", {"a"}, {"t"}}, {"rename", {"b"}, {"a"}}, {"rename", {"t"}, {"b"}}}});
  EXPECT_EQ(engine.names(), (Names{"a", "b"}));
  EXPECT_EQ(engine.get("a"), floats({3, 6}));
}

TEST_F(Requests, AGroupOutputReplacesTheGroup) {
  engine.put("g/w", floats({2}));
  engine.put("h/w", floats({4}));
  engine.put("out/stale", floats({0}));
  engine.run_op({"average", {"g/", "h/"}, {"out/"}});
  EXPECT_EQ(engine.names(), (Names{"a", "b", "g/w", "h/w", "out/w"}));
  EXPECT_EQ(engine.get("out/w"), floats({3}));

  engine.put("h/bias", floats({1}));
  expect_refused({"average", {"g/", "h/"}, {"out/"}}, "group 'g/' has no member 'bias'");
  expect_refused({"average", {"g/"}, {"g/inner/"}}, "lies inside");
}

TEST_F(Requests, MistakesAreNamed) {
  engine.put("long", floats({1, 2, 3}));
  engine.put("bytes", Array::of<std::int8_t>({1, 2}));
  const auto weighted = [](Attribute weights) {
    return Op{"average", {"a", "b"}, {"c"}, {{"weights", std::move(weights)}}};
  };
  expect_refused({"avrage", {"a"}, {"c"}}, "op 'avrage': there is no such op");
  expect_refused({"average", {}, {"c"}}, "at least 1 input, but got 0");
  expect_refused({"average", {"a"}}, "needs an output, or propagate");
  expect_refused({"average", {"a", "long"}, {"c"}}, "'a' is float32[2] and 'long' is float32[3]");
  expect_refused({"average", {"a"}, {"c"}, {{"wieghts", 1.0}}}, "no attribute 'wieghts'");
  expect_refused({"average", {"a"}, {"c"}, {}, "sim:7"}, "this server has cpu, sim:0, sim:1");
  expect_refused({"average", {"a"}, {floats({1})}}, "must be a name");
  expect_refused(weighted("heavy"), "takes reals, but got text");
  expect_refused(weighted(Reals{1}), "one weight for each of its 2 inputs");
  expect_refused(weighted(Reals{1, -1}), "weight 1 is -1");
  expect_refused(weighted(Reals{0, 0}), "all zero");
  expect_refused(weighted(Reals{std::numeric_limits<double>::quiet_NaN(), 1}), "must be finite");
  expect_refused({"accumulate", {"a"}, {"bytes"}}, "int8, which cannot hold float32");
  expect_refused({"accumulate", {"a"}, {"long"}}, "has shape [3]");
  expect_refused({"move", {"a"}}, "needs a device");
  EXPECT_EQ(engine.names(), (Names{"a", "b", "bytes", "long"}));
}

TEST_F(Requests, AnOpInPlaceNeedsNoSecondCopy) {
  engine.put("big", floats(std::vector<float>(250'000, 1)), "sim:1");
  engine.run_op({"accumulate", {"big"}, {"big"}});
  EXPECT_EQ(engine.stat("big").device, "sim:1");
  EXPECT_EQ(engine.get("big"), floats(std::vector<float>(250'000, 2)));
}

TEST_F(Requests, AFaultAtAnyPointOfWorkAcrossGpusChangesNothing) {
  const Array one = floats(std::vector<float>(3000, 1));
  const Array three = floats(std::vector<float>(3000, 3));
  for (const auto inject : {&Simulator::fail_command_after, &Simulator::fail_allocation_after}) {
    engine.put("x", one, "sim:0");
    engine.put("y", three, "sim:1");
    engine.put("z", floats(std::vector<float>(3000, 2)), "cpu");
    const std::size_t used = engine.memory_used();
    for (std::size_t point = 0;; ++point) {
      (simulator.*inject)(point);
      try {
        engine.run_op({"average", {"x", "y", "z"}, {}, {{"propagate", true}}});
        EXPECT_TRUE(simulator.cancel_faults() && point > 0);
        break;
      } catch (const Error& error) {
        EXPECT_EQ(error.code(), ErrorCode::kUnavailable);
      }
      EXPECT_EQ(engine.get("x"), one);
      EXPECT_EQ(engine.get("y"), three);
      EXPECT_EQ(engine.memory_used(), used);
    }
    EXPECT_EQ(engine.get("x"), engine.get("z"));
  }
}

TEST_F(Requests, AnArrayThatAFailingGpuWasRewritingIsNeverServed) {
  simulator.fail_command_after(0);
  expect_error(ErrorCode::kUnavailable, "injected",
               [&] { engine.run_op({"accumulate", {"b"}, {"a"}}); });
  expect_error(ErrorCode::kDataLoss, "rewriting 'a'", [&] { engine.get("a"); });
  expect_error(ErrorCode::kDataLoss, "rewriting 'a'",
               [&] { engine.run_op({"concat", {"b", "a"}, {"c"}}); });
  engine.put("a", floats({5}));
  EXPECT_EQ(engine.get("a"), floats({5}));
}

TEST_F(Requests, ACancelledOneChangesNothing) {
  std::stop_source source;  // NOLINT(misc-const-correctness): a stop changes it.
  auto task = engine.execute({.ops = {{"accumulate", {"b"}, {"a"}}}}, source.get_token());
  source.request_stop();
  expect_error(ErrorCode::kCancelled, "cancelled", [&] { engine.run(std::move(task)); });
  EXPECT_EQ(engine.get("a"), floats({1, 2}));
}

}  // namespace
}  // namespace tensorhold::testing
