#include "server/listener.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <system_error>
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/name.h"
#include "proto/endpoints.h"
#include "proto/keepalive.h"
#include "server/addresses.h"

namespace tensorhold {
namespace {

/// Returns 0, or the cause of the failure. The endpoint gets the port that was bound.
int listen_on(wire::Endpoint& endpoint, std::vector<Descriptor>& sockets) {
  Descriptor made(socket(endpoint.family(), SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!made) return errno;
  // Each fails for the families that do not have it. Connections inherit them.
  const auto set = [&](int level, int option, int value) {
    setsockopt(made.number(), level, option, &value, sizeof value);
  };
  set(SOL_SOCKET, SO_REUSEADDR, 1);
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(IPPROTO_IPV6, IPV6_V6ONLY, 0);
  wire::keep_alive(made);
  if (bind(made.number(), endpoint.get(), endpoint.size) != 0 ||
      listen(made.number(), SOMAXCONN) != 0 ||
      getsockname(made.number(), endpoint.get(), &endpoint.size) != 0) {
    return errno;
  }
  sockets.push_back(std::move(made));
  return 0;
}

std::string describe(int cause) {
  if (cause == 0) return "the host is not known";
  return cause == EADDRINUSE ? "the port is taken" : std::generic_category().message(cause);
}

}  // namespace

Listener::Listener(const std::string& address) : wakeup_(eventfd(0, EFD_CLOEXEC)) {
  if (!wakeup_) fail_with_errno(ErrorCode::kResourceExhausted, "listen");
  if (const auto path = wire::socket_path(address)) {
    check_grpc_address(address);  // Whatever is there is the socket of a server that has died.
    unlink(path->c_str());
  }
  int cause = 0;
  std::uint16_t port = 0;
  for (wire::Endpoint& endpoint : wire::resolve(address)) {
    if (port != 0) endpoint.set_port(port);
    cause = listen_on(endpoint, sockets_);
    if (cause == 0) port = endpoint.port();
    // Where IPv6 is off, "localhost" may still stand for ::1.
    if (cause != 0 && cause != EADDRNOTAVAIL && cause != EAFNOSUPPORT) {
      sockets_.clear();
      break;
    }
  }
  if (sockets_.empty()) {
    fail(ErrorCode::kUnavailable, "cannot listen on {}: {}", quote(address), describe(cause));
  }
  address_ = with_port(address, port);
}

Listener::~Listener() {
  if (const auto path = wire::socket_path(address_)) unlink(path->c_str());
}

void Listener::start(Accept accept) {
  thread_ = std::jthread(
      [this, accept = std::move(accept)](const std::stop_token& stop) { work(stop, accept); });
}

void Listener::work(const std::stop_token& stop, const Accept& accept) const {
  const std::stop_callback wake(stop, [this] { eventfd_write(wakeup_.number(), 1); });
  std::vector<pollfd> watched = {{wakeup_.number(), POLLIN, 0}};
  for (const Descriptor& listening : sockets_) watched.push_back({listening.number(), POLLIN, 0});

  std::chrono::steady_clock::time_point next_warning;
  while (!stop.stop_requested()) {
    poll(watched.data(), watched.size(), -1);
    for (const Descriptor& listening : sockets_) {
      Descriptor connection(
          accept4(listening.number(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
      if (!connection) {
        // The connection stays in the queue, so trying again at once would spin.
        if (errno != EAGAIN) std::this_thread::sleep_for(std::chrono::milliseconds(10));
      } else if (!connection.is_one_of_the_last()) {
        accept(listening, std::move(connection));
      } else if (const auto now = std::chrono::steady_clock::now(); now >= next_warning) {
        spdlog::warn("refusing connections, at the limit on open files (ulimit -n)");
        next_warning = now + std::chrono::minutes(1);
      }
    }
  }
}

void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace tensorhold
