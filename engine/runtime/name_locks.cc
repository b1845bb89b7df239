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

void NameLocks::acquire(Claims claims, std::function<void(Lock)> granted, std::stop_token stop) {
  Grants grants;
  {
    const std::scoped_lock lock(mutex_);
    place(queue_.insert(queue_.end(), {std::move(claims), std::move(granted), std::move(stop)}),
          grants);
  }
  grant(grants);
}

NameLocks::Lock NameLocks::wait_for(Claims claims) {
  if (Lock free = try_acquire(claims)) return free;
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
  const auto ticket = queue_.insert(queue_.end(), {std::move(claims)});
  lock.unlock();
  return lock_of(ticket);
}

NameLocks::Lock NameLocks::seize(std::vector<std::string> names, const Claims* own) {
  std::unique_lock lock(mutex_);
  for (const Ticket& other : queue_) {
    if (other.granted || &other.claims == own) continue;
    const NameSet reads(other.claims.reads);
    std::erase_if(names, [&](const std::string& name) {
      return reads.contains(name) || other.claims.writes.contains(name);
    });
  }
  // At the front, every ticket that waits will see it before it is granted.
  const auto ticket = queue_.insert(queue_.begin(), {{.writes = NameSet(std::move(names))}});
  lock.unlock();
  return lock_of(ticket);
}

void NameLocks::place(Queue::iterator ticket, Grants& grants) {
  for (auto earlier = ticket; earlier != queue_.begin();) {
    if (conflict((--earlier)->claims, ticket->claims)) return earlier->blocked.push_back(ticket);
  }
  grants.emplace_back(ticket, std::exchange(ticket->granted, nullptr));
}

NameLocks::Lock NameLocks::lock_of(Queue::iterator ticket) {
  return {&ticket->claims, [this, ticket](const Claims* /*claims*/) { release(ticket); }};
}

void NameLocks::grant(const Grants& grants) {
  for (const auto& [ticket, granted] : grants) granted(lock_of(ticket));
}

void NameLocks::release(Queue::iterator ticket) {
  Grants grants;
  {
    const std::scoped_lock lock(mutex_);
    const std::vector<Queue::iterator> blocked = std::move(ticket->blocked);
    queue_.erase(ticket);
    for (const auto later : blocked) place(later, grants);
  }
  grant(grants);
}

void NameLocks::dismiss(bool is_for_all) {
  Queue dismissed;
  Grants grants;
  {
    const std::scoped_lock lock(mutex_);
    for (auto next = queue_.begin(); next != queue_.end();) {
      const auto ticket = next++;
      if (ticket->granted &&
          (ticket->stop.stop_requested() || (is_for_all && ticket->stop.stop_possible()))) {
        dismissed.splice(dismissed.end(), queue_, ticket);
      }
    }
    if (dismissed.empty()) return;
    for (Ticket& ticket : queue_) ticket.blocked.clear();
    for (auto ticket = queue_.begin(); ticket != queue_.end(); ++ticket) {
      if (ticket->granted) place(ticket, grants);
    }
  }
  for (const Ticket& ticket : dismissed) ticket.granted(nullptr);
  grant(grants);
}

}  // namespace tensorhold
