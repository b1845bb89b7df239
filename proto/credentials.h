// The files and the tokens that servers and clients prove themselves with. gRPC would only log a
// mistake in one, and then fail to connect.
#pragma once

#include <string>
#include <string_view>

namespace tensorhold::wire {

inline constexpr const char* kAuthorization = "authorization";

/// Refuses what a header cannot carry, without showing it.
void check_token(std::string_view token);

/// The content of a small file.
std::string read_credential(const std::string& path);

/// The same, for a PEM file of certificates.
std::string read_certificates(const std::string& path);

struct Identity {
  std::string certificates;
  std::string key;
};

/// Refuses a key that is encrypted, or that is not the first certificate's.
Identity read_identity(const std::string& certificates_path, const std::string& key_path);

}  // namespace tensorhold::wire
