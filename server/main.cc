#include <fmt/format.h>
#include <fmt/ranges.h>
#include <pthread.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <exception>
#include <stop_token>
#include <variant>

#include "engine/core/allocator.h"
#include "engine/core/byte_size.h"
#include "engine/core/error.h"
#include "engine/runtime/engine.h"
#include "proto/mutexes.h"
#include "server/flags.h"
#include "server/health.h"
#include "server/listener.h"
#include "server/server.h"

namespace tensorhold {
namespace {

/// Blocks the signals that the server acts on, here and in every thread started from now on, so
/// that they reach sigwait alone.
sigset_t block_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGHUP);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

Gpus open_gpus(const Flags& flags) {
  if (flags.gpu_use == GpuUse::kNever) return {};
  try {
    return cuda::open_gpus(flags.gpus);
  } catch (const Error& error) {
    if (flags.gpu_use == GpuUse::kRequired) throw;
    spdlog::info("using the host alone: {}", error.what());
    return {};
  }
}

void log_hardware(const ServerInfo& info) {
  for (const DeviceInfo& device : info.devices) {
    spdlog::info("device {}: {}; up to {}", device.name, device.description,
                 format_bytes(device.memory_limit_bytes));
  }
  for (const auto& [device, peer, state] : info.links) {
    if (state == LinkState::kFaulty) {
      spdlog::warn("link {} -> {} lost data in its check, so that pair goes through the host",
                   device, peer);
    } else {
      spdlog::info("link {} -> {}: {}", device, peer, to_string(state));
    }
  }
}

void reload_tokens(Server& server) try {
  spdlog::info("read {} tokens on SIGHUP", server.reload_tokens());
} catch (const Error& error) {
  spdlog::error("SIGHUP has changed nothing: {}", error.what());
}

/// NCCL has no other way to be told. A user's own choice stands.
void point_nccl_to(const std::string& interface) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no thread that reads variables has started.
  if (!interface.empty()) setenv("NCCL_SOCKET_IFNAME", ("=" + interface).c_str(), 0);
}

void serve(const Flags& flags) {
  point_nccl_to(flags.server.cluster_interface);
  const sigset_t signals = block_signals();
  spdlog::info("tensorhold {}", release_version());
  Engine engine(cpu::open_host(flags.host), open_gpus(flags), flags.machine);
  log_hardware(engine.describe());

  Server server(engine, flags.server);
  if (!server.metrics_address().empty()) {
    spdlog::info("metrics at http://{}/metrics", server.metrics_address());
  }
  if (!server.health_address().empty()) spdlog::info("health at {}", server.health_address());
  spdlog::info("listening on {}", fmt::join(server.addresses(), " and "));

  const std::stop_callback on_failure(engine.watchdog().trip(), [] { kill(getpid(), SIGTERM); });
  int signal = 0;
  while (sigwait(&signals, &signal) == 0 && signal == SIGHUP) reload_tokens(server);
  if (!engine.watchdog().failure())
    spdlog::info("stopping on {}", signal == SIGINT ? "SIGINT" : "SIGTERM");
  server.stop();
}

}  // namespace
}  // namespace tensorhold

int main(int argc, char** argv) try {
  tensorhold::keep_freed_memory();
  tensorhold::wire::stop_tracking_mutexes();
  tensorhold::raise_descriptor_limit();
  // Neither a reader of the log that goes away nor a limit on files may take the arrays with it.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);

  const auto parsed = tensorhold::parse_flags(argc, argv);
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  const auto& flags = std::get<tensorhold::Flags>(parsed);
  tensorhold::start_logging(flags.log_format, flags.log_level);
  if (flags.checks_health) {
    tensorhold::check_health(flags.server.health_listen);
    return EXIT_SUCCESS;
  }
  tensorhold::serve(flags);
  spdlog::info("stopped");
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  spdlog::critical("{}", error.what());
  return EXIT_FAILURE;
}
