#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "engine/core/immovable.h"

namespace tensorhold {

/// Threads that start jobs in the order posted. Destruction finishes the posted jobs, and any that
/// those post. Thread-safe.
class WorkerPool : Immovable {
 public:
  /// Waking a thread takes longer than a small request does. So with `lingers`, and cores to spare,
  /// one thread that has finished a job spins for a moment in wait for the next.
  explicit WorkerPool(std::size_t threads, bool lingers = false);

  /// `job` must not throw.
  void post(std::function<void()> job);

 private:
  void work(const std::stop_token& stop);
  void linger(std::unique_lock<std::mutex>& lock);

  const bool lingers_;
  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<std::function<void()>> jobs_;
  /// Whether a thread spins, and no job has been left to it yet. It changes under the mutex.
  std::atomic<bool> is_lingering_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace tensorhold
