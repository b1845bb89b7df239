// What a server has done since it started. proto/tensorhold/v1/tensorhold.proto documents each
// field.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "engine/core/response.h"

namespace tensorhold {

struct OpStats {
  std::string op;
  std::string device;
  Route route = Route::kNone;
  std::uint64_t count = 0;
  double queue_seconds = 0;
  double transfer_seconds = 0;
  double compute_seconds = 0;
};

struct Stats {
  double uptime_seconds = 0;
  std::uint64_t calls_in_progress = 0;
  std::uint64_t waits = 0;
  std::map<std::string, std::uint64_t> bytes_by_path{};
  std::uint64_t spilled_bytes = 0;
  std::uint64_t recalled_bytes = 0;
  std::uint64_t host_fallbacks = 0;
  std::vector<OpStats> ops{};
};

}  // namespace tensorhold
