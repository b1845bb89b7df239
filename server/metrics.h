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
  kPipeline,
  kOpenUpload,
  kWriteStripe,
  kReadStripe,
  kCopyStripe,
  kOpenSharedMemory,
  kSnapshot,
};

/// The ways of data between a client and the server.
enum class Transfer : std::uint8_t { kUpload, kDownload, kSharedUpload, kSharedDownload };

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

  void record_transfer(Transfer transfer, std::size_t bytes);

 private:
  struct Series;
  std::unique_ptr<Series> series_;
};

}  // namespace tensorhold
