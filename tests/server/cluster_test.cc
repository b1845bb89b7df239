#include "tensorhold/cluster.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <csignal>
#include <future>
#include <random>

#include "engine/cpu/host.h"
#include "server/server.h"
#include "tests/support/test_engine.h"
#include "tests/support/values.h"

namespace tensorhold::testing {
namespace {

using namespace std::chrono_literals;

/// A server on the host, and two with simulated GPUs. Their buckets are so small that most arrays
/// take several rounds.
class Collectives : public ::testing::Test {
 protected:
  static MachineOptions small_buckets() {
    MachineOptions options = TestEngine::fine_grained();
    options.bucket_bytes = 4 * kKiB;
    options.worker_threads = 4;
    return options;
  }

  void SetUp() override {
    std::ignore = std::signal(SIGPIPE, SIG_IGN);  // As the server's main does.
    for (TestEngine* engine : engines) {
      try {
        servers.push_back(std::make_unique<Server>(
            *engine, ServerOptions{.listen = {"127.0.0.1:0"}, .cluster_interface = "lo"}));
      } catch (const Error& error) {
        ASSERT_EQ(error.code(), ErrorCode::kUnimplemented) << error.what();
        GTEST_SKIP() << "needs a build with Gloo";
      }
    }
  }

  Cluster cluster_of(const std::vector<std::size_t>& members,
                     std::chrono::milliseconds timeout = 60s) {
    std::vector<std::string> addresses;
    addresses.reserve(members.size());
    for (const std::size_t member : members) addresses.push_back(servers[member]->address());
    return Cluster(addresses, {.timeout = timeout});
  }

  /// Gives a server an array on its next device, and the judge a copy as `name` and the number.
  void give(std::size_t server, const std::string& name, const ArrayType& type) {
    const Array array = random_array(type, random);
    const std::vector<std::string> devices = engines.at(server)->device_names();
    engines.at(server)->put(name, array, devices[random() % devices.size()]);
    judge.put(std::to_string(server) + name, array);
  }

  /// A group with each dtype in several sizes.
  void give_models(std::size_t server_count) {
    for (std::size_t server = 0; server < server_count; ++server) {
      for (const Dtype dtype : kAllDtypes) {
        for (const std::int64_t count : {0, 1, 33, 1500})
          give(server, fmt::format("m/{}.{}", to_string(dtype), count), {dtype, {count}});
      }
    }
  }

  Group judged(const Op& op) {
    judge.run_op(op);
    const std::string& group = *op.outputs.front().name();
    Group members;
    for (const ArrayInfo& info : judge.list(group))
      members.emplace(info.name.substr(group.size()), judge.get(info.name));
    judge.run(judge.remove({{group}}));
    return members;
  }

  static void expect_everywhere(const Cluster& cluster, const std::string& group,
                                const Group& expected) {
    for (const Client& server : cluster.servers()) {
      const Group found = server.get_group(group);
      ASSERT_EQ(found.size(), expected.size());
      for (const auto& [name, array] : expected) EXPECT_EQ(found.at(name), array) << name;
    }
  }

