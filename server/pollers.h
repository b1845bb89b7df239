#pragma once

#include <grpcpp/completion_queue.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

#include "engine/core/immovable.h"

namespace tensorhold {

/// The threads that move gRPC's bytes, and run what completes on its queue. Thread-safe.
///
/// gRPC takes the threads that wait on a queue in rotation, so each request would wake one and find
/// its cache cold, which takes longer than a small op. So one thread, the leader, serves alone for
/// as long as it keeps up. The others join it when a backlog or one slow step has left it no break
/// for a millisecond; or when they are called, for work inside gRPC that completes nothing.
class Pollers : Immovable {
 public:
  /// What every tag of the queue points to. It must not throw, and may destroy itself.
  using Completion = std::function<void(bool ok)>;

  /// A thread that waits inside gRPC takes turns on every socket of the process. With a `nap`, the
  /// leader sleeps that long outside instead, and stays out of the way of another queue's.
  Pollers(grpc::CompletionQueue& queue, std::size_t threads, std::chrono::milliseconds nap = {});

  /// Shuts the queue down, and runs what is left on it.
  ~Pollers();

  std::size_t size() const { return helpers_.size() + 1; }

  /// Has them all serve for the next moments.
  void call_all();

 private:
  void lead();
  void help();
  void watch_leader();
  void dismiss_all_but_leader();

  grpc::CompletionQueue& queue_;
  const std::chrono::milliseconds nap_;
  /// Counts the starts and ends of the leader's spells of work, so it is odd during one.
  std::atomic<std::uint32_t> spell_ = 0;
  std::atomic<std::uint32_t> calls_ = 0;
  std::atomic<std::size_t> helping_ = 0;
  std::atomic<bool> is_stopping_ = false;
  std::vector<std::jthread> helpers_;
  std::jthread watcher_;
  std::jthread leader_;
};

}  // namespace tensorhold
