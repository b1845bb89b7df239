// Express connections where the timing of a device matters. The rest is tested end to end.
#include <gtest/gtest.h>

#include <chrono>
#include <future>

#include "proto/endpoints.h"
#include "proto/express.h"
#include "proto/wire.h"
#include "server/server.h"
#include "tensorhold/client.h"
#include "tests/support/test_engine.h"
#include "tests/support/values.h"

namespace tensorhold::testing {
namespace {

using namespace std::chrono_literals;

class Express : public ::testing::Test {
 protected:
  Express() { hold.put("x", floats({1})); }

  /// Returns the connection, without having read from it.
  Descriptor start_adding(int number) const {
    v1::ExecuteRequest message;
    wire::encode(Request{.ops = {{"add", {"x", number}, {"x"}}}}, message);
    v1::ExpressRequest request;
    request.set_execute(message.SerializeAsString());
    const std::string bytes = std::string(wire::kExpressGreeting) + wire::frame(request);

    wire::Endpoint endpoint = wire::resolve(server.address()).at(0);
    Descriptor made(socket(endpoint.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
    EXPECT_EQ(connect(made.number(), endpoint.get(), endpoint.size), 0);
    EXPECT_EQ(send(made.number(), bytes.data(), bytes.size(), 0), std::ssize(bytes));
    return made;
  }

  bool comes_to_have_calls(std::size_t count) const {
    return eventually([&] { return hold.stats().calls_in_progress == count; });
  }

  const Simulator simulator{{}};
  TestEngine engine{simulator};
  Server server{engine, {.listen = {"127.0.0.1:0"}, .grace_period = 0s}};
  const Client hold{server.address(), {.shared_memory = false}};
};

TEST_F(Express, HangingUpCancelsAnOpThatWaitsForItsNames) {
  simulator.pause_next_command();
  const Descriptor running = start_adding(10);
  simulator.wait_until_paused();
  Descriptor waiting = start_adding(100);
  EXPECT_TRUE(comes_to_have_calls(2));
  waiting = Descriptor();
  EXPECT_TRUE(comes_to_have_calls(1));
  simulator.resume();
  EXPECT_EQ(hold.get("x"), floats({11}));
}

TEST_F(Express, AStopWaitsForAnOpThatOutlastsItsConnection) {
  simulator.pause_next_command();
  const Descriptor running = start_adding(10);
  simulator.wait_until_paused();
  auto stopping = std::async(std::launch::async, [&] { server.stop(); });
  EXPECT_EQ(stopping.wait_for(200ms), std::future_status::timeout);
  simulator.resume();
  stopping.get();
  EXPECT_EQ(engine.get("x"), floats({11}));
}

TEST_F(Express, AStripeThatWaitsForItsDeviceTimesOutAndHoldsUpNoOp) {
  const Client hasty{server.address(), {.timeout = 1s, .connections = 1, .shared_memory = false}};
  simulator.pause_next_command();
  auto putting = std::async(std::launch::async,
                            [&] { hasty.put("large", Array::of(std::vector<float>(8 * kMiB))); });
  simulator.wait_until_paused();
  const Descriptor running = start_adding(10);
  EXPECT_TRUE(eventually([&] { return hold.get("x") == floats({11}); }));
  expect_error(ErrorCode::kDeadlineExceeded, "did not answer in time", [&] { putting.get(); });
  simulator.resume();
  EXPECT_TRUE(comes_to_have_calls(0));
  EXPECT_EQ(hold.list().size(), 1U);
}

}  // namespace
}  // namespace tensorhold::testing
