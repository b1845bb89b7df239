// What an address stands for: HOST:PORT, or unix:PATH.
#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tensorhold::wire {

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

/// Empty unless the address is unix:PATH.
std::optional<std::string> socket_path(const std::string& address);

/// Gives nothing if the host is not known, or the path is too long for a socket.
std::vector<Endpoint> resolve(const std::string& address);

/// Whether only this machine can reach it. False for a host that is not known.
bool is_local(const std::string& address);

}  // namespace tensorhold::wire
