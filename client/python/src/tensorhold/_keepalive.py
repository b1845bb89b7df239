"""Noticing that a server's machine has vanished, which sends no word of it."""

import socket

# A proxy may hang up on a client that pings within 5 minutes, and on a slow link the answer waits
# behind the data.
KEEPALIVE_OPTIONS = (
    ("grpc.keepalive_time_ms", 6 * 60_000),
    ("grpc.keepalive_timeout_ms", 2 * 60_000),
    ("grpc.http2.ping_timeout_ms", 2 * 60_000),
    ("grpc.http2.max_pings_without_data", 0),
)
"""With these gRPC pings the server, while a call is open."""

# TCP's probes have neither drawback.
_SECONDS = 30


def keep_alive(connected: socket.socket) -> None:
    """Has TCP probe the server after a silence, and wait as long again for an answer."""
    connected.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in [
        ("TCP_KEEPIDLE", _SECONDS),
        ("TCP_KEEPINTVL", _SECONDS),
        ("TCP_USER_TIMEOUT", 1000 * _SECONDS),
    ]:
        if hasattr(socket, name):  # Not every system has each.
            connected.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
