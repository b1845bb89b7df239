#include "server/addresses.h"

#include <sys/un.h>

#include <cerrno>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <string_view>

#include "engine/core/descriptor.h"
#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "proto/endpoints.h"

namespace tensorhold {
namespace {

void check_socket_path(const std::string& path) {
  constexpr std::size_t kMaxBytes = sizeof(sockaddr_un::sun_path) - 1;
  // Clients read the address as a URI.
  if (path.empty() || path.size() > kMaxBytes || path.starts_with("//") ||
      path.find_first_of("%?#") != std::string::npos) {
    reject("the path of a socket has 1 to {} bytes, and none of %, ? and #; {} will not do",
           kMaxBytes, quote(path));
  }
  std::error_code unreadable;
  const auto status = std::filesystem::status(path, unreadable);
  if (!exists(status)) return;
  if (!is_socket(status)) reject("{} exists, and is not a socket", quote(path));

  wire::Endpoint endpoint = wire::resolve("unix:" + path).at(0);
  const Descriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (connect(probe.number(), endpoint.get(), endpoint.size) == 0 || errno != ECONNREFUSED) {
    fail(ErrorCode::kUnavailable, "cannot listen on {}: another program does", quote(path));
  }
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
  const auto path = wire::socket_path(address);
  path ? check_socket_path(*path) : check_tcp_address(address);
}

std::string with_port(const std::string& address, int port) {
  if (wire::socket_path(address)) return address;
  return fmt::format("{}:{}", address.substr(0, address.rfind(':')), port);
}

}  // namespace tensorhold
