"""Limits on memory and on calls, and clients that leave in the middle."""

import contextlib
import io
import resource
import socket
import subprocess
import time

import grpc
import numpy as np
import pytest

import tensorhold
from arrays import assert_same_bits
from servers import (
    BIN,
    IS_LONG,
    Server,
    clean_environment,
    memory_used,
    require_gpu,
    run_command,
    wait_until,
)
from stripes import SERVICE, OpenPut, replies, serialize, unary
from tensorhold.v1 import tensorhold_pb2 as pb

MIB = 1 << 20


def test_a_full_host_names_the_bytes_and_keeps_the_inputs():
    with Server("--devices", "cpu", "--host-memory-limit", "1MB") as server, server.connect() as h:
        h.put("x", np.arange(100_000))
        with pytest.raises(tensorhold.ResourceExhaustedError, match=r"200000 bytes free.* 800000"):
            h.run("negative", ["x"], ["y"])
        assert_same_bits(h.get("x"), np.arange(100_000))
        assert memory_used(h) == 800_000


def test_a_working_set_of_three_times_the_gpu_gives_right_results():
    require_gpu()
    source = np.random.default_rng(1)
    arrays = {f"x{i}": source.integers(1000, size=MIB) for i in range(24)}
    flags = ["--devices", "cuda:0", "--device-memory-limit", "64MiB"]
    with Server(*flags) as server, server.connect() as hold:
        for name, array in arrays.items():
            hold.put(name, array)
        for _ in range(200):
            a, b, result = source.choice(list(arrays), 3).tolist()
            assert hold.run("subtract", [a, b], [result]).devices == ("cuda:0",)
            arrays[result] = arrays[a] - arrays[b]
        assert hold.run("vstack", list(arrays), ["all"]).devices == ("cpu",)
        assert_same_bits(hold.get("all"), np.vstack(list(arrays.values())))


@pytest.mark.parametrize(
    ("shared_memory", "express"), [("on", "on"), ("off", "on"), ("off", "off")]
)
def test_clients_killed_in_an_upload_leave_memory_as_it_was(server, hold, shared_memory, express):
    file = io.BytesIO()
    np.save(file, np.ones(5 * MIB))
    hold.put("x", np.zeros(3))
    flags = ["--server", server.address, "--shared-memory", shared_memory, "--express", express]

    def kill_ten():
        with contextlib.ExitStack() as clients:
            for _ in range(10):
                words = [BIN / "tensorhold", *flags, "put", "x", "-"]
                client = subprocess.Popen(words, stdin=subprocess.PIPE, env=clean_environment())
                clients.enter_context(client)
                clients.callback(client.kill)
                client.stdin.write(file.getbuffer()[: 20 * MIB])
                client.stdin.flush()
            wait_until(lambda: memory_used(hold) > 400 * MIB)
        wait_until(lambda: memory_used(hold) == 24)

    before = server.resident_bytes()
    for _ in range(10 if IS_LONG else 1):
        kill_ten()
    assert_same_bits(hold.get("x"), np.zeros(3))
    if IS_LONG:  # Freed blocks are cached for some seconds.
        wait_until(lambda: server.resident_bytes() - before < 128 * MIB)


def test_uploads_reuse_the_memory_of_their_messages(tmp_path):
    np.save(file := tmp_path / "x.npy", np.ones(8 * MIB))
    with Server("--devices", "cpu") as server:
        before = server.resident_bytes()
        for _ in range(50):
            run_command(
                server.address, "--shared-memory", "off", "--express", "off", "put", "x", file
            )
            # Two versions of the array, and a few messages for each connection in each arena.
            assert server.resident_bytes() - before < 512 * MIB


def test_a_deadline_frees_what_the_call_held(channel, hold):
    def stall():
        yield pb.PutRequest(arrays=[pb.ArraySpec(name="x", dtype=pb.DTYPE_INT8, shape=[MIB])])
        wait_until(lambda: has_ended)

    has_ended = False
    call = channel.stream_unary(SERVICE + "Put", serialize).future(stall(), timeout=1)
    wait_until(lambda: memory_used(hold) == MIB or call.done())
    assert call.code() == grpc.StatusCode.DEADLINE_EXCEEDED
    wait_until(lambda: memory_used(hold) == 0)
    has_ended = True


def succeeds(call):
    with contextlib.suppress(tensorhold.ResourceExhaustedError):
        call()
        return True
    return False


def test_calls_past_the_limit_are_refused_until_one_ends():
    with (
        Server("--devices", "cpu", "--max-calls", "2") as server,
        server.open_channel() as channel,
        server.connect() as hold,
    ):
        uploads = [OpenPut(channel, 1) for _ in range(2)]
        with pytest.raises(tensorhold.ResourceExhaustedError, match="calls in progress"):
            hold.list()
        for upload in uploads:
            upload.cancel()
        wait_until(lambda: succeeds(hold.list))


