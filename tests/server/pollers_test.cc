#include "server/pollers.h"

#include <grpcpp/alarm.h>
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <deque>
#include <latch>
#include <memory>
#include <thread>
#include <utility>

#include "proto/grpc_setup.h"

namespace tensorhold::testing {
namespace {

using namespace std::chrono_literals;

class Polling : public ::testing::Test {
 protected:
  static constexpr int kThreads = 4;

  Polling() { wire::keep_grpc_running(); }

  void post(Pollers::Completion completion, std::chrono::milliseconds delay = {}) {
    alarms.emplace_back().Set(&queue, std::chrono::system_clock::now() + delay,
                              &completions.emplace_back(std::move(completion)));
  }

  grpc::CompletionQueue queue;
  std::deque<Pollers::Completion> completions;
  std::deque<grpc::Alarm> alarms;
  std::unique_ptr<Pollers> pollers = std::make_unique<Pollers>(queue, kThreads);
};

TEST_F(Polling, ASlowStepHoldsUpNoOther) {
  // By the later rounds, the helpers have left again.
  for (int round = 0; round < 3; ++round) {
    const auto meeting = std::make_shared<std::latch>(kThreads + 1);
    for (int i = 0; i < kThreads; ++i) {
      // Each ends only once all have begun, and the last begin after a helper's usual stay.
      post([meeting](bool /*ok*/) { meeting->arrive_and_wait(); }, i * 30ms);
    }
    meeting->arrive_and_wait();
    std::this_thread::sleep_for(50ms);
  }
  EXPECT_EQ(pollers->size(), kThreads);
}

TEST_F(Polling, RunsEachCompletionOnceBeforeItGoes) {
  std::atomic<int> runs = 0;
  for (int i = 0; i < 2000; ++i) {
    post([&](bool ok) { runs += ok ? 1 : 0; }, std::chrono::milliseconds(i % 50));
    if (i % 500 == 0) pollers->call_all();
  }
  pollers.reset();
  EXPECT_EQ(runs, 2000);
}

}  // namespace
}  // namespace tensorhold::testing
