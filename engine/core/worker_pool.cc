#include "engine/core/worker_pool.h"

#include <chrono>
#include <utility>

#include "engine/core/allowance.h"

namespace tensorhold {
namespace {

/// About the time in which a Python client on this machine comes back with its next request.
constexpr std::chrono::microseconds kLingerTime{1500};

}  // namespace

WorkerPool::WorkerPool(std::size_t threads, bool lingers)
    : lingers_(lingers && has_cores_to_spin()) {
  idlers_.reserve(threads);
  for (std::size_t i = 0; i < threads; ++i) threads_.emplace_back([this] { work(); });
}

WorkerPool::~WorkerPool() {
  const std::scoped_lock lock(mutex_);
  is_stopping_ = true;
  while (!idlers_.empty()) call_last_idler();
}

void WorkerPool::post(std::function<void()> job) {
  // All under the lock, since the job's end may be what lets the pool be destroyed.
  const std::scoped_lock lock(mutex_);
  jobs_.push_back(std::move(job));
  if (!idlers_.empty()) call_last_idler();
}

void WorkerPool::call_last_idler() {
  idlers_.back()->is_called = true;
  idlers_.back()->called.notify_one();
  idlers_.pop_back();
}

void WorkerPool::work() {
  Idler self;
  bool has_worked = false;
  std::unique_lock lock(mutex_);
  while (!jobs_.empty() || !is_stopping_) {
    if (jobs_.empty()) {
      idle(lock, self, has_worked);
      continue;
    }
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    job = nullptr;
    has_worked = true;
    lock.lock();
  }
}

void WorkerPool::idle(std::unique_lock<std::mutex>& lock, Idler& self, bool has_worked) {
  self.is_called = false;
  if (is_lingering_ && !idlers_.empty()) {
    idlers_.insert(idlers_.end() - 1, &self);  // The one that spins stays first in line.
  } else {
    idlers_.push_back(&self);
  }
  if (lingers_ && has_worked && !is_lingering_) {
    is_lingering_ = true;
    lock.unlock();
    const auto end = std::chrono::steady_clock::now() + kLingerTime;
    // The kernel may wake another thread on this core, which must not wait for the spin to end.
    while (!self.is_called && std::chrono::steady_clock::now() < end) std::this_thread::yield();
    // The caller still has the mutex, and to block on it would be to sleep after all.
    while (!lock.try_lock()) std::this_thread::yield();
    is_lingering_ = false;
  }
  self.called.wait(lock, [&] { return self.is_called.load(); });
}

}  // namespace tensorhold
