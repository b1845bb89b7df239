#include "server/socket_watcher.h"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <memory>

#include "tests/support/test_engine.h"

namespace tensorhold::testing {
namespace {

using namespace std::chrono_literals;
using Event = SocketWatcher::Event;

class Watcher : public ::testing::Test {
 protected:
  Watcher() {
    std::array<int, 2> ends{};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), 0);
    near = Descriptor(ends[0]);
    far = Descriptor(ends[1]);
  }

  /// The result expires once the watcher has let go of the reaction.
  std::weak_ptr<int> add_when(Event event, int number,
                              SocketWatcher::Time expiry = SocketWatcher::Time::max()) {
    const auto held = std::make_shared<int>(number);
    watcher.watch(near.number(), event, [this, held] { sum += *held; }, expiry);
    return held;
  }

  Descriptor near;
  Descriptor far;
  std::atomic<int> sum = 0;
  SocketWatcher watcher{5ms};
};

TEST_F(Watcher, RunsOnlyTheLatestReactionAndOnlyOnce) {
  const auto replaced = add_when(Event::kReadable, 1);
  const auto latest = add_when(Event::kHangUp, 10);
  EXPECT_TRUE(replaced.expired());
  far = Descriptor();
  EXPECT_TRUE(eventually([&] { return latest.expired(); }));
  const auto again = add_when(Event::kReadable, 100);
  EXPECT_TRUE(eventually([&] { return again.expired(); }));
  EXPECT_EQ(sum, 110);
}

TEST_F(Watcher, DropsAReactionThatHasExpired) {
  const auto start = std::chrono::steady_clock::now();
  const auto expiring = add_when(Event::kReadable, 1, start + 50ms);
  EXPECT_TRUE(eventually([&] { return expiring.expired(); }));
  EXPECT_GE(std::chrono::steady_clock::now() - start, 50ms);
  far = Descriptor();
  const auto later = add_when(Event::kReadable, 10);
  EXPECT_TRUE(eventually([&] { return later.expired(); }));
  EXPECT_EQ(sum, 10);
}

}  // namespace
}  // namespace tensorhold::testing
