#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "engine/core/immovable.h"

namespace tensorhold {

/// Threads that start jobs in the order posted. A job goes to the thread that worked last, whose
/// cache and heap are warm. Destruction finishes the posted jobs, and any that those post.
/// Thread-safe.
class WorkerPool : Immovable {
 public:
  /// Waking a thread takes longer than a small request does. So with `lingers`, and cores to spare,
  /// one thread that has finished a job spins for a moment in wait for the next.
  explicit WorkerPool(std::size_t threads, bool lingers = false);
  ~WorkerPool();

  /// `job` must not throw.
  void post(std::function<void()> job);

 private:
  struct Idler {
    std::condition_variable called;
    /// It changes under the mutex.
    std::atomic<bool> is_called = false;
  };

  void work();
  void idle(std::unique_lock<std::mutex>& lock, Idler& self, bool has_worked);
  void call_last_idler();

  const bool lingers_;
  std::mutex mutex_;
  std::deque<std::function<void()>> jobs_;
  std::vector<Idler*> idlers_;
  bool is_lingering_ = false;
  bool is_stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace tensorhold
