#include "server/grpc_server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>

#include "engine/core/byte_size.h"
#include "engine/core/fail.h"
#include "proto/grpc_setup.h"
#include "server/service.h"

namespace tensorhold {
namespace {

/// Clients send without a limit by default, so the server is more lenient than gRPC's 4 MiB.
constexpr int kMaxRequestBytes = 64 * kMiB;

/// A client with a call open is pinged after this long without a word, and given as long again to
/// answer. That ends the sessions, waits and uploads of one whose machine has vanished.
constexpr int kKeepaliveMilliseconds = 30'000;

void configure(grpc::ServerBuilder& builder) {
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveMilliseconds);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // By default, gRPC hangs up on a client that pings more often than every 5 minutes.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  // gRPC inflates a message whole before it looks at the size.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
}

}  // namespace

GrpcServer::GrpcServer(const std::vector<std::string>& addresses,
                       const std::shared_ptr<grpc::ServerCredentials>& credentials,
                       grpc::Service* service) {
  for (const std::string& address : addresses) {
    listeners_.emplace_back(address, std::chrono::milliseconds(kKeepaliveMilliseconds));
  }
  wire::keep_grpc_running();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  configure(builder);
  acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD, credentials);
  if (service != nullptr) builder.RegisterService(service);
  server_ = builder.BuildAndStart();
  if (!server_) fail(ErrorCode::kUnavailable, "gRPC cannot start");
  server_->GetHealthCheckService()->SetServingStatus(service_name(), true);

  for (Listener& listener : listeners_) {
    listener.start([this](const Descriptor& listening, Descriptor connection) {
      grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters parameters{
          listening.number(), connection.release(), {}};
      acceptor_->HandleNewConnection(&parameters);
    });
  }
}

std::vector<std::string> GrpcServer::addresses() const {
  std::vector<std::string> bound;
  for (const Listener& listener : listeners_) bound.push_back(listener.address());
  return bound;
}

void GrpcServer::report_not_serving() { server_->GetHealthCheckService()->Shutdown(); }

void GrpcServer::shut_down(std::chrono::system_clock::time_point deadline) {
  stop_listening();
  server_->Shutdown(deadline);
}

}  // namespace tensorhold
