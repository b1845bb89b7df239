#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "engine/core/error.h"
#include "engine/core/immovable.h"
#include "engine/core/response.h"

namespace tensorhold {

class Engine;

enum class Method : std::uint8_t {
  kUpload,
  kDownload,
  kExecute,
  kStat,
  kList,
  kDelete,
  kWait,
  kOpenSession,
  kGetServerInfo,
  kListOps,
};

std::string_view to_string(Method method);

/// What the server reports to Prometheus. No label comes from a client's text. Thread-safe.
class Metrics : Immovable {
 public:
  explicit Metrics(const Engine& engine);
  ~Metrics();

  /// Starts serving /metrics on HOST:PORT, and returns the port.
  int serve(const std::string& address);

  /// `failure` is empty for a call that succeeded.
  void record_call(Method method, std::optional<ErrorCode> failure,
                   std::chrono::duration<double> duration);

  /// `op` is a name in the op table.
  void record_op(const std::string& op, const OpReport& report);

  void record_upload(std::size_t bytes);
  void record_download(std::size_t bytes);

 private:
  struct Series;
  std::unique_ptr<Series> series_;
};

}  // namespace tensorhold
