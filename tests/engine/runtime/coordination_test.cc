// What tests/end_to_end cannot arrange: exact interleavings, and a ledger that forgets.
#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <future>
#include <memory>
#include <optional>
#include <thread>

#include "engine/cpu/host.h"
#include "tests/support/test_engine.h"

namespace tensorhold::testing {
namespace {

using namespace std::chrono_literals;

/// A callback for the engine, and its result.
template <class T>
struct Later {
  auto callback() {
    return [promise = promise](std::future<T> result) { promise->set_value(std::move(result)); };
  }
  T get() { return outcome.get().get(); }
  bool is_pending() const { return outcome.wait_for(50ms) == std::future_status::timeout; }

  std::shared_ptr<std::promise<std::future<T>>> promise =
      std::make_shared<std::promise<std::future<T>>>();
  std::future<std::future<T>> outcome = promise->get_future();
};

Request add_one(RequestId id) {
  return {.ops = {{"accumulate", {floats({1})}, {"count"}}}, .request_id = std::move(id)};
}

TEST(Waits, SeeAStateThatTheNextWriteUndoes) {
  TestEngine engine;
  Later<Arrival> arrival;
  engine.wait({"a/b/"}, {}, arrival.callback());
  const Version version = engine.put("a/b/c/d", floats({1}));
  engine.run(engine.remove({{"a/"}}));
  EXPECT_EQ(arrival.get().version, version);
}

TEST(Waits, HoldNoThreadAndEndOnAStop) {
  TestEngine engine;
  std::vector<Later<Arrival>> kept(2000);
  std::vector<Later<Arrival>> stopped(2000);
  const std::stop_source stop;
  for (auto& arrival : kept) engine.wait({"x"}, {}, arrival.callback());
  for (auto& arrival : stopped) engine.wait({"x"}, stop.get_token(), arrival.callback());
  std::stop_source(stop).request_stop();
  engine.wait({"x"}, stop.get_token(), stopped.emplace_back().callback());
  for (auto& arrival : stopped)
    expect_error(ErrorCode::kCancelled, "cancelled", [&] { arrival.get(); });

  const Version version = engine.put("x", floats({1}));
  for (auto& arrival : kept) EXPECT_EQ(arrival.get().version, version);
}

TEST(RequestIds, CountOnceWhenTheRetryArrivesDuringTheFirstAttempt) {
  const Simulator simulator({});
  TestEngine engine(simulator);
  engine.put("count", floats({0}), "sim:0");
  simulator.pause_next_command();
  Later<Response> first;
  Later<Response> retry;
  engine.submit(engine.execute(add_one({"id"})), first.callback());
  simulator.wait_until_paused();
  engine.submit(engine.execute(add_one({"id", 1})), retry.callback());
  simulator.resume();
  EXPECT_EQ(first.get().version, retry.get().version);
  EXPECT_EQ(engine.get("count"), floats({1}));
}

TEST(RequestIds, ThatAreForgottenAreNotRunAgain) {
  for (const LedgerOptions options :
       {LedgerOptions{.window = 1ms}, LedgerOptions{.limit_bytes = 1}}) {
    TestEngine engine(cpu::open_host(), {}, {}, options);
    engine.run_request(add_one({"old"}));
    std::this_thread::sleep_for(20ms);
    expect_error(ErrorCode::kUnknown, "may or may not",
                 [&] { engine.run_request(add_one({"old", 60})); });
    EXPECT_EQ(engine.get("count"), floats({1}));
    engine.run_request(add_one({"young", 0.001}));
    EXPECT_EQ(engine.get("count"), floats({2}));
  }
}

TEST(RequestIds, ThatAreForgottenAreNotRunAgainByARetryThatIsSlowToArrive) {
  Ledger ledger({.limit_bytes = 1});
  const NameSet names({"count"});
  ledger.record({{"id"}, names, 0}, 1, 0);
  const Clock::time_point received = Clock::now() + 600s;
  for (const double delay : {0.01, 20.0, 120.0}) {
    expect_error(ErrorCode::kUnknown, "may or may not",
                 [&] { ledger.recall({{"id", 600 - delay}, names, 0}, received); });
  }
  EXPECT_FALSE(ledger.recall({{"later", 400}, names, 0}, received).has_value());
}

TEST(Sessions, TakeAWriteThatWasUnderWayWithThem) {
  const Simulator simulator({});
  TestEngine engine(simulator);
  engine.put("x", floats({1}), "sim:0");
  Session session = engine.open_session();
  const Request request{.ops = {{"abs", {"x"}, {"scratch"}}}, .lifetime = {.session = *session}};
  simulator.pause_next_command();
  Later<Response> written;
  engine.submit(engine.execute(request), written.callback());
  simulator.wait_until_paused();
  session.reset();
  simulator.resume();
  EXPECT_NE(written.get().version, 0U);
  EXPECT_TRUE(eventually([&] { return engine.names().size() == 1; }));
  EXPECT_EQ(engine.names(), std::vector<std::string>{"x"});
  expect_error(ErrorCode::kFailedPrecondition, "has ended", [&] { engine.run_request(request); });
}

TEST(PassingUploads, TakeTurnsInOrderAndMayLeaveTheQueue) {
  TestEngine engine(cpu::open_host({.memory_limit = 30 * kMiB}), {}, {.pause_limit = 1h});
  struct Entrant {
    std::optional<Upload> upload;
    std::stop_source stop;
    Later<void> admitted;
  };
  std::vector<Entrant> entrants(5);
  for (Entrant& entrant : entrants) {
    Upload& upload = entrant.upload.emplace(
        engine.declare_upload({{"t", {Dtype::kFloat32, {kMiB}}}}, {.temporaries = {"t"}}));
    engine.admit(upload, entrant.stop.get_token(), entrant.admitted.callback());
  }
  entrants[0].admitted.get();
  entrants[1].admitted.get();
  EXPECT_TRUE(entrants[2].admitted.is_pending());
  EXPECT_EQ(engine.memory_used(), 8 * kMiB);

  entrants[2].stop.request_stop();
  expect_error(ErrorCode::kCancelled, "cancelled", [&] { entrants[2].admitted.get(); });
  entrants[0].upload.reset();
  entrants[3].admitted.get();
  EXPECT_TRUE(entrants[4].admitted.is_pending());
  entrants[1].upload.reset();
  entrants[4].admitted.get();
}

TEST(PassingUploads, PassOneThatHasPausedAndEvictOneThatIsInTheWay) {
  TestEngine engine(cpu::open_host({.memory_limit = 20 * kMiB}), {},
                    {.pause_limit = 10ms, .stall_limit = 500ms});
  const auto declare = [&](std::int64_t count) {
    return std::make_unique<Upload>(
        engine.declare_upload({{"t", {Dtype::kFloat32, {count}}}}, {.temporaries = {"t"}}));
  };
  std::array uploads = {declare(kMiB), declare(kMiB), declare(4 * kMiB)};
  std::array<Later<void>, 3> admitted;
  for (std::size_t i = 0; i < 2; ++i) {
    engine.admit(*uploads.at(i), {}, admitted.at(i).callback());
    admitted.at(i).get();
  }
  const std::stop_token first = uploads[0]->cargo()->eviction();
  EXPECT_FALSE(first.stop_requested());

  engine.admit(*uploads[2], {}, admitted[2].callback());
  EXPECT_TRUE(eventually([&] { return first.stop_requested(); }));
  uploads[0].reset();
  uploads[1].reset();
  admitted[2].get();
}

TEST(Contributions, AreAddedInPlaceOnAGpu) {
  constexpr std::size_t kCount = 100'000;
  // Room for the model and its sum, but not for a second sum.
  const Simulator simulator({.memory_limit = kCount * 14});
  TestEngine engine(simulator);
  engine.put("model/w", floats(std::vector<float>(kCount, 2)), "sim:0");
  for (int i = 0; i < 3; ++i)
    EXPECT_EQ(engine.run_op({"contribute", {"model/"}, {"s/"}}).route, Route::kLocal);
  EXPECT_EQ(engine.get("s/sum/w"), Array::of(std::vector<double>(kCount, 6)));
}

}  // namespace
}  // namespace tensorhold::testing
