"""Shared memory and Unix sockets."""

import fcntl
import gc
import mmap
import os
import socket
import subprocess
import sys

import grpc
import numpy as np
import pytest

import tensorhold
from arrays import assert_same_bits
from servers import BIN, METRICS, Server, in_own_network, memory_used, run_command, wait_until
from stripes import OpenGet, OpenPut, replies, unary
from tensorhold.v1 import tensorhold_pb2 as pb

LARGE = np.arange(1_000_000.0)


class Memory:
    """Shared memory by hand."""

    def __init__(self, channel, size):
        self.call = replies(
            channel, "OpenSharedMemory", pb.OpenSharedMemoryRequest(size_bytes=size)
        )
        self.ticket = next(self.call).ticket
        info = unary(channel, "GetServerInfo", pb.GetServerInfoRequest())
        self.desk = "\0" + pb.GetServerInfoResponse.FromString(info).shared_memory_socket

    def fetch(self, ticket, seconds=60):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as own:
            own.bind("")
            own.settimeout(seconds)
            own.sendto(ticket.encode(), self.desk)
            return os.fdopen(socket.recv_fds(own, 1, 1)[1][0], "r+b", buffering=0)

    def range(self, offset, size):
        return pb.SharedRange(ticket=self.ticket, offset=offset, size_bytes=size)


@pytest.fixture
def memory(channel, hold):
    opened = Memory(channel, 16)
    yield opened
    opened.call.cancel()


def test_stripes_move_through_any_ranges(channel, hold, memory):
    with memory.fetch(memory.ticket) as file, mmap.mmap(file.fileno(), 16) as mapped:
        mapped[:] = b"0123456789abcdef"
        upload = OpenPut(channel, 6)
        upload.copy(1, 5, memory.range(13, 3), memory.range(0, 0), memory.range(1, 2))
        upload.write(0, b"!")
        upload.commit()
        OpenGet(channel).copy(0, 6, memory.range(10, 6))
        assert mapped[:] == b"0123456789!def12"


@pytest.mark.parametrize(
    ("offset", "size", "cause"),
    [
        (9, 8, "outside"),
        (2**64 - 4, 8, "outside"),
        (4, 2**64 - 2, "outside"),
        (0, 7, "ranges have 7"),
    ],
)
def test_a_range_is_checked(channel, hold, memory, offset, size, cause):
    hold.put("x", np.ones(8, np.uint8))
    for transfer in OpenPut(channel, 8), OpenGet(channel):
        with pytest.raises(grpc.RpcError, match=cause):
            transfer.copy(0, 8, memory.range(offset, size))
        with pytest.raises(grpc.RpcError, match="no open shared memory"):
            transfer.copy(0, 8, pb.SharedRange(ticket="/etc/hostname", size_bytes=8))
        transfer.call.cancel()


def test_the_file_is_sealed_and_goes_once_to_its_ticket_alone(memory):
    with pytest.raises(TimeoutError):
        memory.fetch("0" * 32, seconds=0.2)
    with memory.fetch(memory.ticket) as file:
        for size in (0, 4096):
            with pytest.raises(PermissionError):
                file.truncate(size)
    with pytest.raises(TimeoutError):
        memory.fetch(memory.ticket, seconds=0.2)


def test_an_allocated_array_counts_while_any_view_is_left(server, hold):
    wait_until(lambda: memory_used(hold) == 0)
    array = hold.allocate(LARGE.shape)
    array[:] = LARGE
    view = array[1000:]
    del array
    hold.put("x", view)
    # No buffers were needed.
    assert memory_used(hold) == LARGE.nbytes + view.nbytes
    view[:] = 0
    assert_same_bits(hold.get("x", out=view), LARGE[1000:])
    del view
    gc.collect()
    hold.delete("x")
    wait_until(lambda: memory_used(hold) == 0)


def test_a_python_without_the_names_of_seals_shares_memory(hold, monkeypatch):
    for name in ("F_GET_SEALS", "F_SEAL_SHRINK"):
        monkeypatch.delattr(fcntl, name, raising=False)
    wait_until(lambda: memory_used(hold) == 0)
    array = hold.allocate(1 << 20, np.uint8)
    assert memory_used(hold) == array.nbytes


