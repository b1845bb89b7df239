#include "engine/runtime/name_locks.h"

#include <gtest/gtest.h>

#include <array>

namespace tensorhold::testing {
namespace {

class Locks : public ::testing::Test {
 protected:
  void acquire(std::size_t who, Claims claims, std::stop_token stop = {}) {
    const auto take = [this, who](NameLocks::Lock lock) {
      is_dismissed.at(who) = lock == nullptr;
      held.at(who) = std::move(lock);
    };
    locks.acquire(std::move(claims), take, std::move(stop));
  }

  NameLocks locks;
  std::array<bool, 5> is_dismissed{};
  std::array<NameLocks::Lock, 5> held;
};

TEST_F(Locks, ReadersShareAndAWaitingWriterGoesBeforeLaterReaders) {
  acquire(0, {.reads = {"model/w"}});
  acquire(1, {.reads = {"model/"}});
  acquire(2, {.writes = NameSet({"model/w"})});
  acquire(3, {.reads = {"model/w"}});
  acquire(4, {.writes = NameSet({"model", "model2/"})});
  EXPECT_TRUE(held[0] && held[1] && !held[2] && !held[3] && held[4]);
  held[0].reset();
  EXPECT_FALSE(held[2]);
  held[1].reset();
  EXPECT_TRUE(held[2] && !held[3]);
  held[2].reset();
  EXPECT_TRUE(held[3]);
}

TEST_F(Locks, AStoppedWaiterLeavesTheQueueAndFreesThoseBehindIt) {
  std::stop_source source;  // NOLINT(misc-const-correctness): a stop changes it.
  acquire(0, {.reads = {"x"}}, source.get_token());
  acquire(1, {.writes = NameSet({"x"})}, source.get_token());
  acquire(2, {.reads = {"x"}});
  acquire(3, {.writes = NameSet({"x"})});
  source.request_stop();
  locks.dismiss_stopped();
  EXPECT_TRUE(held[0] && is_dismissed[1] && held[2] && !held[3]);
  held[2].reset();
  EXPECT_FALSE(held[3]);
  held[0].reset();
  EXPECT_TRUE(held[3]);
}

TEST_F(Locks, ASeizureTakesWhatNobodyHoldsAndGoesBeforeThoseWhoWait) {
  acquire(0, {.reads = {"read/"}, .writes = NameSet({"written"})});
  acquire(1, {.reads = {"awaited", "written"}});
  NameLocks::Lock seized = locks.seize({"read/x", "written", "awaited"});
  EXPECT_EQ(seized->writes.names(), std::vector<std::string>{"awaited"});
  held[0].reset();
  EXPECT_FALSE(held[1]);
  seized.reset();
  EXPECT_TRUE(held[1]);
}

}  // namespace
}  // namespace tensorhold::testing
