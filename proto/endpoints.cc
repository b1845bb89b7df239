#include "proto/endpoints.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <string_view>

namespace tensorhold::wire {
namespace {

constexpr std::string_view kUnix = "unix:";

std::vector<Endpoint> endpoints_at(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.size() >= sizeof address.sun_path) return {};
  std::ranges::copy(path, std::begin(address.sun_path));
  Endpoint endpoint{.size = sizeof address};
  std::memcpy(&endpoint.storage, &address, sizeof address);
  return {endpoint};
}

bool is_local_endpoint(const Endpoint& endpoint) {
  constexpr std::uint8_t kLoopbackNetwork = 127;
  const auto& v4 = reinterpret_cast<const sockaddr_in&>(endpoint.storage);
  const auto& v6 = reinterpret_cast<const sockaddr_in6&>(endpoint.storage);
  switch (endpoint.family()) {
    case AF_INET: return ntohl(v4.sin_addr.s_addr) >> 24U == kLoopbackNetwork;
    case AF_INET6: return IN6_IS_ADDR_LOOPBACK(&v6.sin6_addr);
    default: return endpoint.family() == AF_UNIX;
  }
}

static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));

}  // namespace

std::uint16_t Endpoint::port() const {
  return family() == AF_UNIX ? 0 : ntohs(reinterpret_cast<const sockaddr_in&>(storage).sin_port);
}

void Endpoint::set_port(std::uint16_t port) {
  reinterpret_cast<sockaddr_in&>(storage).sin_port = htons(port);
}

std::optional<std::string> socket_path(const std::string& address) {
  if (!address.starts_with(kUnix)) return std::nullopt;
  return address.substr(kUnix.size() + (address.starts_with("unix:///") ? 2 : 0));
}

std::vector<Endpoint> resolve(const std::string& address) {
  if (const auto path = socket_path(address)) return endpoints_at(*path);
  const std::size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (getaddrinfo(host.c_str(), address.substr(colon + 1).c_str(), &hints, &first) != 0) return {};
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);

  std::vector<Endpoint> endpoints;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    // A hosts file may list an address twice.
    const auto is_same = [&](const Endpoint& other) {
      return std::memcmp(&other.storage, each->ai_addr, each->ai_addrlen) == 0;
    };
    if (std::ranges::any_of(endpoints, is_same)) continue;
    endpoints.push_back({.size = each->ai_addrlen});
    std::memcpy(&endpoints.back().storage, each->ai_addr, each->ai_addrlen);
  }
  return endpoints;
}

bool is_local(const std::string& address) {
  const std::vector<Endpoint> endpoints = resolve(address);
  return !endpoints.empty() && std::ranges::all_of(endpoints, is_local_endpoint);
}

}  // namespace tensorhold::wire
