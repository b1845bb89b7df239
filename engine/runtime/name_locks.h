#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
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
  /// It should only hand the lock on, and must not throw.
  void acquire(Claims claims, std::function<void(Lock)> granted);

  /// The same, on the calling thread.
  Lock wait_for(Claims claims);

  /// Takes the claims only if they are free now. Otherwise it leaves them, and returns null.
  Lock try_acquire(Claims& claims);

 private:
  struct Ticket;
  using Queue = std::list<Ticket>;

  struct Ticket {
    Claims claims;
    std::function<void(Lock)> granted;
    /// How many earlier tickets it conflicts with.
    std::size_t blockers = 0;
    /// The later tickets that count this one.
    std::vector<Queue::iterator> blocked{};
  };

  Lock lock_of(Queue::iterator ticket);
  void grant(Queue::iterator ticket);
  void release(Queue::iterator ticket);

  std::mutex mutex_;
  Queue queue_;
};

}  // namespace tensorhold
