#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <unordered_map>

#include "engine/core/descriptor.h"
#include "engine/core/immovable.h"

namespace tensorhold {

/// One thread that waits for any number of sockets. Thread-safe.
class SocketWatcher : Immovable {
 public:
  /// The end of a connection counts as each of them.
  enum class Event : std::uint8_t { kReadable, kWritable, kHangUp };

  /// Runs on the watcher's thread, and must neither block nor throw.
  using Reaction = std::function<void()>;

  using Time = std::chrono::steady_clock::time_point;

  /// It looks for watches that have expired once in each `period`.
  explicit SocketWatcher(std::chrono::milliseconds period = std::chrono::seconds(10));

  /// Has the reaction run once, when the event has come. It replaces any other for that socket.
  /// If it expires first, it is destroyed without having run.
  void watch(int socket, Event event, Reaction reaction, Time expiry = Time::max());

  /// Call it before the socket closes, or goes to another owner.
  void forget(int socket);

 private:
  struct Watch {
    /// Tells its event from that of a watch which it has replaced.
    std::uint32_t serial = 0;
    Reaction reaction;
    Time expiry;
  };

  void work(const std::stop_token& stop);
  void react(std::uint64_t key);
  void drop_expired();

  const std::chrono::milliseconds period_;
  Descriptor epoll_;
  Descriptor wakeup_;
  std::mutex mutex_;
  std::unordered_map<int, Watch> watches_;
  std::uint32_t last_serial_ = 0;
  std::jthread thread_;
};

}  // namespace tensorhold
