// What happens when memory is full.
#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <thread>

#include "engine/cpu/host.h"
#include "tests/support/test_engine.h"

namespace tensorhold::testing {
namespace {

/// The GPU holds three such arrays, and the host seven beside its staging.
constexpr std::size_t kArrayBytes = 64 * kKiB;

Array block(float value, std::size_t size_bytes = kArrayBytes) {
  return floats(std::vector<float>(size_bytes / sizeof(float), value));
}

class Spilling : public ::testing::Test {
 protected:
  explicit Spilling(std::size_t host_bytes = 8 * kArrayBytes)
      : engine(cpu::open_host({.memory_limit = host_bytes}), simulator.open_gpus(),
               TestEngine::fine_grained()) {
    engine.put("a", block(1));
    engine.put("b", block(2));
    engine.put("c", block(3));
  }

  /// The arrays on the host, joined.
  std::string on_host() const {
    std::string names;
    for (const ArrayInfo& info : engine.list()) names += info.device == "cpu" ? info.name : "";
    return names;
  }

  Simulator simulator{{.memory_limit = (3 * kArrayBytes) + kKiB}};
  TestEngine engine;
};

class SpillingWithRoom : public Spilling {
 protected:
  SpillingWithRoom() : Spilling(kGiB) {}
};

TEST_F(Spilling, TheColdestArrayLeavesAndComesBackOnUse) {
  const Version version = engine.stat("b").version;
  engine.get("a");
  engine.put("d", block(4));
  EXPECT_EQ(on_host(), "b");
  EXPECT_EQ(engine.get("b"), block(2));
  EXPECT_EQ(on_host(), "b") << "a download has no use for the GPU";

  EXPECT_EQ(engine.run_op({"accumulate", {"b"}, {"d"}}).route, Route::kLocal);
  EXPECT_EQ(on_host(), "c");
  EXPECT_EQ(engine.stat("b").version, version);
  EXPECT_EQ(engine.get("d"), block(6));

  const Stats stats = engine.activity().read();
  EXPECT_EQ(stats.spilled_bytes, 2 * kArrayBytes);
  EXPECT_EQ(stats.recalled_bytes, kArrayBytes);
  EXPECT_EQ(stats.bytes_by_path.at("host_to_device"), 5 * kArrayBytes);
  EXPECT_EQ(stats.bytes_by_path.at("device_to_host"), 4 * kArrayBytes);
  EXPECT_EQ(stats.host_fallbacks, 0U);
}

TEST_F(Spilling, AnArrayThatWasPutOnTheHostStaysThere) {
  engine.run_op({.name = "move", .inputs = {"a"}, .device = "cpu"});
  engine.run_op({"accumulate", {"a"}, {"b"}});
  EXPECT_EQ(on_host(), "a");
}

TEST_F(Spilling, AWriteUnderAReaderKeepsAnArrayWhereItBelongs) {
  engine.put("d", block(4));
  engine.put("pinned", block(5), "cpu");
  {
    std::vector<Download> readers;
    for (const std::string& name : engine.names())
      readers.push_back(engine.run(engine.download({name})));
    engine.run_op({"accumulate", {"pinned"}, {"a"}});
    engine.run_op({"add", {"pinned", 1}, {"pinned"}});
    EXPECT_EQ(on_host(), "apinned");
  }
  engine.run_op({"accumulate", {"pinned"}, {"a"}});
  EXPECT_EQ(engine.stat("a").device, "sim:0");
  EXPECT_EQ(engine.stat("pinned").device, "cpu");
  EXPECT_EQ(engine.get("a"), block(12));
}

TEST_F(Spilling, ARequestWaitsForTheMemoryThatASnapshotHolds) {
  engine.put("large", block(1, 7 * kArrayBytes), "cpu");
  std::future<OpReport> added;
  {
    const Store::Capture capture = engine.capture();
    added = std::async(std::launch::async,
                       [&] { return engine.run_op({"add", {"large", 1}, {"large"}}); });
    EXPECT_EQ(added.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
  }
  added.get();
  EXPECT_EQ(engine.get("large"), block(2, 7 * kArrayBytes));
}

TEST_F(Spilling, OnlyAFewRequestsWaitForASnapshot) {
  std::atomic<int> refused = 0;
  std::vector<std::jthread> clients(20);
  const Store::Capture capture = engine.capture();
  for (std::jthread& client : clients) {
    client = std::jthread([&] {
      expect_error(ErrorCode::kResourceExhausted, "needed", [&] {
        engine.run_request({.ops = {{"arange", {}, {"t"}, {{"stop", 1'000'000}}}},
                            .temporaries = {"t"},
                            .fetch = {"t"}});
      });
      ++refused;
    });
  }
  EXPECT_TRUE(eventually([&] { return refused == 12; }));
}

TEST_F(Spilling, AnArrayThatIsBeingReadStays) {
  const Download download = engine.run(engine.download({"a"}));
  engine.get("b");
  engine.get("c");
  engine.put("d", block(4));
  EXPECT_EQ(on_host(), "b");
  EXPECT_EQ(Array(download.arrays().at(0).type, read_all(download)), block(1));
}

TEST_F(SpillingWithRoom, WorkThatNoGpuCouldHoldRunsOnTheHostAndSpillsNothing) {
  engine.put("d", block(4));
  const OpReport report = engine.run_op({"concat", {"a", "b", "c", "d"}, {"whole"}});
  EXPECT_EQ(report.route, Route::kHost);
  EXPECT_EQ(on_host(), "awhole");
  EXPECT_EQ(engine.activity().read().host_fallbacks, 1U);
  EXPECT_EQ(engine.get("whole").values<float>().back(), 4);
}

TEST_F(Spilling, WithNoRoomAnywhereTheAnswerHasTheBytesAndTheInputsAreIntact) {
  engine.put("large", block(9, 7 * kArrayBytes));
  const std::size_t used = engine.memory_used();
  expect_error(ErrorCode::kResourceExhausted,
               "cpu has 0 bytes free of its limit of 524288, and 65536 are needed", [&] {
                 engine.run_request(
                     {.ops = {{"accumulate", {"a"}, {"b"}}, {"average", {"a", "b"}, {"mean"}}}});
               });
  expect_error(ErrorCode::kResourceExhausted, "sim:0 has 1024 bytes free",
               [&] { engine.put("a", block(0), "sim:0"); });
  EXPECT_EQ(engine.get("a"), block(1));
  EXPECT_EQ(engine.get("b"), block(2));
  EXPECT_EQ(engine.memory_used(), used);
}

TEST_F(SpillingWithRoom, AWorkingSetOfThreeTimesTheGpuStaysOnIt) {
  const auto name = [](int i) { return std::string(1, static_cast<char>('a' + (i % 9))); };
  std::array<float, 9> expected{1, 2, 3};
  for (int i = 3; i < 9; ++i) engine.put(name(i), block(0));
  for (int i = 0; i < 27; ++i) {
    EXPECT_EQ(engine.run_op({"accumulate", {name(i)}, {name(i + 4)}}).devices.at(0), "sim:0") << i;
    expected.at((i + 4) % 9) += expected.at(i % 9);
  }
  for (int i = 0; i < 9; ++i) EXPECT_EQ(engine.get(name(i)), block(expected.at(i)));
}

}  // namespace
}  // namespace tensorhold::testing