def test_an_allocated_array_outlives_its_client(server, hold):
    with tensorhold.connect(server.address) as other:
        array = other.allocate(LARGE.shape)
        array[:] = LARGE
    wait_until(lambda: memory_used(hold) == 0)
    hold.put("x", array)
    assert_same_bits(hold.get("x"), LARGE)


def test_a_client_that_is_killed_leaves_no_memory(server, hold):
    program = """
import sys, numpy as np, tensorhold
hold = tensorhold.connect(sys.argv[1])
model = {"shared": hold.allocate(1 << 22), "own": np.ones(1 << 22)}
while True:
    hold.put("x/", model)
    print(flush=True)
    hold.get("x/", out=model)
"""
    for _ in range(3):
        words = [sys.executable, "-c", program, server.address]
        with subprocess.Popen(words, stdout=subprocess.PIPE) as client:
            client.stdout.readline()
            assert "memfd:tensorhold" in server.mappings()
            client.kill()
        wait_until(lambda: memory_used(hold) == 2 * 8 << 22)
        wait_until(lambda: "memfd:tensorhold" not in server.mappings())


def test_shared_memory_stays_within_the_hosts_limit():
    with (
        Server("--devices", "cpu", "--host-memory-limit", "20MB", *METRICS) as server,
        tensorhold.connect(server.address) as hold,
    ):
        with pytest.raises(tensorhold.ResourceExhaustedError, match="limit of 20000000"):
            hold.allocate(20_000_001, np.uint8)
        hold.put("x", LARGE)
        assert (server.bytes_moved()["express_put"], memory_used(hold)) == (LARGE.nbytes,) * 2


def test_clients_use_the_network_if_the_server_shares_nothing(tmp_path):
    with (
        Server("--devices", "cpu", "--shared-memory", "off", *METRICS) as server,
        tensorhold.connect(server.address) as hold,
    ):
        array = hold.allocate(LARGE.shape)
        array[:] = LARGE
        hold.put("x", array)
        run_command(server.address, "get", "x", tmp_path / "x.npy")
        assert_same_bits(np.load(tmp_path / "x.npy"), LARGE)
        assert (
            server.bytes_moved()["express_put"]
            == server.bytes_moved()["express_get"]
            == LARGE.nbytes
        )


def test_a_unix_socket_serves_another_container_without_shared_memory(tmp_path):
    address = f"unix:{tmp_path}/socket"
    with Server("--devices", "cpu", *METRICS, listen=f"127.0.0.1:0,{address}") as server:
        with tensorhold.connect(address) as hold:
            hold.put("x", LARGE)
        assert server.bytes_moved()["shared_put"] == LARGE.nbytes

        apart = in_own_network()
        program = (
            f"import tensorhold; assert tensorhold.connect({address!r}).get('x')[-1] == 999_999"
        )
        subprocess.run([*apart, sys.executable, "-c", program], check=True)
        command = [BIN / "tensorhold", "--server", address, "get", "x", tmp_path / "x.npy"]
        subprocess.run([*apart, *command], check=True)
        assert server.bytes_moved()["express_get"] == 2 * LARGE.nbytes


def test_a_socket_is_taken_over_only_from_a_server_that_is_dead(tmp_path):
    def refusal(path):
        words = [BIN / "tensorhold-server", "--devices", "cpu", "--listen", f"unix:{path}"]
        return subprocess.run(words, capture_output=True, text=True, timeout=60, check=False).stderr

    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(tmp_path / "socket"))
    (tmp_path / "file").write_text("precious")
    with Server("--devices", "cpu", listen=f"unix:{tmp_path}/socket") as server:
        assert "another program does" in refusal(tmp_path / "socket")
        assert "not a socket" in refusal(tmp_path / "file")
        assert "No such file" in refusal(tmp_path / "missing" / "socket")
        assert "cpu" in run_command(server.address, "info")
    assert (tmp_path / "file").read_text() == "precious"


def test_tied_arrays_can_be_filled(hold):
    hold.put("tied/", {"a": LARGE, "b": LARGE})
    array = hold.allocate(LARGE.shape)
    hold.get("tied/", out={"a": array, "b": array})
    assert_same_bits(array, LARGE)
