#include "engine/runtime/watchdog.h"

#include <exception>

namespace tensorhold {

bool Watchdog::examine(Device& device) noexcept {
  try {
    device.create_stream()->record()->synchronize();
    return true;
  } catch (const std::exception& exception) {
    const Error error = to_error(exception);
    if (error.code() != ErrorCode::kUnavailable) return true;  // It may only lack memory.
    const std::scoped_lock lock(mutex_);
    if (!failure_) failure_ = error.within("device " + device.name() + " has failed");
  }
  trip_.request_stop();
  return false;
}

std::optional<Error> Watchdog::failure() const {
  if (!trip_.stop_requested()) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  return failure_;
}

void Watchdog::check() const {
  if (const std::optional<Error> error = failure()) throw Error(*error);
}

}  // namespace tensorhold
