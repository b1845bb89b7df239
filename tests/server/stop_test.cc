#include <gtest/gtest.h>

#include <chrono>
#include <future>

#include "server/server.h"
#include "tensorhold/client.h"
#include "tests/support/temporary_folder.h"
#include "tests/support/test_engine.h"

namespace tensorhold::testing {
namespace {

using namespace std::chrono_literals;

TEST(Stopping, WaitsForAnOpThatOutlastsItsConnectionAndSavesIt) {
  const TemporaryFolder folder;
  const ServerOptions options{
      .listen = {"127.0.0.1:0"}, .grace_period = 0s, .data_dir = folder.path()};
  const Simulator simulator{{}};
  {
    TestEngine engine{simulator};
    Server server(engine, options);
    const Client hold{server.address(), {.retry_for = {}}};
    hold.put("x", floats({1}));
    simulator.pause_next_command();
    auto running = std::async(std::launch::async, [&] { hold.run("negative", {"x"}, {"x"}); });
    simulator.wait_until_paused();

    auto stopping = std::async(std::launch::async, [&] { server.stop(); });
    EXPECT_THROW(running.get(), Error);
    EXPECT_EQ(stopping.wait_for(200ms), std::future_status::timeout);
    simulator.resume();
    stopping.get();
  }
  TestEngine engine{simulator};
  const Server server(engine, options);
  EXPECT_EQ(engine.get("x"), floats({-1}));
}

}  // namespace
}  // namespace tensorhold::testing
