#include "engine/runtime/intake.h"

#include <utility>
#include <vector>

namespace tensorhold {

void Intake::enter(Need need, std::stop_token stop, Start start) {
  const auto entrant = std::make_shared<Entrant>();
  entrant->need = need;
  entrant->stop = std::move(stop);
  entrant->start = std::move(start);
  entrant->on_stop.emplace(entrant->stop, [this] {
    const std::scoped_lock lock(mutex_);
    dismiss_stopped();
    admit_next();
  });

  const std::scoped_lock lock(mutex_);
  queue_.push_back(entrant);
  if (entrant->stop.stop_requested()) dismiss_stopped();
  admit_next();
}

void Intake::review() {
  std::vector<std::stop_source> evictions;
  {
    const std::scoped_lock lock(mutex_);
    admit_next();
    if (queue_.empty() || is_starting_) return;
    const Clock::time_point oldest = Clock::now() - machine_.options().stall_limit;
    for (const Turn& turn : turns_) {
      if (turn.last_progress.load() < oldest) evictions.push_back(turn.eviction);
    }
  }
  for (const std::stop_source& eviction : evictions) std::stop_source(eviction).request_stop();
}

void Intake::dismiss_stopped() {
  for (std::shared_ptr<Entrant>& entrant : queue_) {
    if (!entrant->stop.stop_requested()) continue;
    workers_.post([stopped = std::move(entrant)] { stopped->start(nullptr); });
  }
  queue_.remove(nullptr);
}

void Intake::admit_next() {
  if (is_starting_ || queue_.empty() || !has_room_for(queue_.front()->need)) return;
  is_starting_ = true;
  const auto turn = turns_.emplace(turns_.end());
  turn->size_bytes = queue_.front()->need.size_bytes;
  workers_.post([this, entrant = std::move(queue_.front()), turn] {
    entrant->start(Pass(&*turn, [this, turn](Turn* /*ended*/) {
      const std::scoped_lock lock(mutex_);
      turns_.erase(turn);
      admit_next();
    }));
    const std::scoped_lock lock(mutex_);
    is_starting_ = false;
    admit_next();
  });
  queue_.pop_front();
}

bool Intake::has_room_for(const Need& need) const {
  if (turns_.empty()) return true;
  const Clock::time_point oldest = Clock::now() - machine_.options().pause_limit;
  std::size_t moving = 0;
  for (const Turn& turn : turns_)
    moving += turn.last_progress.load() < oldest ? 0 : turn.size_bytes;

  const MemoryPool& memory =
      machine_.memory(need.placement.device.value_or(roomiest_device(machine_)));
  const std::size_t free = memory.room();
  return need.size_bytes <= free && need.result_bytes <= free - need.size_bytes &&
         moving + need.size_bytes <= (free + moving) / 3;
}

}  // namespace tensorhold
