"""64 clients of eight kinds, each of which checks every result that it gets."""

import contextlib
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorhold
from arrays import assert_same_bits, assert_same_group
from servers import IS_LONG, Server, memory_used, wait_until
from tensorhold import Op

MIB = 1 << 20
CLIENTS = 64


def transfer(hold, own, source):
    array = source.integers(256, size=int(2 ** source.uniform(0, 24.5)), dtype="u1")
    hold.put(own + "x", array)
    assert_same_bits(hold.get(own + "x"), array)


def average(hold, own, source):
    models = [{str(i): source.integers(99, size=i**3) * 4.0 for i in range(20)} for _ in range(2)]
    for name, model in zip("ab", models, strict=True):
        hold.put(f"{own}{name}/", model)
    hold.run("average", [own + "a/", own + "b/"], [own + "mean/"], weights=[3, 1])
    a, b = models
    assert_same_group(hold.get(own + "mean/"), {k: (3 * a[k] + b[k]) / 4 for k in a})


def share(hold, own, source):
    """All the elements of the shared group are always equal."""
    hold.run("add", ["shared/", 1], ["shared/"])
    assert len(np.unique(np.concatenate(list(hold.get("shared/").values())))) == 1


def count(hold, own, source):
    while True:
        version = hold.stat("count").version
        with contextlib.suppress(tensorhold.AbortedError):
            hold.put("count", hold.get("count") + 1, preconditions={"count": version})
            return


def contribute(hold, own, source):
    values = source.integers(99, size=(2, 50_000)) * 2.0
    for value in values:
        hold.contribute(own + "sum/", {"w": value}, ttl=60)
    hold.wait(own + "sum/weights/", arrays=2)
    assert_same_bits(hold.get(hold.apply("running_mean", hold[own + "sum/"]))["w"], values.mean(0))
    hold.delete(own + "sum/")


def pipeline(hold, own, source):
    hold.put(own + "n", np.array(0))
    with hold.pipeline() as requests:
        for _ in range(20):
            requests.run("add", [own + "n", 1], [own + "n"])
    assert hold.get(own + "n") == 20


def be_refused(hold, own, source):
    with pytest.raises(tensorhold.InvalidArgumentError):
        hold.execute([Op("add", ["shared/", 1], ["shared/"]), Op("matmul", ["count", 1], [own])])
    with pytest.raises(tensorhold.ResourceExhaustedError):
        hold.run("full", [], [own + "huge"], shape=[1 << 40], fill_value=0)
    with pytest.raises(tensorhold.DeadlineExceededError):
        hold.wait(own + "never", timeout=0.02)


def come_and_go(hold, own, source, address):
    name = f"{own}{source.integers(1 << 62)}"
    with tensorhold.connect(address, timeout=120) as visitor:
        visitor.put(name + "/scratch", np.ones(200_000), scratch=True)
        visitor.put(name + "/brief", np.ones(1000), ttl=0.05)
    wait_until(lambda: not hold.list(name))


def fill_the_record_of_request_ids(hold):
    """It grows to 128 MiB, which on a slow machine would take the whole run."""
    with hold.pipeline() as requests:
        for number in range(400_000):
            requests.run("copy", [0], ["filler"], request_id=f"{number:032}")


def test_mixed_clients_get_right_results_from_flat_memory(tmp_path):
    seconds = 600 if IS_LONG else 6
    flags = ["--data-dir", tmp_path, "--snapshot-interval", "2", "--host-memory-limit", "4GiB"]
    has_ended = threading.Event()

    def work(number):
        kind = kinds[number % len(kinds)]
        source, rounds = np.random.default_rng(number), 0
        way = {"shared_memory": number < CLIENTS // 2, "express": number // len(kinds) % 2 == 0}
        with server.connect(connections=2, **way) as hold:
            while rounds == 0 or not has_ended.is_set():
                kind(hold, f"{number}/", source)
                rounds += 1
        return rounds

    with Server(*flags) as server, server.connect() as hold, ThreadPoolExecutor(CLIENTS) as pool:
        kinds = [share, count, transfer, average, contribute, pipeline, be_refused]
        kinds.append(lambda *arguments: come_and_go(*arguments, server.address))
        hold.put("shared/", {"a": np.zeros(10), "b": np.zeros(100_000)})
        hold.put("count", np.array(0))
        if IS_LONG:
            fill_the_record_of_request_ids(hold)
        clients = [pool.submit(work, number) for number in range(CLIENTS)]
        resident, start = [], time.monotonic()
        while len(resident) < 600 and not any(client.done() for client in clients):
            time.sleep(max(0, start + seconds * len(resident) / 600 - time.monotonic()))
            resident.append(server.resident_bytes() / MIB)
        has_ended.set()
        rounds = [client.result() for client in clients]

        assert hold.get("shared/a")[0] == sum(rounds[0 :: len(kinds)])
        assert hold.get("count") == sum(rounds[1 :: len(kinds)])
        wait_until(lambda: memory_used(hold) == sum(info.size_bytes for info in hold.list()))
        assert "snapshot failed" not in server.log

    medians = [round(statistics.median(resident[i : i + 60])) for i in range(0, 600, 60)]
    print(f"{sum(rounds)} rounds; resident MiB in each tenth: {medians}")
    if IS_LONG:  # The first half fills the caches.
        assert medians[-1] < 1.1 * medians[4]
