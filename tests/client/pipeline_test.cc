#include <gtest/gtest.h>

#include <future>
#include <memory>
#include <thread>

#include "server/server.h"
#include "tensorhold/client.h"
#include "tests/support/test_engine.h"

namespace tensorhold::testing {
namespace {

class CppPipeline : public ::testing::Test {
 protected:
  Simulator simulator{{}};
  TestEngine engine{simulator};
  std::unique_ptr<Server> server =
      std::make_unique<Server>(engine, ServerOptions{.listen = {"127.0.0.1:0"}});
  Client hold{server->address()};
  const Request count{.ops = {{"accumulate", {floats({1})}, {"count"}}}, .fetch = {"count"}};
};

TEST_F(CppPipeline, RunsInOrderAndGoesOnAfterAFailure) {
  const Pipeline pipeline = hold.pipeline();
  std::vector<std::future<Response>> counts;
  std::vector<std::future<Response>> failures;
  for (int i = 0; i < 2000; ++i) {
    counts.push_back(pipeline.execute(count));
    if (i % 100 == 0) failures.push_back(pipeline.run("negative", {"missing"}, {"y"}));
  }
  float expected = 0;
  for (auto& future : counts) ASSERT_EQ(future.get().fetched.at(0).array, floats({++expected}));
  for (auto& future : failures)
    expect_error(ErrorCode::kNotFound, "'missing'", [&] { future.get(); });
  expect_refusal("invalid UTF-8", [&] { pipeline.run("negative", {"\xff"}, {"y"}).get(); });
}

TEST_F(CppPipeline, IsSharedByThreadsAndFinishesItsRequestsAsItGoes) {
  {
    const Pipeline pipeline = hold.pipeline();
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 250; ++i) pipeline.execute(count);
      });
    }
  }
  EXPECT_EQ(hold.get("count"), floats({1000}));
}

TEST_F(CppPipeline, AnswersARequestWhileTheNextIsStuck) {
  hold.put("on_host", floats({1}), {.device = "cpu"});
  hold.put("on_gpu", floats({1}));
  const Pipeline pipeline = hold.pipeline();
  simulator.pause_next_command();
  std::future<Response> quick = pipeline.run("negative", {"on_host"}, {"a"});
  std::future<Response> stuck = pipeline.run("negative", {"on_gpu"}, {"b"});
  simulator.wait_until_paused();
  EXPECT_EQ(quick.get().reports.at(0).route, Route::kHost);
  simulator.resume();
  EXPECT_EQ(stuck.get().reports.at(0).route, Route::kLocal);
}

TEST_F(CppPipeline, GivesUpAfterTheClientsTimeout) {
  hold.put("x", floats({1}));
  simulator.pause_next_command();
  const Client hasty(server->address(), {.timeout = std::chrono::seconds(1)});
  std::future<Response> stuck = hasty.pipeline().run("negative", {"x"}, {"y"});
  expect_error(ErrorCode::kDeadlineExceeded, "timed out", [&] { stuck.get(); });
  simulator.resume();
}

TEST_F(CppPipeline, CarriesRepliesLargerThanOneMessage) {
  const Array large = floats(std::vector<float>(500'000, 3));
  hold.put("x", large, {.device = "cpu"});
  const Pipeline pipeline = hold.pipeline();
  std::vector<std::future<Response>> replies(20);
  for (auto& reply : replies) reply = pipeline.execute({.fetch = {"x"}});
  for (auto& reply : replies) EXPECT_EQ(reply.get().fetched.at(0).array, large);
}

TEST_F(CppPipeline, StaysEndedOnceItsServerHasGone) {
  const Pipeline pipeline = hold.pipeline();
  pipeline.execute(count).get();
  server.reset();
  for (int i = 0; i < 2; ++i) {
    expect_error(ErrorCode::kUnavailable, "", [&] { pipeline.execute(count).get(); });
  }
  EXPECT_EQ(engine.get("count"), floats({1}));
}

}  // namespace
}  // namespace tensorhold::testing
