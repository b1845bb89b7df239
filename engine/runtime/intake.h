#pragma once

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

namespace tensorhold {

/// Makes uploads take turns if their memory comes back when they end, so that any number of them
/// can arrive together. Those under way take at most a third of the room that their device would
/// have without them, which leaves the rest for results; but one may always go on. Thread-safe.
class Intake : Immovable {
 public:
  /// Counts as under way until its last copy is gone.
  using Pass = std::shared_ptr<void>;

  /// It allocates before it returns, and must not throw. The pass is null after a stop.
  using Start = std::function<void(Pass)>;

  Intake(const Machine& machine, WorkerPool& workers) : machine_(machine), workers_(workers) {}

  /// Has a worker call `start`, in the order of arrival. The wait holds no thread.
  void enter(std::size_t size_bytes, Placement placement, std::stop_token stop, Start start);

 private:
  struct Entrant {
    std::size_t size_bytes = 0;
    Placement placement;
    std::stop_token stop;
    Start start;
    /// Destroying this waits for a call of it, which takes the mutex; so only workers destroy
    /// entrants.
    std::optional<std::stop_callback<std::function<void()>>> on_stop;
  };

  // These need the mutex.
  void dismiss_stopped();
  void admit_next();
  bool has_room_for(const Entrant& entrant) const;

  const Machine& machine_;
  WorkerPool& workers_;
  std::mutex mutex_;
  std::list<std::shared_ptr<Entrant>> queue_;
  std::size_t bytes_under_way_ = 0;
  /// Whether an entrant has been admitted, and the devices do not show its memory yet.
  bool is_starting_ = false;
};

}  // namespace tensorhold
