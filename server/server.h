#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "engine/core/immovable.h"

namespace tensorhold {

class Engine;

struct ServerOptions {
  /// Each is HOST:PORT, where port 0 picks a free one, or unix:PATH.
  std::vector<std::string> listen = {"127.0.0.1:50051"};
  /// HOST:PORT, or empty for no metrics endpoint.
  std::string metrics_listen{};
  /// How long a stop lets calls in progress go on before it cancels them.
  std::chrono::seconds grace_period{10};
  bool offers_shared_memory = true;
};

/// Serves an engine from construction to destruction.
class Server : Immovable {
 public:
  /// Throws if an address cannot be bound.
  Server(Engine& engine, const ServerOptions& options);

  /// Reports NOT_SERVING, and lets striped transfers finish. Then it refuses new calls, ends those
  /// that would last for ever, and waits for the rest.
  ~Server();

  /// As in the options, with the ports that were bound.
  const std::vector<std::string>& addresses() const { return addresses_; }
  const std::string& address() const { return addresses_.front(); }
  const std::string& metrics_address() const { return metrics_address_; }

 private:
  struct Parts;

  std::unique_ptr<Parts> parts_;
  std::chrono::seconds grace_period_;
  std::vector<std::string> addresses_;
  std::string metrics_address_;
};

}  // namespace tensorhold
