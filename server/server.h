#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "engine/core/immovable.h"

namespace tensorhold {

class Engine;

struct ServerOptions {
  /// HOST:PORT. Port 0 picks a free one.
  std::string listen = "127.0.0.1:50051";
  /// The same, or empty for no metrics endpoint.
  std::string metrics_listen{};
  /// How long a stop lets calls in progress go on before it cancels them.
  std::chrono::seconds grace_period{10};
};

/// Serves an engine from construction to destruction.
class Server : Immovable {
 public:
  /// Throws if an address cannot be bound.
  Server(Engine& engine, const ServerOptions& options);

  /// Reports NOT_SERVING, refuses new calls, ends waits and sessions, and waits for other calls.
  ~Server();

  /// As in the options, with the ports that were bound.
  const std::string& address() const { return address_; }
  const std::string& metrics_address() const { return metrics_address_; }

 private:
  struct Parts;

  std::unique_ptr<Parts> parts_;
  std::chrono::seconds grace_period_;
  std::string address_;
  std::string metrics_address_;
};

}  // namespace tensorhold
