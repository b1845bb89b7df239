#include "server/addresses.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

#include "engine/core/descriptor.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"

namespace tensorhold {
namespace {

constexpr std::string_view kUnix = "unix:";

void check_socket_path(std::string_view path) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.starts_with("///")) path.remove_prefix(2);
  // gRPC reads the address as a URI.
  if (path.empty() || path.size() >= sizeof address.sun_path || path.starts_with("//") ||
      path.find_first_of("%?#") != std::string_view::npos) {
    reject("the path of a socket has 1 to {} bytes, and none of %, ? and #; {} will not do",
           sizeof address.sun_path - 1, quote(path));
  }
  std::error_code unreadable;
  const auto status = std::filesystem::status(path, unreadable);
  if (!exists(status)) return;
  if (!is_socket(status)) reject("{} exists, and is not a socket", quote(path));

  std::ranges::copy(path, std::begin(address.sun_path));
  const Descriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (connect(probe.number(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 ||
      errno != ECONNREFUSED) {
    fail(ErrorCode::kUnavailable, "cannot listen on {}: another program does", quote(path));
  }
}

bool is_loopback(const sockaddr& address) {
  constexpr std::uint8_t kLoopbackNetwork = 127;
  if (address.sa_family == AF_INET) {
    return ntohl(reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr) >> 24U ==
           kLoopbackNetwork;
  }
  return address.sa_family == AF_INET6 &&
         IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6&>(address).sin6_addr);
}

}  // namespace

void check_tcp_address(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  if (colon != std::string::npos && colon > 0) {
    const std::string_view digits = std::string_view(address).substr(colon + 1);
    std::uint16_t port = 0;
    const auto [stop, error] = std::from_chars(digits.begin(), digits.end(), port);
    if (error == std::errc{} && stop == digits.end()) return;
  }
  reject("{} is not HOST:PORT", quote(address));
}

void check_grpc_address(const std::string& address) {
  if (!address.starts_with(kUnix)) return check_tcp_address(address);
  check_socket_path(std::string_view(address).substr(kUnix.size()));
}

bool is_local(const std::string& address) {
  if (address.starts_with(kUnix)) return true;
  std::string host = address.substr(0, address.rfind(':'));
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  addrinfo* first = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, nullptr, &first) != 0) return false;
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    if (!is_loopback(*each->ai_addr)) return false;
  }
  return true;
}

std::string with_port(const std::string& address, int port) {
  if (address.starts_with(kUnix)) return address;
  return fmt::format("{}:{}", address.substr(0, address.rfind(':')), port);
}

}  // namespace tensorhold
