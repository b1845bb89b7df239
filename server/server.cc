#include "server/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/service_type.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <list>
#include <optional>
#include <utility>

#include "engine/core/byte_size.h"
#include "engine/core/fail.h"
#include "proto/grpc_setup.h"
#include "server/addresses.h"
#include "server/call.h"
#include "server/listener.h"
#include "server/service.h"
#include "server/snapshots.h"

namespace tensorhold {
namespace {

constexpr std::size_t kMoverThreads = 16;
constexpr std::size_t kMaxOpenTransfers = 65'536;

/// Clients send without a limit by default, so the server is more lenient than gRPC's 4 MiB.
constexpr int kMaxRequestBytes = 64 * kMiB;

/// A client with a call open is pinged after this long without a word, and given as long again to
/// answer. That ends the sessions, waits and uploads of one whose machine has vanished.
constexpr int kKeepaliveMilliseconds = 30'000;

constexpr std::chrono::seconds kTimeToHangUp{1};

/// Requests in progress may take this much beside the host's limit.
std::size_t bytes_for_requests(const Engine& engine) {
  return std::max(256 * kMiB, engine.host_memory().limit() / 8);
}

std::unique_ptr<Snapshots> open_snapshots(Engine& engine, const ServerOptions& options) {
  if (options.data_dir.empty()) return nullptr;
  return std::make_unique<Snapshots>(engine, options.data_dir, options.snapshot_interval);
}

}  // namespace

struct Server::Parts {
  Parts(Engine& engine, const ServerOptions& options)
      : tokens(options.access.token_file),
        gate(tokens, {options.max_calls, options.max_waits, bytes_for_requests(engine)}),
        snapshots(open_snapshots(engine, options)),
        metrics(engine),
        shared_memories(engine, options.offers_shared_memory),
        backend{engine,          metrics,         gate,
                movers,          lender,          transfers,
                shared_memories, snapshots.get(), stopping.get_token()} {}

  Tokens tokens;
  Gate gate;
  std::unique_ptr<Snapshots> snapshots;
  Metrics metrics;
  wire::Lender lender;
  Tickets<Cargo> transfers{"transfer", kMaxOpenTransfers};
  SharedMemories shared_memories;
  WorkerPool movers{kMoverThreads, true};
  std::stop_source stopping;
  Backend backend;
  std::unique_ptr<grpc::Service> service = make_service(backend);
  std::unique_ptr<grpc::Server> grpc;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor;
  std::list<Listener> listeners;
  std::optional<StopCallback> on_failure;
};

Server::Server(Engine& engine, const ServerOptions& options) : grace_period_(options.grace_period) {
  // Mistakes show before the restore, which may take long.
  std::ranges::for_each(options.listen, check_grpc_address);
  if (!options.metrics_listen.empty()) check_tcp_address(options.metrics_listen);
  const auto credentials = make_credentials(options.access, options.listen);
  parts_ = std::make_unique<Parts>(engine, options);
  for (const std::string& address : options.listen) {
    parts_->listeners.emplace_back(address, std::chrono::milliseconds(kKeepaliveMilliseconds));
    addresses_.push_back(parts_->listeners.back().address());
  }
  if (!options.metrics_listen.empty()) {
    metrics_address_ =
        with_port(options.metrics_listen, parts_->metrics.serve(options.metrics_listen));
  }

  wire::keep_grpc_running();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  parts_->acceptor = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD, credentials);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // By default, gRPC hangs up on a client that pings more often than every 5 minutes.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  // gRPC inflates a message whole before it looks at the size.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  builder.RegisterService(parts_->service.get());
  parts_->grpc = builder.BuildAndStart();
  if (!parts_->grpc) fail(ErrorCode::kUnavailable, "gRPC cannot start");
  parts_->grpc->GetHealthCheckService()->SetServingStatus(service_name(), true);
  for (Listener& listener : parts_->listeners) {
    listener.start([this](const Descriptor& listening, Descriptor connection) {
      grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters parameters{
          listening.number(), connection.release(), {}};
      parts_->acceptor->HandleNewConnection(&parameters);
    });
  }
  parts_->on_failure.emplace(engine.watchdog().trip(), [this] {
    spdlog::critical("{}", parts_->backend.stop_reason().what());
    parts_->grpc->GetHealthCheckService()->Shutdown();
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
  parts_->grpc->GetHealthCheckService()->Shutdown();
  auto deadline = std::chrono::system_clock::now();
  if (!parts_->backend.engine.watchdog().failure()) deadline += grace_period_;
  // Their stripes are new calls, which gRPC is about to refuse.
  parts_->transfers.close(deadline);
  parts_->stopping.request_stop();
  parts_->listeners.clear();
  parts_->gate.close(deadline);
  // gRPC would wait until the deadline for a connection that has said nothing.
  parts_->grpc->Shutdown(std::min(deadline, std::chrono::system_clock::now() + kTimeToHangUp));
  parts_->on_failure.reset();
}

}  // namespace tensorhold
