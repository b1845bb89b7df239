#include "engine/core/worker_pool.h"

#include <chrono>
#include <utility>

namespace tensorhold {
namespace {

/// About the time in which a client on this machine comes back with its next request.
constexpr std::chrono::microseconds kLingerTime{500};

constexpr unsigned kMinCoresToLinger = 4;

}  // namespace

WorkerPool::WorkerPool(std::size_t threads, bool lingers)
    : lingers_(lingers && std::thread::hardware_concurrency() >= kMinCoresToLinger) {
  for (std::size_t i = 0; i < threads; ++i) {
    threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
}

void WorkerPool::post(std::function<void()> job) {
  const std::scoped_lock lock(mutex_);
  jobs_.push_back(std::move(job));
  if (is_lingering_.exchange(false)) return;
  // Notified under the lock, since the job's end may be what lets the pool be destroyed.
  posted_.notify_one();
}

void WorkerPool::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (posted_.wait(lock, stop, [this] { return !jobs_.empty(); })) {
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    job = nullptr;
    lock.lock();
    if (lingers_ && jobs_.empty() && !is_lingering_) linger(lock);
  }
}

void WorkerPool::linger(std::unique_lock<std::mutex>& lock) {
  is_lingering_ = true;
  lock.unlock();
  const auto end = std::chrono::steady_clock::now() + kLingerTime;
  while (is_lingering_ && std::chrono::steady_clock::now() < end) {
  }
  // The poster still has the mutex, and to block on it would be to sleep after all.
  while (!lock.try_lock()) std::this_thread::yield();
  is_lingering_ = false;
}

}  // namespace tensorhold
