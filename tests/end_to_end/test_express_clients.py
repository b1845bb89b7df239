"""When clients use express connections, and what they do when those fail."""

import contextlib
import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorhold
from arrays import assert_same_bits
from faulty_link import FaultyLink
from servers import METRICS, Server, run_command, wait_until
from tensorhold import Op
from tensorhold._express import Line

LARGE = np.arange(3_000_000.0)


@pytest.fixture
def own_server():
    with Server("--devices", "cpu", "--shared-memory", "off", *METRICS) as server:
        yield server
        server.process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def alarms(handler, delay, interval=0):
    earlier = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, delay, interval)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)


def paths_taken(server):
    return {path for path, count in server.bytes_moved().items() if count >= LARGE.nbytes}


def transfer_by_both_clients(address, folder):
    with tensorhold.connect(address, timeout=120, retry_for=0) as hold:
        hold.put("x", LARGE)
        hold["x"] += 1
        run_command(address, "get", "x", folder / "x.npy")
        run_command(address, "put", "y", folder / "x.npy")
        assert_same_bits(hold.get("y"), LARGE + 1)


def test_a_relay_of_bytes_passes_them(own_server, tmp_path):
    with FaultyLink(own_server.address) as link:
        transfer_by_both_clients(link.address, tmp_path)
    assert paths_taken(own_server) == {"express_put", "express_get"}


@pytest.mark.parametrize("answerer", ["HTTP/2", "another server", "nobody"])
def test_clients_use_grpc_if_something_else_gets_the_greeting(own_server, tmp_path, answerer):
    with contextlib.ExitStack() as stack:
        if answerer == "nobody":
            silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            elsewhere = f"127.0.0.1:{silent.getsockname()[1]}"
        else:
            switch = "off" if answerer == "HTTP/2" else "on"
            elsewhere = stack.enter_context(Server("--devices", "cpu", "--express", switch)).address
        link = stack.enter_context(FaultyLink(own_server.address, express_address=elsewhere))
        transfer_by_both_clients(link.address, tmp_path)
        assert paths_taken(own_server) == {"grpc_put", "grpc_get"}

        before = link.greetings
        with tensorhold.connect(link.address, timeout=1.9) as hold:  # Less than its patience.
            for _ in range(3):
                hold["x"] += 1
            assert hold.stats().waits == 0
        assert link.greetings == before + 1


def test_clients_use_grpc_if_the_server_takes_none(tmp_path):
    flags = ["--devices", "cpu", "--shared-memory", "off", "--express", "off", *METRICS]
    with Server(*flags) as server, FaultyLink(server.address) as link:
        transfer_by_both_clients(link.address, tmp_path)
        assert (paths_taken(server), link.greetings) == ({"grpc_put", "grpc_get"}, 0)
        with server.connect() as hold:
            hold["x"] += 1
            assert hold.stats().waits == 0


@pytest.mark.parametrize(("host", "path"), [("0.0.0.0", "grpc"), ("127.0.0.1", "express")])
def test_no_proxy_is_bypassed(own_server, monkeypatch, tmp_path, host, path):
    """The first host leads to this machine too, without being its loopback address."""
    proxy = {"https_proxy": "http://127.0.0.1:9", "no_proxy": host, "no_grpc_proxy": host}
    for name, value in proxy.items():
        monkeypatch.setenv(name, value)
    transfer_by_both_clients(own_server.address.replace("127.0.0.1", host), tmp_path)
    assert paths_taken(own_server) == {f"{path}_put", f"{path}_get"}


def test_a_transfer_that_takes_the_last_call_still_moves(tmp_path):
    with Server("--devices", "cpu", "--max-calls", "1") as server:
        np.save(tmp_path / "x.npy", LARGE)
        run_command(server.address, "--connections", "1", "put", "x", tmp_path / "x.npy")
        with server.connect(connections=1) as hold:
            assert_same_bits(hold.get("x"), LARGE)


def test_a_refused_op_keeps_its_connection(own_server):
    with FaultyLink(own_server.address) as link, tensorhold.connect(link.address) as hold:
        for _ in range(3):
            with pytest.raises(tensorhold.NotFoundError, match="missing"):
                hold.run("negative", ["missing"], ["x"])
            hold.run("copy", [1], ["x"])
        assert link.greetings == 1


