#include "server/flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/core/byte_size.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold {
namespace {

constexpr int kUsageError = 2;
constexpr int kMaxCount = 1'000'000'000;

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char c : text) {
    if (c == separator) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

int parse_integer(std::string_view text, int least, int most) {
  int value = 0;
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || stop != text.end() || value < least || value > most) {
    reject("{} is not a whole number from {} to {}", quote(text), least, most);
  }
  return value;
}

bool parse_switch(const std::string& text) {
  if (text != "on" && text != "off") reject("{} is not on or off", quote(text));
  return text == "on";
}

void parse_devices(const std::string& text, Flags& flags) {
  if (text == "auto") return;
  flags.gpu_use = text == "cpu" ? GpuUse::kNever : GpuUse::kRequired;
  if (text == "cpu") return;

  constexpr std::string_view kPrefix = "cuda:";
  for (const std::string& name : split(text, ',')) {
    if (!name.starts_with(kPrefix))
      reject("{} is not auto, cpu, or a list like cuda:0,cuda:1", quote(text));
    const int ordinal = parse_integer(name.substr(kPrefix.size()), 0, 1023);
    if (std::ranges::count(flags.gpus.ordinals, ordinal) > 0) {
      reject("{} is listed twice; --logical-devices splits a GPU", name);
    }
    flags.gpus.ordinals.push_back(ordinal);
  }
}

std::optional<std::vector<DevicePair>> parse_peer_access(const std::string& text) {
  if (text == "auto") return std::nullopt;
  std::vector<DevicePair> pairs;
  if (text == "off") return pairs;
  for (const std::string& pair : split(text, ',')) {
    const std::vector<std::string> names = split(pair, '-');
    if (names.size() != 2)
      reject("{} is not auto, off, or a list like cuda:0-cuda:1,cuda:2-cuda:3", quote(text));
    pairs.emplace_back(names[0], names[1]);
  }
  return pairs;
}

spdlog::level::level_enum parse_log_level(const std::string& text) {
  const spdlog::level::level_enum level = spdlog::level::from_str(text);
  if (level == spdlog::level::off && text != "off") {
    reject("{} is not debug, info, warning, error or off", quote(text));
  }
  return level;
}

std::string variable_for(const std::string& flag) {
  std::string variable = "TENSORHOLD_" + flag;
  std::ranges::transform(variable, variable.begin(), [](unsigned char c) {
    return c == '-' ? '_' : static_cast<char>(std::toupper(c));
  });
  return variable;
}

/// Adds --some-flag, which TENSORHOLD_SOME_FLAG also sets. Values are checked by `apply` and not by
/// CLI11's validators, which pass over a bad variable in silence.
void add_flag(CLI::App& app, const std::string& name, const std::string& value_name,
              const std::string& help, const std::function<void(const std::string&)>& apply) {
  const auto checked = [name, apply](const std::string& text) {
    try {
      apply(text);
    } catch (const Error& error) {
      throw CLI::ValidationError("--" + name, error.what());
    }
  };
  app.add_option_function<std::string>("--" + name, checked, help)
      ->type_name(value_name)
      ->envname(variable_for(name));
}

/// An empty value, as an unset variable in a script gives, must not turn a safeguard off.
void add_path(CLI::App& app, const std::string& name, const std::string& value_name,
              const std::string& help, std::string& path) {
  add_flag(app, name, value_name, help, [&path](const std::string& text) {
    if (text.empty()) reject("the path is empty");
    path = text;
  });
  // CLI11 takes an empty variable for one that is not set.
  const char* value = std::getenv(variable_for(name).c_str());  // NOLINT(concurrency-mt-unsafe)
  if (value != nullptr && *value == '\0') app.get_option("--" + name)->force_callback();
}

void add_access_flags(CLI::App& app, AccessOptions& access) {
  add_path(app, "tls-cert", "FILE", "Serve TLS with this PEM chain of certificates",
           access.tls_cert);
  add_path(app, "tls-key", "FILE", "Its private key", access.tls_key);
  add_path(app, "tls-client-ca", "FILE", "Admit only clients with a certificate that these signed",
           access.tls_client_ca);
  add_path(app, "token-file", "FILE",
           "Admit only calls with a token from its lines: TOKEN read-only|read-write [PREFIX]",
           access.token_file);
  app.add_flag("--insecure", access.is_insecure,
               "Let other machines in with neither a token nor a certificate")
      ->envname("TENSORHOLD_INSECURE");
}

}  // namespace

