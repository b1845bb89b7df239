// The addresses that the server listens on.
#pragma once

#include <string>

namespace tensorhold {

/// Refuses what is not HOST:PORT. Left to itself, gRPC would wrap a port above 65535 and default a
/// missing one.
void check_tcp_address(const std::string& address);

/// Refuses what is neither that nor unix:PATH; and a path that is in use, whose socket gRPC would
/// take from a running server.
void check_grpc_address(const std::string& address);

/// Whether only this machine can reach a checked address. False for a host that is not known.
bool is_local(const std::string& address);

/// A checked address, with the port that was bound in place of its own.
std::string with_port(const std::string& address, int port);

}  // namespace tensorhold
