#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "engine/core/error.h"
#include "engine/core/immovable.h"
#include "server/method.h"

namespace tensorhold {

class Engine;
class Gate;
class Snapshots;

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
