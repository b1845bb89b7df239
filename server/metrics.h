#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "engine/core/error.h"
#include "engine/core/immovable.h"

namespace tensorhold {

class Engine;
class Gate;
class Snapshots;

enum class Method : std::uint8_t {
  kPut,
  kGet,
  kExecute,
  kStat,
  kList,
  kDelete,
  kWait,
  kOpenSession,
  kGetServerInfo,
  kListOps,
  kPipeline,
  kOpenPut,
  kWriteStripe,
  kReadStripe,
  kCopyStripe,
  kOpenSharedMemory,
  kSnapshot,
  kGetStats,
  kOpenCluster,
  kConnectCluster,
  kRunCollective,
};

std::string_view to_string(Method method);

/// What the server reports to Prometheus. No label comes from a client's text. Thread-safe.
class Metrics : Immovable {
 public:
  /// They must outlive it.
  struct Sources {
    const Engine& engine;
    const Gate& gate;
    /// Null without a data directory.
    const Snapshots* snapshots;
  };

  explicit Metrics(Sources sources);
  ~Metrics();

  /// Starts serving /metrics on HOST:PORT, and returns the port.
  int serve(const std::string& address);

  /// `failure` is empty for a call that succeeded.
  void record_call(Method method, std::optional<ErrorCode> failure,
                   std::chrono::duration<double> duration);

 private:
  struct Series;
  std::unique_ptr<Series> series_;
};

}  // namespace tensorhold
