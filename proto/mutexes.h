#pragma once

#include <absl/synchronization/mutex.h>

namespace tensorhold::wire {

/// Debian's Abseil looks for deadlocks whenever gRPC takes a mutex, under one spin lock for all
/// threads. This holds for the whole process, so a library must leave it to the program.
inline void stop_tracking_mutexes() {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

}  // namespace tensorhold::wire
