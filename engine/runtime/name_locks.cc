#include "engine/runtime/name_locks.h"

#include <algorithm>
#include <condition_variable>
#include <utility>

namespace tensorhold {
namespace {

bool reads_any(const Claims& claims, const NameSet& written) {
  const auto is_written = [&](const std::string& name) { return written.overlaps(name); };
  return !written.names().empty() && std::ranges::any_of(claims.reads, is_written);
}

bool conflict(const Claims& a, const Claims& b) {
  return a.writes.overlaps(b.writes) || reads_any(a, b.writes) || reads_any(b, a.writes);
}

}  // namespace

void NameLocks::acquire(Claims claims, std::function<void(Lock)> granted) {
  std::unique_lock lock(mutex_);
  const auto ticket = queue_.insert(queue_.end(), {std::move(claims), std::move(granted)});
  for (auto earlier = queue_.begin(); earlier != ticket; ++earlier) {
    if (conflict(earlier->claims, ticket->claims)) {
      earlier->blocked.push_back(ticket);
      ++ticket->blockers;
    }
  }
  if (ticket->blockers > 0) return;
  lock.unlock();
  grant(ticket);
}

NameLocks::Lock NameLocks::wait_for(Claims claims) {
  // A promise would make a system call even when the names are free.
  std::mutex mutex;
  std::condition_variable changed;
  Lock granted;
  acquire(std::move(claims), [&](Lock held) {
    const std::scoped_lock lock(mutex);
    granted = std::move(held);
    changed.notify_one();
  });
  std::unique_lock lock(mutex);
  changed.wait(lock, [&] { return granted != nullptr; });
  return granted;
}

NameLocks::Lock NameLocks::try_acquire(Claims& claims) {
  std::unique_lock lock(mutex_);
  const auto blocks = [&](const Ticket& earlier) { return conflict(earlier.claims, claims); };
  if (std::ranges::any_of(queue_, blocks)) return nullptr;
  const auto ticket = queue_.insert(queue_.end(), {std::move(claims), nullptr});
  lock.unlock();
  return lock_of(ticket);
}

NameLocks::Lock NameLocks::lock_of(Queue::iterator ticket) {
  return {&ticket->claims, [this, ticket](const Claims* /*claims*/) { release(ticket); }};
}

void NameLocks::grant(Queue::iterator ticket) {
  // Moved out first, because the lock, and so the ticket, may be gone before the call returns.
  const auto granted = std::move(ticket->granted);
  granted(lock_of(ticket));
}

void NameLocks::release(Queue::iterator ticket) {
  std::vector<Queue::iterator> freed;
  {
    const std::scoped_lock lock(mutex_);
    freed = std::move(ticket->blocked);
    queue_.erase(ticket);
    for (const Queue::iterator later : freed) --later->blockers;
    std::erase_if(freed, [](Queue::iterator later) { return later->blockers > 0; });
  }
  for (const Queue::iterator later : freed) grant(later);
}

}  // namespace tensorhold