  std::mt19937_64 random{1};  // NOLINT(bugprone-random-generator-seed): the tests are repeatable.
  Simulator simulator{{.gpu_count = 2}};
  Simulator other_simulator{{.gpu_count = 2, .seed = 2}};
  TestEngine on_host{cpu::open_host(), {}, small_buckets()};
  TestEngine on_gpus{simulator, small_buckets()};
  TestEngine on_other_gpus{other_simulator, small_buckets()};
  std::array<TestEngine*, 3> engines = {&on_host, &on_gpus, &on_other_gpus};
  std::vector<std::unique_ptr<Server>> servers;
  /// Computes the same on one server.
  TestEngine judge;
};

TEST_F(Collectives, OfTwoServersHaveTheBitsOfALocalSum) {
  give_models(2);
  const Cluster cluster = cluster_of({0, 1});
  for (const std::string op : {"average", "accumulate"}) {
    for (const Reals& weights : {Reals{1, 1}, Reals{120, 0.3}, Reals{0, 1e6}}) {
      SCOPED_TRACE(fmt::format("{} by {}", op, weights.back()));
      cluster.run(op, "m/", "out/", {{"weights", weights}});
      expect_everywhere(cluster, "out/",
                        judged({op, {"0m/", "1m/"}, {"out/"}, {{"weights", weights}}}));
    }
  }
}

TEST_F(Collectives, GiveThreeServersTheSameBitsAndExactIntegers) {
  give_models(3);
  const Cluster cluster = cluster_of({0, 1, 2});
  const Reals weights = {120, 80, 200};
  EXPECT_EQ(cluster.average("m/", {}, weights).library, "gloo");
  const Group first = cluster.servers().front().get_group("m/");
  expect_everywhere(cluster, "m/", first);
  for (const auto& [name, local] :
       judged({"average", {"0m/", "1m/", "2m/"}, {"out/"}, {{"weights", weights}}})) {
    if (is_float(local.type().dtype())) continue;
    EXPECT_EQ(first.at(name), local) << name;
  }
}

TEST_F(Collectives, BroadcastAGroupInPlaceOfAnother) {
  give_models(2);
  on_other_gpus.put("m/stale", floats({1}));
  const Cluster cluster = cluster_of({0, 1, 2});
  const Version before = on_gpus.stat_group("m/").version;
  EXPECT_EQ(cluster.broadcast("m/", {}, 1).versions.at(1), before);
  expect_everywhere(cluster, "m/", judged({"copy", {"1m/"}, {"out/"}}));
}

TEST_F(Collectives, ConcatUnevenShardsAlongAnyAxis) {
  const Cluster cluster = cluster_of({0, 1, 2});
  for (const std::int64_t axis : {0, 1, -1}) {
    for (std::size_t server = 0; server < 3; ++server) {
      for (const Dtype dtype : {Dtype::kInt8, Dtype::kFloat64}) {
        Shape shape = {5, 7, 3};
        shape[(axis + 3) % 3] = std::array{40, 0, 3}.at((server + size_of(dtype)) % 3);
        give(server, fmt::format("s/{}", to_string(dtype)), {dtype, shape});
      }
      give(server, "s/empty", {Dtype::kBool, {0, 0, 0}});
    }
    cluster.concat("s/", "whole/", axis);
    expect_everywhere(cluster, "whole/",
                      judged({"concat", {"0s/", "1s/", "2s/"}, {"out/"}, {{"axis", axis}}}));
  }
}

TEST_F(Collectives, FailAsOneAtEveryFaultOfADevice) {
  const Cluster cluster = cluster_of({0, 1, 2});
  for (const auto inject : {&Simulator::fail_allocation_after, &Simulator::fail_command_after}) {
    for (std::size_t passes = 0;; ++passes) {
      const Array old = floats(std::vector(600, 2.0F));
      for (TestEngine* engine : engines) engine->put("x", old);
      const std::size_t used = on_gpus.memory_used();
      for (int period = 0; period < 2; ++period) on_gpus.machine().release_idle_memory();
      (simulator.*inject)(passes);
      try {
        cluster.accumulate("x");
        simulator.cancel_faults();
        for (TestEngine* engine : engines)
          EXPECT_EQ(engine->get("x"), floats(std::vector(600, 6.0F)));
        EXPECT_GT(passes, 0);
        break;
      } catch (const ClusterError& error) {
        ASSERT_FALSE(simulator.cancel_faults()) << error.what();
        EXPECT_EQ(error.outcomes(), std::vector(3, Outcome::kOld));
        EXPECT_EQ(on_gpus.memory_used(), used);
        for (TestEngine* engine : engines) EXPECT_EQ(engine->get("x"), old);
      }
    }
  }
}

TEST_F(Collectives, OfOverlappingClustersTakeTurnsWithLocalWrites) {
  constexpr int kRounds = 15;
  for (TestEngine* engine : engines) engine->put("x", Array::of<double>({0}));
  const auto keep_averaging = [this](const std::vector<std::size_t>& members) {
    return std::async(std::launch::async, [cluster = cluster_of(members)] {
      for (int i = 0; i < kRounds; ++i) cluster.average("x");
    });
  };
  std::array averaging = {keep_averaging({0, 1, 2}), keep_averaging({2, 1, 0}),
                          keep_averaging({1, 2}), keep_averaging({2, 0})};
  int added = 0;
  for (std::future<void>& cluster : averaging) {
    while (cluster.wait_for(100us) != std::future_status::ready)
      engines.at(added++ % 3)->run_op({"add", {"x", 1}, {"x"}});
    cluster.get();
  }
  // An average keeps the total, unless it loses a write.
  double total = 0;
  for (TestEngine* engine : engines) total += engine->get("x").values<double>().at(0);
  EXPECT_NEAR(total, added, 1e-6);
}

TEST_F(Collectives, GiveUpOnANameThatStaysBusyWhileOtherRequestsGoOn) {
  for (TestEngine* engine : engines) engine->put("x", floats({1}));
  const Cluster cluster = cluster_of({0, 1, 2}, 1s);
  NameLocks::Lock busy = on_gpus.locks().wait_for({.writes = NameSet({"x"})});
  const std::string message = fmt::format(
      "behind other calls on server {}: timed out waiting for the cluster; every server keeps its "
      "old value",
      servers[1]->address());
  auto waiting = std::async(std::launch::async, [&] {
    expect_error(ErrorCode::kDeadlineExceeded, message, [&] { cluster.accumulate("x"); });
  });
  for (const Client& server : cluster.servers()) server.put("y", floats({2}));
  waiting.get();
  busy.reset();
  cluster_of({0, 1, 2}).accumulate("x");
  EXPECT_EQ(on_gpus.get("x"), floats({3}));
}

TEST_F(Collectives, DoNotTakeAnEmptyOutputForNone) {
  for (TestEngine* engine : engines) engine->put("x", floats({1}));
  expect_error(ErrorCode::kInvalidArgument, "name",
               [&] { cluster_of({0, 1}).accumulate("x", ""); });
  EXPECT_EQ(on_host.get("x"), floats({1}));
}

TEST_F(Collectives, FallBackOnGlooAndSayWhy) {
  for (TestEngine* engine : engines) engine->put("x", floats({1}));
  const CollectiveReport report = cluster_of({1, 2}).accumulate("x");
  EXPECT_EQ(report.library, "gloo");
  EXPECT_NE(report.fallback.find("without NCCL"), std::string::npos);
  EXPECT_NE(on_gpus.stat("x").device, "cpu");
  EXPECT_EQ(on_gpus.get("x"), floats({2}));
}

}  // namespace
}  // namespace tensorhold::testing
