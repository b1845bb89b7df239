#include "engine/runtime/intake.h"

#include <utility>

namespace tensorhold {

void Intake::enter(std::size_t size_bytes, Placement placement, std::stop_token stop, Start start) {
  const auto entrant = std::make_shared<Entrant>();
  entrant->size_bytes = size_bytes;
  entrant->placement = placement;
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

void Intake::dismiss_stopped() {
  for (std::shared_ptr<Entrant>& entrant : queue_) {
    if (!entrant->stop.stop_requested()) continue;
    workers_.post([stopped = std::move(entrant)] { stopped->start(nullptr); });
  }
  queue_.remove(nullptr);
}

void Intake::admit_next() {
  if (is_starting_ || queue_.empty() || !has_room_for(*queue_.front())) return;
  is_starting_ = true;
  bytes_under_way_ += queue_.front()->size_bytes;
  workers_.post([this, entrant = std::move(queue_.front())] {
    entrant->start(Pass(this, [this, size = entrant->size_bytes](void* /*intake*/) {
      const std::scoped_lock lock(mutex_);
      bytes_under_way_ -= size;
      admit_next();
    }));
    const std::scoped_lock lock(mutex_);
    is_starting_ = false;
    admit_next();
  });
  queue_.pop_front();
}

bool Intake::has_room_for(const Entrant& entrant) const {
  const MemoryPool& memory =
      machine_.memory(entrant.placement.device.value_or(roomiest_device(machine_)));
  const std::size_t share = (memory.limit() - memory.used() + bytes_under_way_) / 3;
  return bytes_under_way_ == 0 ||
         (entrant.size_bytes <= share && bytes_under_way_ <= share - entrant.size_bytes);
}

}  // namespace tensorhold
