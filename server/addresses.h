// The addresses that the server listens on.
#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tensorhold {

/// The address of a socket, of any family.
struct Endpoint {
  sockaddr_storage storage{};
  socklen_t size = 0;

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  int family() const { return storage.ss_family; }

  /// 0 for a Unix socket, which cannot be given one.
  std::uint16_t port() const;
  void set_port(std::uint16_t port);
};

/// Refuses what is not HOST:PORT.
void check_tcp_address(const std::string& address);

/// Refuses what is neither that nor unix:PATH; and a path that is in use.
void check_grpc_address(const std::string& address);

/// Empty unless the address is unix:PATH.
std::optional<std::string> socket_path(const std::string& address);

/// What a checked address stands for, which is nothing if its host is not known.
std::vector<Endpoint> resolve(const std::string& address);

/// Whether only this machine can reach a checked address. False for a host that is not known.
bool is_local(const std::string& address);

/// A checked address, with the port that was bound in place of its own.
std::string with_port(const std::string& address, int port);

}  // namespace tensorhold
