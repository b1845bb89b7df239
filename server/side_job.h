#pragma once

#include <exception>
#include <functional>
#include <mutex>

#include "engine/core/immovable.h"
#include "engine/core/worker_pool.h"

namespace tensorhold {

/// One job at a time that runs beside a call's reads or writes, so that a device and the network
/// are busy together. Once a job has started, the call may finish only within `then`.
class SideJob : Immovable {
 public:
  /// Is given what the job threw, or null.
  using Sequel = std::function<void(std::exception_ptr)>;

  /// The one before must have ended.
  void start(WorkerPool& pool, std::function<void()> job);

  /// Calls `sequel` once no job is running: now, or on the job's thread.
  void then(Sequel sequel);

 private:
  std::mutex mutex_;
  bool is_running_ = false;
  std::exception_ptr failure_;
  Sequel sequel_;
};

}  // namespace tensorhold
