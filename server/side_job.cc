#include "server/side_job.h"

#include <utility>

namespace tensorhold {

void SideJob::start(WorkerPool& pool, std::function<void()> job) {
  const std::scoped_lock starting(mutex_);
  pool.post([this, job = std::move(job)]() mutable {
    std::exception_ptr failure;
    try {
      std::exchange(job, nullptr)();
    } catch (...) {
      failure = std::current_exception();
    }
    std::unique_lock lock(mutex_);
    is_running_ = false;
    failure_ = failure;
    const Sequel sequel = std::exchange(sequel_, nullptr);
    lock.unlock();
    if (sequel) sequel(failure);
  });
  is_running_ = true;
}

void SideJob::then(Sequel sequel) {
  std::unique_lock lock(mutex_);
  if (is_running_) {
    sequel_ = std::move(sequel);
    return;
  }
  const std::exception_ptr failure = failure_;
  lock.unlock();
  sequel(failure);
}

}  // namespace tensorhold
