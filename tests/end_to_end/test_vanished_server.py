"""A client notices that its server's machine has gone without a word.

Run as a program, in a network namespace of its own, this is the trial that takes loopback down.
"""

import contextlib
import fcntl
import socket
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tensorhold
from faulty_link import FaultyLink
from servers import IS_LONG, Server, in_own_network, run_command, wait_until

LARGE = np.arange(1_000_000.0)
# 8 minutes to notice, and then retries, each of which may spend 20 seconds trying to connect.
PATIENCE = 800


def get_in_python(address, express, _folder):
    with (
        tensorhold.connect(address, connections=1, shared_memory=False, express=express) as far,
        pytest.raises(tensorhold.UnavailableError),
    ):
        far.get("x")


def get_by_command(address, express, folder):
    way = ["--connections", "1", "--shared-memory", "off", "--express", "on" if express else "off"]
    words = [*way, "get", "x", folder / "x.npy"]
    assert "UNAVAILABLE" in run_command(address, *words, status=1, timeout=PATIENCE)


def set_loopback(is_up):
    """Returns whether it was up."""
    get_flags, set_flags, request = 0x8913, 0x8914, struct.Struct("16sH22x")
    with socket.socket() as any_socket:
        _, flags = request.unpack(fcntl.ioctl(any_socket, get_flags, request.pack(b"lo", 0)))
        fcntl.ioctl(any_socket, set_flags, request.pack(b"lo", flags & ~1 | is_up))
    return bool(flags & 1)


def vanish_amid_downloads(folder):
    assert not set_loopback(True), "this is not a new network namespace"
    stalled, is_over = [], threading.Event()

    def stall(_up, down):
        if down > 1_000_000:
            stalled.append(down)
            is_over.wait()

    with contextlib.ExitStack() as stack:
        server = stack.enter_context(Server("--devices", "cpu"))
        stack.enter_context(server.connect()).put("x", LARGE)
        pool = stack.enter_context(ThreadPoolExecutor(4))
        stack.callback(is_over.set)
        stack.callback(set_loopback, True)
        downloads = []
        for get in (get_in_python, get_by_command):
            for express in (True, False):
                link = stack.enter_context(FaultyLink(server.address))
                link.cut_when = stall
                downloads.append(pool.submit(get, link.address, express, folder))
        wait_until(lambda: len(stalled) == len(downloads))
        time.sleep(1)  # Until all that the clients have sent is acknowledged.
        set_loopback(False)
        deadline = time.monotonic() + PATIENCE
        for download in downloads:
            download.result(deadline - time.monotonic())


@pytest.mark.skipif(not IS_LONG, reason="takes 9 minutes; set TENSORHOLD_TEST_LONG=1")
def test_calls_without_a_timeout_fail(tmp_path):
    words = [*in_own_network(), sys.executable, __file__, tmp_path]
    subprocess.run(words, check=True, timeout=2 * PATIENCE)


def ends_with_keepalive(address):
    """Returns the sockets to and from an address whose keepalive timer runs."""
    port, established, keepalive = f":{int(address.split(':')[1]):04X}", "01", "02"
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    return {
        (own, other)
        for _, own, other, state, _, timer, *_ in rows
        if state == established and timer.startswith(keepalive) and port in own + other
    }


def test_tcp_watches_both_ends_of_an_express_connection():
    def has_both_ends():
        ends = ends_with_keepalive(server.address)
        return any(end[::-1] in ends for end in ends)

    with Server("--devices", "cpu") as server, server.connect() as hold:
        hold.run("copy", [1], ["x"])
        wait_until(has_both_ends)


if __name__ == "__main__":
    vanish_amid_downloads(Path(sys.argv[1]))
