"""Large transfers of the Python client, by each way."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import tensorhold
from arrays import assert_same_bits, assert_same_group
from servers import wait_until
from tensorhold._tape import Tape, data_of
from tensorhold.v1 import tensorhold_pb2 as pb

# Each is named for the path that the metrics give it.
WAYS = {
    "grpc, one": {"connections": 1, "shared_memory": False, "express": False},
    "grpc, three": {"connections": 3, "shared_memory": False, "express": False},
    "express, one": {"connections": 1, "shared_memory": False},
    "express, three": {"connections": 3, "shared_memory": False},
    "shared": {},
    "shared, through gRPC": {"express": False},
}


@pytest.fixture(params=WAYS)
def way(request):
    return request.param


@pytest.fixture
def client(server, hold, way):
    with tensorhold.connect(server.address, timeout=120, **WAYS[way]) as connected:
        yield connected


def noise(size, seed=0):
    return np.random.default_rng(seed).integers(256, size=size, dtype=np.uint8)


@pytest.mark.parametrize("size", [2 << 20, (2 << 20) + 1, 37_000_003])
def test_an_array_takes_the_way_that_was_asked_for(server, client, way, size):
    before = server.bytes_moved()
    client.put("x", noise(size))
    assert_same_bits(client.get("x"), noise(size))
    kind = way.partition(",")[0] if size > 2 << 20 else "grpc"
    moved = {path: n - before[path] for path, n in server.bytes_moved().items() if n > before[path]}
    assert moved == {kind + "_put": size, kind + "_get": size}


def test_a_group_mixes_allocated_arrays_with_others(client):
    shared = client.allocate(20_000_001, np.uint8)
    shared[:] = noise(shared.size)
    model = {f"small{i}": noise(i % 50, i).astype(["f2", "i8", "u1"][i % 3]) for i in range(2500)}
    model |= {"a": shared[:7], "b": shared[7:], "c": noise(9_000_001, 1)}
    model["d"] = np.arange(6.0).reshape(2, 3).astype(ml_dtypes.bfloat16)
    expected = {name: array.copy() for name, array in model.items()}
    client.put("model/", model)
    for array in model.values():
        array[...] = 0
    assert client.get("model/", out=model) is model
    for name, array in expected.items():
        assert_same_bits(model[name], array)


def test_only_a_slice_travels(server, client):
    data = noise(12_000_000).reshape(-1, 4)
    client.put("x", data)
    before = sum(server.bytes_moved().values())
    assert_same_bits(client.get(client["x"][:, 2], out=np.empty(len(data), np.uint8)), data[:, 2])
    assert sum(server.bytes_moved().values()) - before == len(data)


def test_readers_see_whole_versions_while_a_writer_replaces_and_changes_them(client):
    size = 10_000_000
    client.put("x", np.zeros(size, np.uint8))
    done = threading.Event()

    def write():
        while not done.is_set():
            client.put("x", np.full(size, 7, np.uint8))
            client["x"] += 1

    with ThreadPoolExecutor(3) as pool:
        writer = pool.submit(write)
        try:
            assert set(pool.map(lambda _: np.ptp(client.get("x")), range(20))) == {0}
        finally:
            done.set()
        writer.result()


@pytest.mark.parametrize(
    ("name", "out", "cause"),
    [
        (
            "g/a",
            np.ones((2, 3), np.float32),
            r"out is float32\[2, 3\], but must be float64\[2, 3\]",
        ),
        ("g/a", np.ones((3, 2)), r"must be float64\[2, 3\]"),
        ("g/a", np.ones((2, 3), ">f8"), "must be float64"),
        ("g/a", np.ones((3, 2)).T, "row-major"),
        ("g/a", np.broadcast_to(np.ones((2, 3)), (2, 3)), "writable"),
        ("g/a", [[1.0] * 3] * 2, "must be a NumPy array"),
        ("g/", np.ones((2, 3)), "must be a mapping"),
        ("g/", {}, "out has no 'a'"),
        ("g/", {"a": np.ones((2, 3)), "b": np.ones(1)}, "the group has no 'b'"),
    ],
)
def test_a_buffer_that_does_not_fit_is_refused_untouched(hold, name, out, cause):
    hold.put("g/a", np.zeros((2, 3)))
    with pytest.raises(tensorhold.InvalidArgumentError, match=cause):
        hold.get(name, out=out)
    assert all(np.all(np.equal(x, 1)) for x in (out.values() if isinstance(out, dict) else [out]))


def test_bad_settings_and_allocations_are_refused(hold):
    for connections in (0, 65, "8"):
        with pytest.raises(tensorhold.InvalidArgumentError, match="connections"):
            tensorhold.connect(connections=connections)
    for shape, dtype in [(-1, float), (3, complex), (3, "nothing"), (1.5, float)]:
        with pytest.raises(tensorhold.InvalidArgumentError):
            hold.allocate(shape, dtype)
    assert hold.allocate((0, 3)).shape == (0, 3)
    assert hold.allocate((), ml_dtypes.bfloat16).dtype == ml_dtypes.bfloat16


@pytest.mark.parametrize("size", [1, 127, 128, 16383, 16384, 1 << 20])
def test_messages_of_data_are_protobufs_own(size):
    data = noise(size)
    kind = pb.GetResponse
    (message,) = Tape([data[:1], data[1:]]).messages(kind.DATA_FIELD_NUMBER)
    assert message == kind(data=data.tobytes()).SerializeToString()
    other = kind(ticket="t", data=b"last").SerializeToString()
    for given in message, message + other, other + message:
        assert data_of(given, kind).tobytes() == kind.FromString(given).data


@pytest.fixture
def helped(server, hold, monkeypatch):
    """A client with a core to spare, so that three threads share its two lanes."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _pid: range(3))
    with tensorhold.connect(server.address, timeout=120, connections=2) as connected:
        yield connected


def test_threads_that_share_lanes_fill_new_arrays(helped):
    model = {str(i): noise(size, i) for i, size in enumerate([30_000_001, 5, 2 << 20, 25_000_003])}
    helped.put("model/", model)
    assert_same_group(helped.get("model/"), model)


def test_a_failure_on_every_shared_lane_ends_the_download(helped, monkeypatch):
    def fail(*_arguments):
        time.sleep(0.05)  # The third thread is then waiting for a lane.
        raise MemoryError

    helped.put("x", noise(40 << 20))
    with monkeypatch.context() as patch:
        patch.setattr(Tape, "copy_from", fail)
        with pytest.raises(MemoryError):
            helped.get("x")
    wait_until(lambda: all(thread.name != "tensorhold-lane" for thread in threading.enumerate()))
    assert_same_bits(helped.get("x"), noise(40 << 20))
