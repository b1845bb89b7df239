#include "client/cpp/dialer.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/support/client_interceptor.h>

#include <string_view>
#include <utility>
#include <vector>

#include "proto/credentials.h"

namespace tensorhold {
namespace {

namespace hooks = grpc::experimental;

/// Pings end the calls to a server that has vanished. A proxy may hang up on a client that pings
/// within 5 minutes, and on a slow link the answer waits behind the data.
constexpr int kQuietBeforePingMilliseconds = 6 * 60'000;
constexpr int kPatienceForPingMilliseconds = 2 * 60'000;

/// Gives a call its token. gRPC's own call credentials would refuse a channel without TLS.
class Bearer final : public hooks::Interceptor {
 public:
  explicit Bearer(const std::string& token) : token_(token) {}

  void Intercept(hooks::InterceptorBatchMethods* batch) override {
    if (batch->QueryInterceptionHookPoint(
            hooks::InterceptionHookPoints::PRE_SEND_INITIAL_METADATA)) {
      batch->GetSendInitialMetadata()->emplace(wire::kAuthorization, "Bearer " + token_);
    }
    batch->Proceed();
  }

 private:
  const std::string& token_;
};

class BearerFactory final : public hooks::ClientInterceptorFactoryInterface {
 public:
  explicit BearerFactory(std::string token) : token_(std::move(token)) {}

  hooks::Interceptor* CreateClientInterceptor(hooks::ClientRpcInfo* /*call*/) override {
    return new Bearer(token_);
  }

 private:
  std::string token_;
};

std::shared_ptr<grpc::ChannelCredentials> credentials_for(const std::optional<Tls>& tls) {
  if (!tls) return grpc::InsecureChannelCredentials();
  grpc::SslCredentialsOptions files;
  if (!tls->ca.empty()) files.pem_root_certs = wire::read_certificates(tls->ca);
  if (!tls->client_cert.empty() || !tls->client_key.empty()) {
    wire::Identity identity = wire::read_identity(tls->client_cert, tls->client_key);
    files.pem_cert_chain = std::move(identity.certificates);
    files.pem_private_key = std::move(identity.key);
  }
  return grpc::SslCredentials(files);
}

}  // namespace

Dialer::Dialer(std::string address, const ClientOptions& options,
               std::chrono::milliseconds longest_pause)
    : address_(std::move(address)),
      token_(options.token),
      uses_tls_(options.tls.has_value()),
      credentials_(credentials_for(options.tls)) {
  wire::check_token(token_);
  if (options.tls && !options.tls->server_name.empty()) {
    arguments_.SetSslTargetNameOverride(options.tls->server_name);
  } else if (options.tls && address_.starts_with("unix:")) {
    arguments_.SetSslTargetNameOverride("localhost");
  }
  // gRPC obeys http_proxy, even for this machine's own addresses, which no proxy can reach.
  if (address_.starts_with("127.") || address_.starts_with("localhost:") ||
      address_.starts_with("[::1]")) {
    arguments_.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  }
  // Otherwise channels with equal arguments would share one connection.
  arguments_.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments_.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments_.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, static_cast<int>(longest_pause.count()));
  arguments_.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kQuietBeforePingMilliseconds);
  arguments_.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPatienceForPingMilliseconds);
  arguments_.SetInt("grpc.http2.ping_timeout_ms", kPatienceForPingMilliseconds);
  arguments_.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
}

std::shared_ptr<grpc::Channel> Dialer::open_channel() const {
  std::vector<std::unique_ptr<hooks::ClientInterceptorFactoryInterface>> interceptors;
  if (!token_.empty()) interceptors.push_back(std::make_unique<BearerFactory>(token_));
  return hooks::CreateCustomChannelWithInterceptors(address_, credentials_, arguments_,
                                                    std::move(interceptors));
}

Error Dialer::explain(const Error& error) const {
  const std::string message = error.what();
  const auto says = [&](const char* text) { return message.find(text) != std::string::npos; };
  if (!says("Socket closed") && !says("reset by peer") && !says("Broken pipe")) return error;
  return {error.code(),
          message + (uses_tls_ ? "; the server may want a client certificate that "
                                 "it trusts, or may not use TLS"
                               : "; the server may want TLS, or have too many connections")};
}

}  // namespace tensorhold
