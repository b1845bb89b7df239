#pragma once

#include <spdlog/common.h>

#include <cstdint>

namespace tensorhold {

enum class LogFormat : std::uint8_t { kText, kJson };

/// Sends the server's log, and gRPC's, to standard error, with one line for each message.
void start_logging(LogFormat format, spdlog::level::level_enum level);

}  // namespace tensorhold
