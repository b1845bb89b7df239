#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "engine/core/immovable.h"
#include "engine/runtime/name_set.h"

namespace tensorhold {

/// The names that a request will read and write.
struct Claims {
  /// In any order, since only a request that meets a writer needs to look at them.
  std::vector<std::string> reads{};
  NameSet writes{};
};

/// Lets requests run together unless one writes what another reads or writes; then they run in the
/// order of arrival. A request claims all its names at once, so none can deadlock or starve, and it
/// waits without holding a thread. Thread-safe.
class NameLocks : Immovable {
 public:
  /// Holds the claims until its last copy is gone.
  using Lock = std::shared_ptr<const Claims>;

  /// Calls `granted` when the claims are free: now, or on the thread that frees the last of them.
  /// It should only hand the lock on, and must not throw. After a stop, it may get a null one.
  void acquire(Claims claims, std::function<void(Lock)> granted, std::stop_token stop = {});

  /// The same, on the calling thread.
  Lock wait_for(Claims claims);

  /// Takes the claims only if they are free now. Otherwise it leaves them, and returns null.
  Lock try_acquire(Claims& claims);

  /// Takes for writing, ahead of those who wait, whichever of the arrays no lock but `own` holds.
  /// It never waits, so a request that has its lock may call it.
  Lock seize(std::vector<std::string> names, const Claims* own = nullptr);

  /// Gives a null lock to those who wait and have been stopped; or to all who could be stopped.
  void dismiss_stopped() { dismiss(false); }
  void dismiss_all() { dismiss(true); }

 private:
  struct Ticket;
  using Queue = std::list<Ticket>;

  struct Ticket {
    Claims claims;
    /// Empty once the claims are held.
    std::function<void(Lock)> granted{};
    std::stop_token stop{};
    /// Each ticket that waits is listed by one other: the last before it that it conflicts with.
    std::vector<Queue::iterator> blocked{};
  };

  using Grants = std::vector<std::pair<Queue::iterator, std::function<void(Lock)>>>;

  /// Leaves the ticket with its blocker, or else adds it to `grants`. Needs the mutex.
  void place(Queue::iterator ticket, Grants& grants);

  Lock lock_of(Queue::iterator ticket);
  void grant(const Grants& grants);
  void release(Queue::iterator ticket);
  void dismiss(bool is_for_all);

  std::mutex mutex_;
  Queue queue_;
};

}  // namespace tensorhold
