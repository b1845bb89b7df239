#pragma once

#include <grpcpp/completion_queue.h>

#include <atomic>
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
/// as long as it keeps up. The others join it when they are called; or when it has had no break for
/// a millisecond, because of a backlog or of one slow step.
class Pollers : Immovable {
 public:
  /// What every tag of the queue points to. It must not throw, and may destroy itself.
  using Completion = std::function<void(bool ok)>;

  Pollers(grpc::CompletionQueue& queue, std::size_t threads);

  /// Shuts the queue down, and runs what is left on it.
  ~Pollers();

  std::size_t size() const { return helpers_.size() + 1; }

  /// Has them all serve for the next moments.
  void call_all();

 private:
  void lead();
  void help();
  void watch_leader();

  grpc::CompletionQueue& queue_;
  /// Counts the starts and ends of the leader's spells of work, so it is odd during one.
  std::atomic<std::uint32_t> spell_ = 0;
  std::atomic<std::uint32_t> calls_ = 0;
  std::atomic<bool> is_stopping_ = false;
  std::vector<std::jthread> helpers_;
  std::jthread watcher_;
  std::jthread leader_;
};

}  // namespace tensorhold
