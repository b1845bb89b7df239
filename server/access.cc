#include "server/access.h"

#include <grpcpp/security/server_credentials.h>
#include <spdlog/spdlog.h>

#include <utility>

#include "engine/core/fail.h"
#include "proto/credentials.h"
#include "proto/endpoints.h"

namespace tensorhold {
namespace {

void check_exposure(const AccessOptions& options, const std::string& address) {
  if (wire::is_local(address) || !options.tls_client_ca.empty()) return;
  if (!options.token_file.empty()) {
    if (options.tls_cert.empty())
      spdlog::warn("without --tls-cert, tokens and arrays reach {} unencrypted", address);
  } else if (options.is_insecure) {
    spdlog::warn("whoever can reach {} may read and change every array", address);
  } else {
    reject(
        "other machines could reach {}, and read and change every array; give --token-file or "
        "--tls-client-ca, or allow that with --insecure",
        address);
  }
}

}  // namespace

std::shared_ptr<grpc::ServerCredentials> make_credentials(
    const AccessOptions& options, const std::vector<std::string>& addresses) {
  for (const std::string& address : addresses) check_exposure(options, address);
  if (options.tls_cert.empty() && options.tls_key.empty()) {
    if (!options.tls_client_ca.empty()) reject("--tls-client-ca needs --tls-cert and --tls-key");
    return grpc::InsecureServerCredentials();
  }
  grpc::SslServerCredentialsOptions tls;
  auto [certificates, key] = wire::read_identity(options.tls_cert, options.tls_key);
  tls.pem_key_cert_pairs.push_back({std::move(key), std::move(certificates)});
  if (!options.tls_client_ca.empty()) {
    tls.pem_root_certs = wire::read_certificates(options.tls_client_ca);
    tls.client_certificate_request = GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY;
  }
  return grpc::SslServerCredentials(tls);
}

}  // namespace tensorhold
