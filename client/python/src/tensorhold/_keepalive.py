"""Noticing that a server's machine has vanished, which sends no word of it."""

import socket

# The server is probed after this long without a word, and given as long again to answer.
_SECONDS = 30

KEEPALIVE_OPTIONS = (
    ("grpc.keepalive_time_ms", 1000 * _SECONDS),
    ("grpc.keepalive_timeout_ms", 1000 * _SECONDS),
    ("grpc.http2.ping_timeout_ms", 1000 * _SECONDS),
    ("grpc.http2.max_pings_without_data", 0),
)
"""With these gRPC does it, while a call is open."""


def keep_alive(connected: socket.socket) -> None:
    """Has TCP do it."""
    connected.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in [
        ("TCP_KEEPIDLE", _SECONDS),
        ("TCP_KEEPINTVL", _SECONDS),
        ("TCP_USER_TIMEOUT", 1000 * _SECONDS),
    ]:
        if hasattr(socket, name):  # Not every system has each.
            connected.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
