#pragma once

#include <chrono>

#include "engine/core/immovable.h"

namespace tensorhold {

/// A change of threads takes longer than a small step does. But after this long on one thread, a
/// call with more to do queues again behind the others.
inline constexpr std::chrono::milliseconds kMaxStay{1};

/// Marks a step that is on this thread's stack, and so measures how long nested steps have kept it.
class Stay : Immovable {
 public:
  Stay() {
    if (depth_++ == 0) end_ = std::chrono::steady_clock::now() + kMaxStay;
  }
  ~Stay() { --depth_; }

  /// Whether a further step should go to another thread.
  static bool is_over() {
    return depth_ == kMaxDepth || (depth_ > 0 && std::chrono::steady_clock::now() >= end_);
  }

 private:
  static constexpr int kMaxDepth = 64;

  static inline thread_local int depth_ = 0;
  static inline thread_local auto end_ = std::chrono::steady_clock::time_point::min();
};

}  // namespace tensorhold
