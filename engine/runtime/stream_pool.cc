#include "engine/runtime/stream_pool.h"

#include <exception>
#include <utility>

namespace tensorhold {

void StreamPool::GiveBack::operator()(Stream* borrowed) const noexcept {
  std::unique_ptr<Stream> stream(borrowed);
  try {
    stream->synchronize();
    const std::scoped_lock lock(pool->mutex_);
    pool->idle_.push_back(std::move(stream));
  } catch (const std::exception&) {
    pool->watchdog_.examine(pool->device_);
  }
}

StreamPool::Lease StreamPool::lease() {
  {
    const std::scoped_lock lock(mutex_);
    if (!idle_.empty()) {
      Lease lease(idle_.back().release(), {this});
      idle_.pop_back();
      return lease;
    }
  }
  return {device_.create_stream().release(), {this}};
}

}  // namespace tensorhold
