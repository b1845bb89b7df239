#include <gtest/gtest.h>

#include <chrono>
#include <memory>
#include <thread>

#include "server/server.h"
#include "tensorhold/client.h"
#include "tensorhold/v1/tensorhold.grpc.pb.h"
#include "tests/support/stand_in.h"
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
  std::vector<Pipeline::Future> counts;
  std::vector<Pipeline::Future> failures;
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
  Pipeline::Future quick = pipeline.run("negative", {"on_host"}, {"a"});
  Pipeline::Future stuck = pipeline.run("negative", {"on_gpu"}, {"b"});
  simulator.wait_until_paused();
  EXPECT_EQ(quick.get().reports.at(0).route, Route::kHost);
  simulator.resume();
  EXPECT_EQ(stuck.get().reports.at(0).route, Route::kLocal);
}

TEST_F(CppPipeline, AFutureWaitsOnlyAsLongAsItIsTold) {
  using namespace std::chrono_literals;
  hold.put("x", floats({1}));
  const Pipeline pipeline = hold.pipeline();
  pipeline.execute(count).get();
  simulator.pause_next_command();
  Pipeline::Future reply = pipeline.run("negative", {"x"}, {"y"});
  for (const auto time : {-1'000'000h + 0ms, 0ms, 20ms}) EXPECT_FALSE(reply.wait_for(time));
  simulator.wait_until_paused();
  simulator.resume();
  while (!reply.wait_for(0s)) std::this_thread::yield();
  EXPECT_TRUE(reply.wait_for(std::chrono::nanoseconds::max()));
  EXPECT_EQ(reply.get().version, hold.stat("y").version);
}

TEST_F(CppPipeline, RunsRequestsThatNobodyWaitsFor) {
  const Pipeline pipeline = hold.pipeline();
  // The first opens the call, and the larger ones do not leave in one write.
  for (const std::size_t size : {1, 1, 3'000'000, 1, 3'000'000}) {
    const Array ones = floats(std::vector<float>(size, 1));
    pipeline.run("sum", {ones}, {"sum"}, {}, "cpu");
    hold.wait({"sum"});
    hold.remove({"sum"});
  }
}

TEST_F(CppPipeline, GivesEachWaitingThreadItsOwnReplies) {
  const Pipeline pipeline = hold.pipeline();
  std::vector<std::jthread> threads;
  for (const std::string name : {"a", "b", "c", "d"}) {
    threads.emplace_back([&pipeline, name] {
      const Request own{.ops = {{"accumulate", {floats({1})}, {name}}}, .fetch = {name}};
      for (int i = 1; i <= 250; ++i) {
        ASSERT_EQ(pipeline.execute(own).get().fetched.at(0).array, floats({static_cast<float>(i)}));
      }
    });
  }
}

TEST_F(CppPipeline, FinishesItsRequestsWhenItIsReplaced) {
  Pipeline pipeline = hold.pipeline();
  Pipeline::Future first = pipeline.execute(count);
  pipeline = hold.pipeline();
  EXPECT_TRUE(first.wait_for({}));
  EXPECT_EQ(first.get().fetched.at(0).array, floats({1}));
  EXPECT_EQ(pipeline.execute(count).get().fetched.at(0).array, floats({2}));
}

TEST_F(CppPipeline, GivesUpAfterTheClientsTimeout) {
  hold.put("x", floats({1}));
  simulator.pause_next_command();
  const Client hasty(server->address(), {.timeout = std::chrono::seconds(1)});
  Pipeline::Future stuck = hasty.pipeline().run("negative", {"x"}, {"y"});
  expect_error(ErrorCode::kDeadlineExceeded, "timed out", [&] { stuck.get(); });
  simulator.resume();
}

TEST_F(CppPipeline, CarriesRepliesLargerThanOneMessage) {
  const Array large = floats(std::vector<float>(500'000, 3));
  hold.put("x", large, {.device = "cpu"});
  const Pipeline pipeline = hold.pipeline();
  std::vector<Pipeline::Future> replies(20);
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

/// It answers a pipeline's first message with so many results, and then cancels the call.
class Canceller final : public v1::TensorholdService::Service {
 public:
  explicit Canceller(int results) : results_(results) {}

  grpc::Status GetServerInfo(grpc::ServerContext* /*context*/,
                             const v1::GetServerInfoRequest* /*request*/,
                             v1::GetServerInfoResponse* /*response*/) override {
    return grpc::Status::OK;
  }

  grpc::Status Pipeline(
      grpc::ServerContext* /*context*/,
      grpc::ServerReaderWriter<v1::PipelineResponse, v1::PipelineRequest>* stream) override {
    v1::PipelineRequest request;
    stream->Read(&request);
    v1::PipelineResponse response;
    for (int i = 0; i < results_; ++i) response.add_results()->mutable_response();
    stream->Write(response);
    return grpc::Status::CANCELLED;
  }

 private:
  int results_;
};

TEST(CppPipelineEnd, IsUnavailableIfGrpcCancelsItAsTheServerStops) {
  Canceller service(0);
  const StandIn server(service);
  const Pipeline pipeline = Client(server.address()).pipeline();
  for (int i = 0; i < 2; ++i)
    expect_error(ErrorCode::kUnavailable, "dropped", [&] { pipeline.execute({}).get(); });
}

TEST(CppPipelineEnd, SaysThatItsServerSentTooManyReplies) {
  Canceller service(2);
  const StandIn server(service);
  const Pipeline pipeline = Client(server.address()).pipeline();
  pipeline.execute({}).get();
  expect_error(ErrorCode::kInternal, "too many", [&] { pipeline.execute({}).get(); });
}

}  // namespace
}  // namespace tensorhold::testing
