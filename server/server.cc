#include "server/server.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/service_type.h>

#include <algorithm>

#include "engine/core/byte_size.h"
#include "engine/core/fail.h"
#include "proto/grpc_setup.h"
#include "server/addresses.h"
#include "server/call.h"
#include "server/service.h"

namespace tensorhold {
namespace {

constexpr std::size_t kMoverThreads = 16;
constexpr std::size_t kMaxOpenTransfers = 65'536;

/// Clients send without a limit by default, so the server is more lenient than gRPC's 4 MiB.
constexpr int kMaxRequestBytes = 64 * kMiB;

/// A client with a call open is pinged after this long without a word, and given as long again to
/// answer. That ends the sessions, waits and uploads of one whose machine has vanished.
constexpr int kKeepaliveMilliseconds = 30'000;

}  // namespace

struct Server::Parts {
  Parts(Engine& engine, const ServerOptions& options)
      : metrics(engine),
        shared_memories(engine, options.offers_shared_memory),
        backend{engine, metrics, movers, lender, transfers, shared_memories, stopping.get_token()} {
  }

  Metrics metrics;
  wire::Lender lender;
  Tickets<Cargo> transfers{"transfer", kMaxOpenTransfers};
  SharedMemories shared_memories;
  WorkerPool movers{kMoverThreads, true};
  std::stop_source stopping;
  Backend backend;
  std::unique_ptr<grpc::Service> service = make_service(backend);
  std::unique_ptr<grpc::Server> grpc;
};

Server::Server(Engine& engine, const ServerOptions& options)
    : parts_(std::make_unique<Parts>(engine, options)), grace_period_(options.grace_period) {
  std::ranges::for_each(options.listen, check_grpc_address);
  if (!options.metrics_listen.empty()) {
    check_tcp_address(options.metrics_listen);
    metrics_address_ =
        with_port(options.metrics_listen, parts_->metrics.serve(options.metrics_listen));
  }

  wire::keep_grpc_running();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  std::vector<int> ports(options.listen.size());
  for (std::size_t i = 0; i < ports.size(); ++i) {
    builder.AddListeningPort(options.listen[i], grpc::InsecureServerCredentials(), &ports[i]);
  }
  // Otherwise a second server would bind the same port, and each would get some of the clients.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  builder.RegisterService(parts_->service.get());
  parts_->grpc = builder.BuildAndStart();
  if (!parts_->grpc) {
    fail(ErrorCode::kUnavailable,
         "cannot listen on {}: the port is taken, the address is not this machine's, or the "
         "socket's folder cannot be written",
         fmt::join(options.listen, " and "));
  }
  parts_->grpc->GetHealthCheckService()->SetServingStatus(service_name(), true);
  for (std::size_t i = 0; i < ports.size(); ++i) {
    addresses_.push_back(with_port(options.listen[i], ports[i]));
  }
}

Server::~Server() {
  parts_->grpc->GetHealthCheckService()->Shutdown();
  const auto deadline = std::chrono::system_clock::now() + grace_period_;
  // Their stripes are new calls, which gRPC is about to refuse.
  parts_->transfers.close(deadline);
  parts_->stopping.request_stop();
  parts_->grpc->Shutdown(deadline);
}

}  // namespace tensorhold
