#include "server/server.h"

#include <grpcpp/security/server_credentials.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "engine/core/byte_size.h"
#include "engine/core/random_id.h"
#include "server/addresses.h"
#include "server/call.h"
#include "server/clusters.h"
#include "server/express_server.h"
#include "server/grpc_server.h"
#include "server/service.h"
#include "server/snapshots.h"

namespace tensorhold {
namespace {

constexpr std::size_t kMoverThreads = 16;
constexpr std::size_t kMaxOpenTransfers = 65'536;

constexpr std::chrono::seconds kTimeToHangUp{1};

/// Requests in progress may take this much beside the host's limit.
std::size_t bytes_for_requests(const Engine& engine) {
  return std::max(256 * kMiB, engine.host_memory().limit() / 8);
}

std::unique_ptr<Snapshots> open_snapshots(Engine& engine, const ServerOptions& options) {
  if (options.data_dir.empty()) return nullptr;
  return std::make_unique<Snapshots>(engine, options.data_dir, options.snapshot_interval);
}

std::unique_ptr<Clusters> open_clusters(const ServerOptions& options) {
  if (options.cluster_interface.empty()) return nullptr;
  return std::make_unique<Clusters>(options.cluster_interface);
}

std::string make_express_id(const ServerOptions& options) {
  return options.offers_express && options.access.tls_cert.empty() ? random_id() : "";
}

}  // namespace

struct Server::Parts {
  Parts(Engine& engine, const ServerOptions& options)
      : tokens(options.access.token_file),
        gate(tokens, {options.max_calls, options.max_waits, bytes_for_requests(engine)}),
        clusters(open_clusters(options)),
        snapshots(open_snapshots(engine, options)),
        metrics({engine, gate, snapshots.get()}),
        shared_memories(engine, options.offers_shared_memory),
        backend{engine,
                metrics,
                gate,
                movers,
                stripe_movers,
                lender,
                transfers,
                shared_memories,
                snapshots.get(),
                clusters.get(),
                make_express_id(options),
                stopping.get_token()} {}

  void report_not_serving() const {
    grpc->report_not_serving();
    if (health) health->report_not_serving();
  }

  Tokens tokens;
  Gate gate;
  std::unique_ptr<Clusters> clusters;
  std::unique_ptr<Snapshots> snapshots;
  Metrics metrics;
  wire::Lender lender;
  Tickets<Cargo> transfers{"transfer", kMaxOpenTransfers};
  SharedMemories shared_memories;
  WorkerPool movers{kMoverThreads, true};
  WorkerPool stripe_movers{kMoverThreads};
  std::stop_source stopping;
  Backend backend;
  std::unique_ptr<RawService> service = make_service(backend);
  std::unique_ptr<ExpressServer> express =
      backend.express_id.empty() ? nullptr : std::make_unique<ExpressServer>(backend);
  std::unique_ptr<GrpcServer> grpc;
  /// Null unless it was asked for.
  std::unique_ptr<GrpcServer> health;
  std::optional<StopCallback> on_failure;
};

Server::Server(Engine& engine, const ServerOptions& options) : grace_period_(options.grace_period) {
  // Mistakes show before the restore, which may take long.
  std::ranges::for_each(options.listen, check_grpc_address);
  if (!options.metrics_listen.empty()) check_tcp_address(options.metrics_listen);
  if (!options.health_listen.empty()) check_grpc_address(options.health_listen);
  const auto credentials = make_credentials(options.access, options.listen);
  parts_ = std::make_unique<Parts>(engine, options);
  if (!options.metrics_listen.empty()) {
    metrics_address_ =
        with_port(options.metrics_listen, parts_->metrics.serve(options.metrics_listen));
  }
  parts_->grpc = std::make_unique<GrpcServer>(options.listen, credentials, parts_->service.get(),
                                              parts_->express.get());
  addresses_ = parts_->grpc->addresses();
  if (!options.health_listen.empty()) {
    parts_->health = std::make_unique<GrpcServer>(std::vector{options.health_listen},
                                                  grpc::InsecureServerCredentials(), nullptr);
    health_address_ = parts_->health->addresses().front();
  }
  parts_->on_failure.emplace(engine.watchdog().trip(), [this] {
    spdlog::critical("{}", parts_->backend.stop_reason().what());
    parts_->report_not_serving();
    parts_->stopping.request_stop();
  });
}

Server::~Server() { end_calls(); }

void Server::stop() {
  const Watchdog& watchdog = parts_->backend.engine.watchdog();
  // After a failure nothing more is written, so health checks can be answered during the save.
  if (!watchdog.failure()) end_calls();
  if (parts_->snapshots) parts_->snapshots->finish();
  watchdog.check();
}

std::size_t Server::reload_tokens() { return parts_->tokens.reload(); }

void Server::end_calls() {
  if (std::exchange(has_ended_calls_, true)) return;
  parts_->report_not_serving();
  auto deadline = std::chrono::system_clock::now();
  if (!parts_->backend.engine.watchdog().failure()) deadline += grace_period_;
  // Their stripes are new calls, which gRPC is about to refuse.
  parts_->transfers.close(deadline);
  parts_->stopping.request_stop();
  parts_->grpc->stop_listening();
  parts_->gate.close(deadline);
  // gRPC would wait until the deadline for a connection that has said nothing.
  parts_->grpc->shut_down(std::min(deadline, std::chrono::system_clock::now() + kTimeToHangUp));
  parts_->on_failure.reset();
}

}  // namespace tensorhold
