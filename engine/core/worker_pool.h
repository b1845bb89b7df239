#pragma once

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
  explicit WorkerPool(std::size_t threads);

  /// `job` must not throw.
  void post(std::function<void()> job);

 private:
  void work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<std::function<void()>> jobs_;
  std::vector<std::jthread> threads_;
};

}  // namespace tensorhold
