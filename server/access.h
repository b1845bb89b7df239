// Who may reach the server.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace grpc {
class ServerCredentials;
}

namespace tensorhold {

/// Each text is the path of a file, or empty.
struct AccessOptions {
  std::string tls_cert{};
  std::string tls_key{};
  /// Clients must have a certificate that one of these has signed.
  std::string tls_client_ca{};
  std::string token_file{};
  /// Allows other machines in with neither that nor a token.
  bool is_insecure = false;
};

/// For all of these checked addresses. Refuses to leave one that other machines can reach open to
/// anyone, unless the options say so.
std::shared_ptr<grpc::ServerCredentials> make_credentials(
    const AccessOptions& options, const std::vector<std::string>& addresses);

}  // namespace tensorhold
