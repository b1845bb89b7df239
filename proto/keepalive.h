// Noticing that the other end's machine has vanished, which sends no word of it.
#pragma once

#include <grpc/grpc.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <array>
#include <utility>

#include "engine/core/descriptor.h"

namespace tensorhold::wire {

/// The other end is probed after this long without a word, and given as long again to answer.
inline constexpr int kKeepaliveSeconds = 30;
inline constexpr int kKeepaliveMilliseconds = 1000 * kKeepaliveSeconds;

/// The arguments with which gRPC does that, while a call is open.
inline constexpr std::array<std::pair<const char*, int>, 3> kKeepaliveArguments = {{
    {GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMilliseconds},
    {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveMilliseconds},
    {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
}};

/// Has TCP do it. A socket of another kind is left as it is.
inline void keep_alive(const Descriptor& socket) {
  const auto set = [&](int level, int option, int value) {
    setsockopt(socket.number(), level, option, &value, sizeof value);
  };
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, kKeepaliveSeconds);
  set(IPPROTO_TCP, TCP_KEEPINTVL, kKeepaliveSeconds);
  set(IPPROTO_TCP, TCP_USER_TIMEOUT, kKeepaliveMilliseconds);
}

}  // namespace tensorhold::wire
