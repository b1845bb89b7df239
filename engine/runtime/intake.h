#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

#include "engine/core/immovable.h"
#include "engine/core/worker_pool.h"
#include "engine/runtime/placement.h"
#include "engine/runtime/tenure.h"

namespace tensorhold {

/// Makes uploads take turns if their memory comes back when they end, so that any number of them
/// can arrive together. One may always go on. Others join it while those that are moving take at
/// most a third of the room that their device would have without them, and their results still fit.
/// Thread-safe.
class Intake : Immovable {
 public:
  /// An upload that is under way.
  struct Turn {
    std::size_t size_bytes = 0;
    /// The upload keeps this up to date.
    std::atomic<Clock::time_point> last_progress = Clock::now();
    /// Asks it to give up.
    std::stop_source eviction;
  };

  /// The turn lasts until its last copy is gone.
  using Pass = std::shared_ptr<Turn>;

  /// It allocates before it returns, and must not throw. The pass is null after a stop.
  using Start = std::function<void(Pass)>;

  struct Need {
    std::size_t size_bytes = 0;
    /// The most that its results are likely to take.
    std::size_t result_bytes = 0;
    Placement placement;
  };

  Intake(const Machine& machine, WorkerPool& workers) : machine_(machine), workers_(workers) {}

  /// Has a worker call `start`, in the order of arrival. The wait holds no thread.
  void enter(Need need, std::stop_token stop, Start start);

  /// Call this often. If uploads wait, it lets them pass those that have paused; and if that is not
  /// enough, it evicts those that have stalled.
  void review();

 private:
  struct Entrant {
    Need need;
    std::stop_token stop;
    Start start;
    /// Destroying this waits for a call of it, which takes the mutex; so only workers destroy
    /// entrants.
    std::optional<std::stop_callback<std::function<void()>>> on_stop;
  };

  // These need the mutex.
  void dismiss_stopped();
  void admit_next();
  bool has_room_for(const Need& need) const;

  const Machine& machine_;
  WorkerPool& workers_;
  std::mutex mutex_;
  std::list<std::shared_ptr<Entrant>> queue_;
  std::list<Turn> turns_;
  /// Whether an entrant has been admitted, and the devices do not show its memory yet.
  bool is_starting_ = false;
};

}  // namespace tensorhold
