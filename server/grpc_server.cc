#include "server/grpc_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <limits>

#include "engine/core/allowance.h"
#include "engine/core/byte_size.h"
#include "engine/core/fail.h"
#include "proto/grpc_setup.h"
#include "proto/keepalive.h"
#include "server/health.h"

namespace tensorhold {
namespace {

/// Clients send without a limit by default, so the server is more lenient than gRPC's 4 MiB.
constexpr int kMaxRequestBytes = 64 * kMiB;

/// Where there are only health checks, they may wait this long.
constexpr std::chrono::milliseconds kNapBetweenProbes{50};

/// More would only take cores from the threads that they hand their work to.
std::size_t count_pollers() { return std::clamp<std::size_t>(usable_cores() / 2, 2, 16); }

void configure(grpc::ServerBuilder& builder) {
  // Pings end the sessions, waits and uploads of a client that has vanished or is frozen.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, wire::kKeepaliveMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, wire::kKeepaliveMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // By default, gRPC hangs up on a client that pings more often than every 5 minutes.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  // The Gate limits calls. Later versions of gRPC would drop those of a burst before it saw them.
  for (const char* limit :
       {"grpc.server.max_pending_requests", "grpc.server.max_pending_requests_hard_limit"}) {
    builder.AddChannelArgument(limit, std::numeric_limits<int>::max());
  }
  // gRPC inflates a message whole before it looks at the size.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
}

}  // namespace

GrpcServer::GrpcServer(const std::vector<std::string>& addresses,
                       const std::shared_ptr<grpc::ServerCredentials>& credentials,
                       RawService* service, ExpressServer* express)
    : express_(express), health_(make_health_service(not_serving_.get_token())) {
  for (const std::string& address : addresses) listeners_.emplace_back(address);
  wire::keep_grpc_running();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  configure(builder);
  builder.SetMaxReceiveMessageSize(service != nullptr ? kMaxRequestBytes : kMaxHealthRequestBytes);
  acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD, credentials);
  builder.RegisterService(&health_->as_grpc());
  if (service != nullptr) builder.RegisterService(&service->as_grpc());
  queue_ = builder.AddCompletionQueue();
  server_ = builder.BuildAndStart();
  if (!server_) fail(ErrorCode::kUnavailable, "gRPC cannot start");
  switchboard_ = service != nullptr ? std::make_unique<Switchboard>(*queue_, count_pollers())
                                    : std::make_unique<Switchboard>(*queue_, 1, kNapBetweenProbes);
  try {
    start_serving(service);
  } catch (...) {
    shut_down(std::chrono::system_clock::now());
    throw;
  }
}

void GrpcServer::start_serving(RawService* service) {
  health_->serve(*switchboard_);
  if (service != nullptr) service->serve(*switchboard_);
  for (Listener& listener : listeners_) {
    listener.start([this](const Descriptor& listening, Descriptor connection) {
      const auto hand_on = [this, number = listening.number()](Descriptor socket) {
        accept(number, std::move(socket));
      };
      if (express_ == nullptr) return hand_on(std::move(connection));
      express_->take(std::move(connection), hand_on);
    });
  }
}

void GrpcServer::accept(int listening, Descriptor connection) {
  grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters parameters{
      listening, connection.release(), {}};
  switchboard_->pollers.call_all();  // For its handshake.
  acceptor_->HandleNewConnection(&parameters);
}

GrpcServer::~GrpcServer() { shut_down(std::chrono::system_clock::now()); }

std::vector<std::string> GrpcServer::addresses() const {
  std::vector<std::string> bound;
  for (const Listener& listener : listeners_) bound.push_back(listener.address());
  return bound;
}

void GrpcServer::shut_down(std::chrono::system_clock::time_point deadline) {
  stop_listening();
  if (express_ != nullptr) express_->close();
  server_->Shutdown(deadline);
  switchboard_->await_last_exchange();
}

}  // namespace tensorhold