def test_waits_past_the_limit_are_refused_and_work_goes_on(tmp_path):
    with (
        Server("--devices", "cpu", "--max-waits", "2") as server,
        server.open_channel() as channel,
        server.connect() as hold,
    ):
        sessions = [replies(channel, "OpenSession", pb.OpenSessionRequest()) for _ in range(2)]
        assert all(next(session).session for session in sessions)
        hold.put("x", np.ones(MIB))
        run_command(server.address, "get", "x", tmp_path / "x.npy")
        with pytest.raises(tensorhold.ResourceExhaustedError, match="waits and sessions"):
            hold.wait("x")
        sessions[0].cancel()
        wait_until(lambda: succeeds(lambda: hold.wait("x")))


def test_uploads_that_fill_the_calls_leave_room_for_their_stripes():
    with Server("--devices", "cpu", "--max-calls", "1") as server, server.open_channel() as channel:
        upload = OpenPut(channel, 1)
        upload.write(0, b"!")
        assert upload.commit() > 0


def test_the_requests_of_calls_that_stay_open_are_counted():
    padding = b"\xfa\x7f\x80\x80\x80\x14" + bytes(40 * MIB)  # A field that is not known.
    with Server("--host-memory-limit", "64MiB") as server, server.open_channel() as channel:
        start = channel.unary_stream(SERVICE + "OpenSession")
        sessions = [start(padding) for _ in range(6)]
        assert all(next(session) for session in sessions)
        with pytest.raises(grpc.RpcError, match="bytes of requests in progress"):
            next(start(padding))


def test_connections_past_the_limit_on_files_stop_neither_snapshots_nor_later_clients(tmp_path):
    with Server("--devices", "cpu", "--data-dir", tmp_path) as server, server.connect() as hold:
        hold.put("x", np.ones(1))
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (128, 128))
        with contextlib.ExitStack() as connections:
            for _ in range(150):
                connections.enter_context(socket.create_connection(server.address.split(":")))
            wait_until(lambda: "refusing connections" in server.log)
            with pytest.raises(tensorhold.ResourceExhaustedError, match="open files"):
                hold.allocate(1)
            assert hold.snapshot().written_array_count == 1
        with server.connect() as later:
            assert "x" in later


def test_arrays_past_the_limit_are_refused_whole():
    with Server("--devices", "cpu", "--max-arrays", "3") as server, server.connect() as hold:
        hold.put("a/", dict.fromkeys("xy", np.ones(1)))
        with pytest.raises(tensorhold.ResourceExhaustedError, match="limit of 3"):
            hold.put("b/", dict.fromkeys("xy", np.ones(1)))
        hold.put("a/", dict.fromkeys("uvw", np.ones(1)))
        assert [info.name for info in hold.list()] == ["a/u", "a/v", "a/w"]


def test_a_message_that_would_swell_is_refused_unparsed(server, channel):
    empty_ops = b"\x0a\x00" * (16 * MIB)
    with pytest.raises(grpc.RpcError, match="limit of 2000000 fields"):
        channel.unary_unary(SERVICE + "Execute")(empty_ops)


def test_a_compressed_message_is_refused(channel):
    call = channel.unary_unary(SERVICE + "Execute", serialize)
    with pytest.raises(grpc.RpcError, match="UNIMPLEMENTED"):
        call(pb.ExecuteRequest(temporaries=["t"] * 1000), compression=grpc.Compression.Gzip)


@pytest.mark.parametrize("pings", [True, False])
def test_an_idle_connection_survives(server, pings):
    ping_ms, seconds = (10_000, 70) if IS_LONG else (100, 1.5)
    options = [
        ("grpc.keepalive_time_ms", ping_ms),
        ("grpc.keepalive_permit_without_calls", 1),
        ("grpc.http2.max_pings_without_data", 0),
    ]
    states = []
    with server.open_channel(*options * pings) as channel:
        unary(channel, "ListOps", pb.ListOpsRequest())
        channel.subscribe(states.append)
        time.sleep(seconds)
        channel.unsubscribe(states.append)
    assert states == [grpc.ChannelConnectivity.READY]


def test_names_stay_plain_text_on_a_terminal_and_in_the_log():
    with Server("--devices", "cpu", "--log-level", "debug") as server, server.connect() as hold:
        hold.put("a\u202e\u2028{}%n", np.ones(1))
        with pytest.raises(tensorhold.InvalidArgumentError, match=r"\\x1b\[2J\\x0a"):
            hold.put("\x1b[2J\n", np.ones(1))
        shown = run_command(server.address, "ls") + run_command(server.address, "ls", "--json")
        shown += run_command(server.address, "rm", "\x1b[2J\u202e", status=1) + server.log
    assert "{}%n" in shown
    assert shown.replace("\n", "").isprintable()
