// Random requests on GPUs that are too small and that fail, checked against a model.
#include <gtest/gtest.h>

#include <cstdlib>
#include <random>
#include <thread>

#include "engine/cpu/host.h"
#include "tests/support/history.h"
#include "tests/support/random_client.h"

namespace tensorhold::testing {
namespace {

enum class Fault : std::uint8_t { kAllocation, kCommand, kCancellation };
constexpr std::array kFaults = {Fault::kAllocation, Fault::kCommand, Fault::kCancellation};

/// Three GPUs, of which two are linked. Each holds two of the clients' groups, or little more.
class Scene {
 public:
  Scene(unsigned seed, std::size_t host_bytes)
      : simulator({.gpu_count = 3,
                   .memory_limit = 20 * kKiB,
                   .seed = seed,
                   .wire = [](int a, int b) { return a + b == 1 ? Wire::kSound : Wire::kNone; }}),
        engine(cpu::open_host({.memory_limit = host_bytes, .threads = 1}), simulator.open_gpus(),
               TestEngine::fine_grained()) {}

  /// Returns the token for the next request.
  std::stop_token inject(Fault fault, std::size_t point) const {
    const std::stop_source source;
    switch (fault) {
      case Fault::kAllocation: simulator.fail_allocation_after(point); break;
      case Fault::kCommand: simulator.fail_command_after(point); break;
      case Fault::kCancellation: simulator.stop_after(point, source); break;
    }
    return source.get_token();
  }

  /// Only a failed command may have damaged an array.
  void conclude(bool may_be_damaged) {
    simulator.cancel_faults();
    RandomClient(engine, history, 0).audit(may_be_damaged);
    history.verify();
    engine.run(engine.remove({engine.names()}));
    EXPECT_EQ(engine.memory_used(), 0U);
  }

  Simulator simulator;
  TestEngine engine;
  History history;
};

/// TENSORHOLD_TEST_MODEL_SEEDS asks for more.
unsigned seed_count() {
  const char* text = std::getenv("TENSORHOLD_TEST_MODEL_SEEDS");  // NOLINT(concurrency-mt-unsafe)
  return text != nullptr ? static_cast<unsigned>(std::stoul(text)) : 12;
}

TEST(Model, ConcurrentRequestsHaveTheResultsOfSomeOrderOfThoseThatSucceeded) {
  constexpr unsigned kClients = 4;
  for (unsigned seed = 1; seed <= seed_count() && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    // Of every two runs, one has a host that fills up, too.
    Scene scene(seed, seed % 2 == 0 ? 256 * kKiB : kGiB);
    const bool commands_fail = seed % 4 < 2;
    RandomClient(scene.engine, scene.history, seed).fill();
    const auto work = [&](unsigned client_seed) {
      RandomClient client(scene.engine, scene.history, client_seed);
      std::minstd_rand random(client_seed);
      for (int step = 0; step < 100; ++step) {
        const Fault fault = kFaults.at(random() % kFaults.size());
        const bool injects = random() % 3 == 0 && (commands_fail || fault != Fault::kCommand);
        client.act(random() % RandomClient::action_count(),
                   injects ? scene.inject(fault, random() % 12) : std::stop_token());
      }
    };
    std::vector<std::jthread> clients(kClients);
    for (unsigned i = 0; i < kClients; ++i) clients[i] = std::jthread(work, (seed * kClients) + i);
    clients.clear();
    EXPECT_GT(scene.history.write_count(), 40U);
    scene.conclude(commands_fail);
  }
}

TEST(Model, EveryActionSurvivesEveryFaultAtEveryPoint) {
  for (std::size_t action = 0; action < RandomClient::action_count(); ++action) {
    for (const Fault fault : kFaults) {
      bool has_struck = true;
      for (std::size_t point = 0; has_struck && !HasFailure(); ++point) {
        SCOPED_TRACE(fmt::format("action {}, fault {}, point {}", action, int(fault), point));
        Scene scene(1, kGiB);
        RandomClient client(scene.engine, scene.history, action + 1);
        client.fill();
        client.act(action, scene.inject(fault, point));
        has_struck = !scene.simulator.cancel_faults();
        scene.conclude(fault == Fault::kCommand);
      }
    }
  }
}

}  // namespace
}  // namespace tensorhold::testing
