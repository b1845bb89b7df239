#include "server/logging.h"

#include <google/protobuf/stubs/common.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <memory>
#include <nlohmann/json.hpp>
#include <string_view>

#include "engine/core/name.h"

#ifdef TENSORHOLD_GRPC_LOGS_THROUGH_ABSEIL
#include <absl/log/globals.h>
#include <absl/log/initialize.h>
#include <absl/log/log_sink.h>
#include <absl/log/log_sink_registry.h>
#else
#include <grpc/support/log.h>
#endif

#if GOOGLE_PROTOBUF_VERSION < 4'022'000
#include <google/protobuf/stubs/logging.h>
#endif

namespace tensorhold {
namespace {

/// Writes a message as a JSON string.
class JsonMessage final : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& message, const std::tm& /*time*/,
              spdlog::memory_buf_t& line) override {
    const nlohmann::json text = std::string(message.payload.begin(), message.payload.end());
    line.append(text.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
  }

  std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<JsonMessage>();
  }
};

std::atomic<bool> is_exiting = false;

/// Anyone who connects can make gRPC or protobuf log, and choose part of the text.
void log_for_grpc(std::string_view text, bool is_fatal) {
  using Clock = std::chrono::steady_clock;
  static std::atomic<Clock::time_point> next_warning;
  if (is_exiting) return;
  auto level = spdlog::level::debug;
  if (is_fatal) {
    level = spdlog::level::critical;
  } else if (Clock::now() >= next_warning.load()) {
    next_warning = Clock::now() + std::chrono::seconds(10);
    level = spdlog::level::warn;
  }
  spdlog::log(level, "gRPC: {}", plain_text(text));
}

#ifdef TENSORHOLD_GRPC_LOGS_THROUGH_ABSEIL
void take_over_grpc_log() {
  struct Sink final : absl::LogSink {
    void Send(const absl::LogEntry& entry) override {
      log_for_grpc(entry.text_message(), entry.log_severity() == absl::LogSeverity::kFatal);
    }
  };
  absl::InitializeLog();
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kError);
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  absl::AddLogSink(new Sink());
}
#else
void take_over_grpc_log() {
  gpr_set_log_function([](gpr_log_func_args* entry) {
    const std::string_view text = entry->message;
    log_for_grpc(text, text.starts_with("assertion failed") || text.starts_with("ASSERTION"));
  });
}
#endif

/// Later releases log through Abseil.
void take_over_protobuf_log() {
#if GOOGLE_PROTOBUF_VERSION < 4'022'000
  namespace protobuf = google::protobuf;
  protobuf::SetLogHandler(
      [](protobuf::LogLevel level, const char* /*file*/, int /*line*/, const std::string& text) {
        log_for_grpc(text, level == protobuf::LOGLEVEL_FATAL);
      });
#endif
}

}  // namespace

void start_logging(LogFormat format, spdlog::level::level_enum level) {
  auto formatter = std::make_unique<spdlog::pattern_formatter>(spdlog::pattern_time_type::utc);
  formatter->add_flag<JsonMessage>('j').set_pattern(
      format == LogFormat::kJson ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%j})"
                                 : "%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v");
  spdlog::set_default_logger(spdlog::stderr_color_mt("server"));
  spdlog::set_formatter(std::move(formatter));
  spdlog::set_level(level);
  take_over_grpc_log();
  take_over_protobuf_log();
  // gRPC's threads outlast spdlog. This runs before its destructors do.
  std::ignore = std::atexit([] { is_exiting = true; });
}

}  // namespace tensorhold
