// The server's command line. Every flag is also a TENSORHOLD_* variable.
#pragma once

#include <spdlog/common.h>

#include <cstdint>
#include <variant>

#include "engine/cpu/host.h"
#include "engine/cuda/gpus.h"
#include "engine/runtime/machine.h"
#include "server/logging.h"
#include "server/server.h"

namespace tensorhold {

enum class GpuUse : std::uint8_t { kIfFound, kNever, kRequired };

struct Flags {
  ServerOptions server;
  cpu::HostOptions host;
  GpuUse gpu_use = GpuUse::kIfFound;
  cuda::GpuOptions gpus;
  MachineOptions machine;
  spdlog::level::level_enum log_level = spdlog::level::info;
  /// Whether to ask a running server for its health, and not to be one.
  bool checks_health = false;
  LogFormat log_format = LogFormat::kText;
};

/// The flags; or, once it has printed help, the version or a mistake, the status to exit with.
std::variant<Flags, int> parse_flags(int argc, const char* const* argv);

}  // namespace tensorhold
