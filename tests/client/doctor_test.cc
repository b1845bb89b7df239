#include "client/cli/doctor.h"

#include <gtest/gtest.h>

#include <atomic>
#include <regex>
#include <sstream>

#include "server/server.h"
#include "tests/support/test_engine.h"

namespace tensorhold::testing {
namespace {

/// Three GPUs, of which the first two have a link.
class Doctors : public ::testing::Test {
 protected:
  bool check(Wire at_start, Wire later) {
    std::atomic<Wire> wire = at_start;
    TestEngine engine(Simulator({.gpu_count = 3, .wire = [&](int a, int b) {
                                   return a + b == 1 ? wire.load() : Wire::kNone;
                                 }}));
    const Server server(engine, {.listen = {"127.0.0.1:0"}});
    wire = later;
    const bool is_well = cli::check_server(Client(server.address()), 32 * kKiB, report);
    EXPECT_TRUE(eventually([&] { return engine.memory_used() == 0; }));
    return is_well;
  }

  void expect_line(const char* pattern) const {
    EXPECT_TRUE(std::regex_search(report.str(), std::regex(pattern))) << report.str();
  }

  std::ostringstream report;
};

TEST_F(Doctors, ShowTheRouteBetweenEachPair) {
  EXPECT_TRUE(check(Wire::kSound, Wire::kSound));
  expect_line(R"(sim:0 +\S+ host +\S+ local +\S+ peer +\S+ staged\n)");
}

TEST_F(Doctors, ReportALinkThatFailedAtTheStart) {
  EXPECT_FALSE(check(Wire::kDropsWrites, Wire::kDropsWrites));
  expect_line("from sim:0 to sim:1 lost data");
}

TEST_F(Doctors, FindALinkThatHasGoneBadSince) {
  EXPECT_FALSE(check(Wire::kSound, Wire::kReadsZeros));
  expect_line("an op of sim:1 on data of sim:0 failed: element 0 came back wrong");
}

}  // namespace
}  // namespace tensorhold::testing
