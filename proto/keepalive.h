// Noticing that the other end's machine has vanished, which sends no word of it.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "engine/core/descriptor.h"

namespace tensorhold::wire {

/// The other end is probed after this long without a word, and given as long again to answer.
inline constexpr int kKeepaliveSeconds = 30;
inline constexpr int kKeepaliveMilliseconds = 1000 * kKeepaliveSeconds;

/// Has TCP probe it. A socket of another kind is left as it is.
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
