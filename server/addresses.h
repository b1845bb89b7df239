// The addresses that the server listens on.
#pragma once

#include <string>

namespace tensorhold {

/// Refuses what is not HOST:PORT.
void check_tcp_address(const std::string& address);

/// Refuses what is neither that nor unix:PATH; and a path that is in use.
void check_grpc_address(const std::string& address);

/// A checked address, with the port that was bound in place of its own.
std::string with_port(const std::string& address, int port);

}  // namespace tensorhold
