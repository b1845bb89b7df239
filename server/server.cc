#include "server/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/service_type.h>

#include <charconv>
#include <cstdint>

#include "engine/core/byte_size.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "server/call.h"
#include "server/service.h"

namespace tensorhold {
namespace {

constexpr std::size_t kTransferThreads = 16;

/// Clients send without a limit by default, so the server is more lenient than gRPC's 4 MiB.
constexpr int kMaxRequestBytes = 64 * kMiB;

/// A client with a call open is pinged after this long without a word, and given as long again to
/// answer. That ends the sessions, waits and uploads of one whose machine has vanished.
constexpr int kKeepaliveMilliseconds = 30'000;

/// How far a client can send ahead of what a call has read. Left to itself, gRPC widens this to
/// tens of megabytes, which every upload that waits its turn would then hold.
constexpr int kWindowBytes = 2 * kMiB;

/// The HOST of HOST:PORT. Left to itself, gRPC would wrap a port above 65535 and default a missing
/// one.
std::string host_of(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  if (colon != std::string::npos && colon > 0) {
    const std::string_view digits = std::string_view(address).substr(colon + 1);
    std::uint16_t port = 0;
    const auto [stop, error] = std::from_chars(digits.begin(), digits.end(), port);
    if (error == std::errc{} && stop == digits.end()) return address.substr(0, colon);
  }
  reject("{} is not HOST:PORT", quote(address));
}

}  // namespace

struct Server::Parts {
  explicit Parts(Engine& engine)
      : metrics(engine), backend{engine, metrics, transfers, stopping.get_token()} {}

  Metrics metrics;
  WorkerPool transfers{kTransferThreads};
  std::stop_source stopping;
  Backend backend;
  std::unique_ptr<grpc::Service> service = make_service(backend);
  std::unique_ptr<grpc::Server> grpc;
};

Server::Server(Engine& engine, const ServerOptions& options)
    : parts_(std::make_unique<Parts>(engine)), grace_period_(options.grace_period) {
  const std::string host = host_of(options.listen);
  if (!options.metrics_listen.empty()) {
    const std::string metrics_host = host_of(options.metrics_listen);
    metrics_address_ =
        fmt::format("{}:{}", metrics_host, parts_->metrics.serve(options.metrics_listen));
  }

  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(options.listen, grpc::InsecureServerCredentials(), &port);
  // Otherwise a second server would bind the same port, and each would get some of the clients.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kWindowBytes);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, kWindowBytes);
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  builder.RegisterService(parts_->service.get());
  parts_->grpc = builder.BuildAndStart();
  if (!parts_->grpc) {
    fail(ErrorCode::kUnavailable,
         "cannot listen on {}: the port is taken, or the address is not this machine's",
         options.listen);
  }
  parts_->grpc->GetHealthCheckService()->SetServingStatus(service_name(), true);
  address_ = fmt::format("{}:{}", host, port);
}

Server::~Server() {
  parts_->grpc->GetHealthCheckService()->Shutdown();
  parts_->stopping.request_stop();
  parts_->grpc->Shutdown(std::chrono::system_clock::now() + grace_period_);
}

}  // namespace tensorhold
