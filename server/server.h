#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "engine/core/immovable.h"
#include "server/access.h"

namespace tensorhold {

class Engine;

struct ServerOptions {
  /// Each is HOST:PORT, where port 0 picks a free one, or unix:PATH.
  std::vector<std::string> listen = {"127.0.0.1:50051"};
  /// HOST:PORT, or empty for no metrics endpoint.
  std::string metrics_listen{};
  /// Where else to answer health checks, without TLS; or empty.
  std::string health_listen{};
  /// How long a stop lets calls in progress go on before it cancels them.
  std::chrono::seconds grace_period{10};
  bool offers_shared_memory = true;
  /// A server with TLS offers none, whatever this says.
  bool offers_express = true;
  AccessOptions access{};
  /// Empty for no snapshots.
  std::string data_dir{};
  /// 0 for no timer.
  std::chrono::seconds snapshot_interval{60};
  /// The network interface for the data of clusters; or empty, to join none.
  std::string cluster_interface{};
  /// See Gate::Limits.
  std::size_t max_calls = 16'384;
  std::size_t max_waits = 65'536;
};

/// Serves an engine from construction until it stops. If a device fails, it reports NOT_SERVING and
/// fails its calls, and should then be stopped.
class Server : Immovable {
 public:
  /// Restores the data directory first. Throws if that fails, or an address cannot be bound.
  Server(Engine& engine, const ServerOptions& options);

  /// Ends the calls as `stop` does, and saves nothing.
  ~Server();

  /// Reports NOT_SERVING, and lets striped transfers finish. Then it refuses new calls, ends those
  /// that would last for ever, waits for the rest, and saves a last snapshot. Throws if that fails,
  /// or if a device has.
  void stop();

  /// See Tokens::reload.
  std::size_t reload_tokens();

  /// As in the options, with the ports that were bound.
  const std::vector<std::string>& addresses() const { return addresses_; }
  const std::string& address() const { return addresses_.front(); }
  const std::string& metrics_address() const { return metrics_address_; }
  const std::string& health_address() const { return health_address_; }

 private:
  struct Parts;

  void end_calls();

  std::unique_ptr<Parts> parts_;
  std::chrono::seconds grace_period_;
  std::vector<std::string> addresses_;
  std::string metrics_address_;
  std::string health_address_;
  bool has_ended_calls_ = false;
};

}  // namespace tensorhold