def test_requests_of_any_size_from_any_number_of_threads_count_once(hold):
    hold.put("count", np.zeros(1))
    barrier = threading.Barrier(100)

    def count(size):
        barrier.wait()
        ops = [
            Op("max", [np.ones(size, np.uint8)], ["one"]),
            Op("add", ["count", "one"], ["count"]),
        ]
        return hold.execute(ops, temporaries=["one"], fetch=["count"]).fetched["count"].item()

    with ThreadPoolExecutor(100) as pool:
        assert sorted(pool.map(count, range(57_000, 67_000, 100))) == list(range(1, 101))


def test_a_connection_that_the_last_server_closed_is_not_used():
    with Server("--devices", "cpu") as first, first.connect(retry_for=0) as hold:
        hold.run("copy", [1], ["x"])
        first.process.terminate()
        first.process.wait(60)
        with Server("--devices", "cpu", listen=first.address):
            hold.run("copy", [2], ["x"])
            assert hold.get("x") == 2


def test_ops_follow_grpc_to_another_server(own_server):
    with (
        Server("--devices", "cpu") as other,
        FaultyLink(own_server.address) as link,
        tensorhold.connect(link.address, timeout=120) as hold,
    ):
        hold.run("copy", [1], ["x"])
        link.server_address = other.address
        link.cut_when = lambda *_: True  # The next call is gRPC's, so only its connection breaks.
        assert "x" not in hold
        hold.run("copy", [2], ["x"])
        assert (link.cuts, hold.get("x")) == (1, 2)


def test_timeouts_hold_among_signals_and_leave_no_descriptor_open(own_server):
    with own_server.connect(timeout=1) as hold:
        hold.run("copy", [1], ["a"])
        own_server.freeze()
        before = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
        with (
            alarms(lambda *_: None, 0.01, 0.01),
            pytest.raises(tensorhold.DeadlineExceededError) as caught,
        ):
            hold.run("copy", [2], ["a"])
        assert caught.tb  # It still holds the connection.
        assert len(os.listdir("/proc/self/fd")) < before  # noqa: PTH208


def test_the_reply_to_an_op_that_timed_out_is_not_taken_for_the_next(own_server):
    with own_server.connect(timeout=1) as hold:
        hold.run("copy", [1], ["a"])
        own_server.freeze()
        with pytest.raises(tensorhold.DeadlineExceededError):
            hold.execute([], fetch=["a"])
        own_server.process.send_signal(signal.SIGCONT)
        assert hold.execute([Op("copy", [2], ["b"])], fetch=["b"]).fetched == {"b": 2}


def test_nor_is_the_reply_to_one_that_was_interrupted(own_server):
    with own_server.connect() as hold:
        hold.run("copy", [1], ["a"])
        own_server.freeze()
        with alarms(signal.default_int_handler, 0.3), pytest.raises(KeyboardInterrupt):
            hold.execute([], fetch=["a"])
        own_server.process.send_signal(signal.SIGCONT)
        assert hold.execute([Op("copy", [2], ["b"])], fetch=["b"]).fetched == {"b": 2}


def test_closing_a_client_ends_the_op_of_another_thread(own_server):
    with ThreadPoolExecutor(1) as pool, own_server.connect(timeout=None) as hold:
        hold.run("copy", [1], ["a"])
        own_server.freeze()
        running = pool.submit(hold.run, "copy", [2], ["a"])
        wait_until(lambda: hold._core._channel.express._busy)
        hold.close()
        assert "the client is closed" in str(running.exception(60))
        with pytest.raises(tensorhold.FailedPreconditionError, match="the client is closed"):
            hold.run("copy", [3], ["a"])


@pytest.mark.parametrize("move", ["write_stripe", "read_stripe"])
def test_a_stripe_times_out_on_a_frozen_server(own_server, monkeypatch, move):
    original = getattr(Line, move)

    def frozen(*arguments):
        own_server.freeze()
        return original(*arguments)

    with own_server.connect() as patient:
        patient.put("x", LARGE)
    monkeypatch.setattr(Line, move, frozen)
    with (
        own_server.connect(timeout=2, connections=1) as hold,
        pytest.raises(tensorhold.DeadlineExceededError, match="did not answer in time"),
    ):
        hold.put("y", LARGE) if move == "write_stripe" else hold.get("x")
