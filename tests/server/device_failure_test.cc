#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>
#include <gtest/gtest.h>

#include <future>

#include "server/server.h"
#include "tensorhold/client.h"
#include "tests/support/temporary_folder.h"
#include "tests/support/test_engine.h"

namespace tensorhold::testing {
namespace {

/// The status in a reply of gRPC's health service, which is its last byte.
int check_health(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  grpc::GenericStub stub(
      grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
  grpc::ClientContext context;
  grpc::CompletionQueue queue;
  const grpc::Slice nothing;
  const auto call =
      stub.PrepareUnaryCall(&context, "/grpc.health.v1.Health/Check", {&nothing, 1}, &queue);
  grpc::ByteBuffer reply;
  grpc::Status status;
  call->StartCall();
  call->Finish(&reply, &status, &reply);
  void* tag = nullptr;
  bool ok = false;
  grpc::Slice bytes;
  const bool has_reply =
      queue.Next(&tag, &ok) && status.ok() && reply.DumpToSingleSlice(&bytes).ok();
  return has_reply && bytes.size() > 0 ? *(bytes.end() - 1) : -1;
}

constexpr int kServing = 1;
constexpr int kNotServing = 2;

class DeviceFailure : public ::testing::Test {
 protected:
  DeviceFailure() {
    hold.put("on_gpu", floats({1}));
    hold.snapshot();
    hold.put("on_host", floats({2}), {.device = "cpu"});
  }

  TemporaryFolder folder;
  Simulator simulator{{}};
  TestEngine engine{simulator};
  std::unique_ptr<Server> server = std::make_unique<Server>(
      engine, ServerOptions{.listen = {"127.0.0.1:0"}, .data_dir = folder.path()});
  Client hold{server->address(), {.retry_for = {}}};
};

TEST_F(DeviceFailure, EndsTheCallsThatWaitAndSavesTheRest) {
  const auto expect_failure = [](std::function<void()> call) {
    return std::async(std::launch::async, expect_error, ErrorCode::kUnavailable,
                      "device sim:0 has failed", std::move(call));
  };
  // One request hangs on the GPU, one queues behind it, and one waits for an array.
  simulator.pause_next_command();
  auto hanging = std::async(std::launch::async, [&] {
    expect_error(ErrorCode::kUnavailable, "", [&] { hold.run("negative", {"on_gpu"}, {"y"}); });
  });
  simulator.wait_until_paused();
  auto queued = expect_failure([&] { hold.get("y"); });
  auto waiting = expect_failure([&] { hold.wait({"never"}); });
  EXPECT_EQ(check_health(server->address()), kServing);

  simulator.break_gpu(0);
  engine.machine().examine_devices();
  queued.get();
  waiting.get();
  expect_failure([&] { hold.get("y"); }).get();
  expect_failure([&] { hold.put("on_host", floats({3}), {.device = "cpu"}); }).get();
  EXPECT_EQ(check_health(server->address()), kNotServing);

  simulator.resume();
  hanging.get();
  expect_error(ErrorCode::kUnavailable, "device sim:0 has failed", [&] { server->stop(); });
  server.reset();

  TestEngine restarted;
  const Server again(restarted, {.listen = {"127.0.0.1:0"}, .data_dir = folder.path()});
  EXPECT_EQ(restarted.names(), (std::vector<std::string>{"on_gpu", "on_host"}));
  EXPECT_EQ(restarted.get("on_host"), floats({2}));
}

TEST_F(DeviceFailure, IsFoundByTheFirstCallThatMeetsIt) {
  simulator.break_gpu(0);
  expect_error(ErrorCode::kUnavailable, "", [&] { hold.get("on_gpu"); });
  EXPECT_EQ(check_health(server->address()), kNotServing);
}

TEST_F(DeviceFailure, IsNotAssumedAfterOneFailedCommand) {
  simulator.fail_command_after(0);
  expect_error(ErrorCode::kUnavailable, "injected", [&] { hold.run("abs", {"on_gpu"}, {"y"}); });
  EXPECT_EQ(hold.get("on_gpu"), floats({1}));
  EXPECT_EQ(check_health(server->address()), kServing);
}

}  // namespace
}  // namespace tensorhold::testing