std::variant<Flags, int> parse_flags(int argc, const char* const* argv) {
  Flags flags;
  using Text = const std::string&;
  CLI::App app("Holds named arrays on GPUs and computes on them for gRPC clients.",
               "tensorhold-server");
  app.set_version_flag("--version", std::string(release_version()));

  add_flag(app, "listen", "HOST:PORT|unix:PATH,...",
           "Where to serve gRPC (default 127.0.0.1:50051)",
           [&](Text text) { flags.server.listen = split(text, ','); });
  add_flag(app, "shared-memory", "on|off",
           "Whether clients on this machine may move arrays through shared memory (default on)",
           [&](Text text) { flags.server.offers_shared_memory = parse_switch(text); });
  add_flag(
      app, "express", "on|off",
      "Whether clients may use express connections beside gRPC's (default on, but off with TLS)",
      [&](Text text) { flags.server.offers_express = parse_switch(text); });
  add_flag(app, "metrics-listen", "HOST:PORT",
           "Where to serve Prometheus metrics (default nowhere)",
           [&](Text text) { flags.server.metrics_listen = text; });
  add_flag(app, "health-listen", "HOST:PORT|unix:PATH",
           "Where else to answer gRPC health checks, for probes without TLS (default nowhere)",
           [&](Text text) { flags.server.health_listen = text; });
  app.add_flag("--check-health", flags.checks_health,
               "Serve nothing, and exit with 0 if the server at --health-listen is serving")
      ->needs("--health-listen");
  add_flag(app, "devices", "auto|cpu|cuda:0,...",
           "The GPUs to use beside the host (default auto: all that are found)",
           [&](Text text) { parse_devices(text, flags); });
  add_flag(app, "logical-devices", "N",
           "Split each GPU into N devices, cuda:0.0, cuda:0.1, ... (default 1)",
           [&](Text text) { flags.gpus.logical_devices = parse_integer(text, 1, 16); });
  add_flag(app, "peer-access", "auto|off|A-B,...",
           "The pairs of GPUs that may use each other's memory (default auto: all that can)",
           [&](Text text) { flags.machine.peer_links = parse_peer_access(text); });
  add_flag(app, "host-memory-limit", "SIZE",
           "The most that arrays and staging take on the host (default 80% of its memory, or of "
           "the container's)",
           [&](Text text) { flags.host.memory_limit = parse_bytes(text); });
  add_flag(app, "device-memory-limit", "SIZE",
           "The most that arrays take on each GPU device (default 90% of what is free)",
           [&](Text text) { flags.gpus.memory_limit = parse_bytes(text); });
  add_flag(
      app, "host-threads", "N",
      "Threads that compute on the host (default one for each core that the container may use)",
      [&](Text text) { flags.host.threads = parse_integer(text, 1, 1024); });
  add_flag(app, "max-arrays", "N", "The most arrays that are stored (default 2000000)",
           [&](Text text) { flags.machine.max_arrays = parse_integer(text, 1, kMaxCount); });
  add_flag(app, "max-calls", "N", "The most calls that run or are queued (default 16384)",
           [&](Text text) { flags.server.max_calls = parse_integer(text, 1, kMaxCount); });
  add_flag(app, "max-waits", "N",
           "The most waits, sessions and pipelines that are open (default 65536)",
           [&](Text text) { flags.server.max_waits = parse_integer(text, 1, kMaxCount); });
  add_path(app, "data-dir", "DIR", "Where to keep a snapshot of the arrays (default nowhere)",
           flags.server.data_dir);
  add_flag(app, "snapshot-interval", "SECONDS",
           "The time between snapshots, or 0 for only on request and at a stop (default 60)",
           [&](Text text) {
             flags.server.snapshot_interval =
                 std::chrono::seconds(parse_integer(text, 0, kMaxCount));
           });
  add_flag(app, "cluster-interface", "NAME",
           "Join clusters, whose data goes unencrypted through this network interface (default "
           "none)",
           [&](Text text) { flags.server.cluster_interface = text; });
  add_access_flags(app, flags.server.access);
  add_flag(app, "grace-period", "SECONDS",
           "How long a stop waits for calls in progress (default 10)", [&](Text text) {
             flags.server.grace_period = std::chrono::seconds(parse_integer(text, 0, 86400));
           });
  add_flag(app, "log-level", "LEVEL", "debug, info, warning, error or off (default info)",
           [&](Text text) { flags.log_level = parse_log_level(text); });

  add_flag(app, "log-format", "text|json", "How each line of the log is written (default text)",
           [&](Text text) {
             if (text != "text" && text != "json") reject("{} is not text or json", quote(text));
             flags.log_format = text == "json" ? LogFormat::kJson : LogFormat::kText;
           });

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  return flags;
}

}  // namespace tensorhold
