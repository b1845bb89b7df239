#pragma once

#include <chrono>
#include <cstddef>
#include <string>

#include "engine/core/immovable.h"

namespace tensorhold::cli {

/// A progress bar on standard error, if that is a terminal. It is erased at the end.
class Progress : Immovable {
 public:
  Progress(const std::string& path, std::size_t total_bytes);
  ~Progress();

  void show(std::size_t done_bytes);

 private:
  using Clock = std::chrono::steady_clock;

  std::string label_;
  std::size_t total_;
  bool is_visible_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_drawing_ = start_;
};

}  // namespace tensorhold::cli
