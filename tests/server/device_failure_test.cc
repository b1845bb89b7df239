#include <gtest/gtest.h>

#include <future>

#include "server/health.h"
#include "server/server.h"
#include "tensorhold/client.h"
#include "tests/support/temporary_folder.h"
#include "tests/support/test_engine.h"

namespace tensorhold::testing {
namespace {

class DeviceFailure : public ::testing::Test {
 protected:
  DeviceFailure() {
    hold.put("on_gpu", floats({1}));
    hold.snapshot();
    hold.put("on_host", floats({2}), {.device = "cpu"});
  }

  void expect_not_serving() const {
    for (const std::string& address : {server->address(), server->health_address()}) {
      expect_error(ErrorCode::kUnavailable, "NOT_SERVING", [&] { check_health(address); });
    }
  }

  TemporaryFolder folder;
  Simulator simulator{{}};
  TestEngine engine{simulator};
  std::unique_ptr<Server> server =
      std::make_unique<Server>(engine, ServerOptions{.listen = {"127.0.0.1:0"},
                                                     .health_listen = "127.0.0.1:0",
                                                     .data_dir = folder.path()});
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
  EXPECT_NO_THROW(check_health(server->address()));

  simulator.break_gpu(0);
  engine.machine().examine_devices();
  queued.get();
  waiting.get();
  expect_failure([&] { hold.get("y"); }).get();
  expect_failure([&] { hold.put("on_host", floats({3}), {.device = "cpu"}); }).get();
  expect_not_serving();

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
  expect_not_serving();
}

TEST_F(DeviceFailure, IsNotAssumedAfterOneFailedCommand) {
  simulator.fail_command_after(0);
  expect_error(ErrorCode::kUnavailable, "injected", [&] { hold.run("abs", {"on_gpu"}, {"y"}); });
  EXPECT_EQ(hold.get("on_gpu"), floats({1}));
  EXPECT_NO_THROW(check_health(server->address()));
}

}  // namespace
}  // namespace tensorhold::testing
