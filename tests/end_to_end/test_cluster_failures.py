"""Servers of a cluster that die, stall or stop, or that lack what a collective needs."""

import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorhold
from arrays import assert_same_bits
from fleets import ONE, Fleet, deal, the_same_everywhere
from servers import (
    memory_used,
    wait_until,
)
from tensorhold._members import Members

# As float64, these take 12 rounds.
LARGE = 96 << 20


@pytest.fixture(params=["gloo", "nccl"])
def fleet(request):
    with Fleet(request.param) as started:
        yield started


def start_large_sum(cluster, pool):
    """Returns once the last server has finished the first round of it."""
    for hold in cluster.servers:
        hold.run("full", [], ["x"], shape=[LARGE], fill_value=1, dtype="uint8")
    last = cluster.servers[-1]
    before = last.stats().bytes_by_path["cluster"]
    running = pool.submit(cluster.accumulate, "x")
    wait_until(lambda: last.stats().bytes_by_path["cluster"] > before or running.done())
    return running


def extremes(hold):
    return [hold.get(hold.apply(op, hold["x"])).item() for op in ("min", "max")]


def test_a_kill_in_mid_collective_leaves_whole_values(fleet):
    *survivors, victim = fleet.start_all()
    cluster = fleet.connect()
    with ThreadPoolExecutor() as pool:
        running = start_large_sum(cluster, pool)
        victim.kill()
        with pytest.raises(
            tensorhold.UnavailableError, match=f"^server {victim.address}"
        ) as raised:
            running.result(30)
    assert raised.value.outcomes == (*["old"] * len(survivors), "unknown")
    assert f"the old value is on {survivors[0].address}" in str(raised.value)
    for hold in cluster.servers[:-1]:
        assert extremes(hold) == [1, 1]
        wait_until(lambda: memory_used(hold) == LARGE)  # noqa: B023

    with tensorhold.connect_cluster([server.address for server in survivors]) as rest:
        assert rest.accumulate("x").library == fleet.library
    victim.process.wait()
    fleet.start(listen=victim.address)
    assert cluster.broadcast("x").library == fleet.library
    assert extremes(cluster.servers[-1]) == [len(survivors)] * 2


def test_a_stall_fails_the_others_within_the_deadline(fleet):
    *others, victim = fleet.start_all()
    cluster = fleet.connect(timeout=8)
    with ThreadPoolExecutor() as pool:
        running = start_large_sum(cluster, pool)
        victim.freeze()
        try:
            for hold in cluster.servers[:-1]:
                hold.put("other", ONE)
                assert_same_bits(hold.get(hold["other"] + 1), 2 * ONE)
            assert not running.done()
            with pytest.raises(tensorhold.DeadlineExceededError, match=victim.address) as raised:
                running.result(30)
        finally:
            victim.process.send_signal(signal.SIGCONT)
    assert raised.value.outcomes == (*["old"] * len(others), "unknown")
    assert [extremes(hold) for hold in cluster.servers] == [[1, 1]] * len(fleet.servers)
    deal(cluster, "x", lambda _: ONE)
    assert cluster.accumulate("x").library == fleet.library


def test_a_stall_while_it_forms_is_blamed_on_that_server_which_lives_on(hosts, monkeypatch):
    victim = hosts.start_all()[0]
    call_all = Members._call_all

    def stall_first(*arguments):
        victim.freeze()
        return call_all(*arguments)

    # Gloo picks by their ports who connects to whom, and only some picks are dangerous.
    with monkeypatch.context() as patch:
        patch.setattr(Members, "_call_all", stall_first)
        for _ in range(12):
            cluster = hosts.connect(timeout=0.6)
            with pytest.raises(tensorhold.DeadlineExceededError, match=f"^server {victim.address}"):
                cluster.average("x")
            victim.process.send_signal(signal.SIGCONT)
    deal(cluster := hosts.connect(), "x", lambda _: ONE)
    cluster.accumulate("x")


@pytest.mark.parametrize("has_formed", [False, True])
def test_cancelling_a_task_does_not_wait_for_a_stalled_server(hosts, has_formed):
    victim = hosts.start_all()[1]
    deal(hosts.connect(), "x", lambda _: ONE)

    async def work():
        async with tensorhold.connect_cluster_async(hosts.addresses, timeout=600) as cluster:
            if has_formed:
                await cluster.average("x")
            victim.freeze()
            tasks = [asyncio.ensure_future(cluster.average("x")) for _ in range(2)]
            await asyncio.sleep(0.3)
            for task in reversed(tasks):
                task.cancel()
                assert (await asyncio.wait([task], timeout=30))[0]
                assert task.cancelled()

    try:
        asyncio.run(work())
    finally:
        victim.process.send_signal(signal.SIGCONT)


def test_a_stop_ends_a_collective_cleanly(fleet):
    first = fleet.start_all()[0]
    cluster = fleet.connect()
    with ThreadPoolExecutor() as pool:
        running = start_large_sum(cluster, pool)
        first.process.terminate()
        message = (
            f"server {first.address}: the server is stopping; every server keeps its old value"
        )
        with pytest.raises(tensorhold.UnavailableError, match=f"^{message}$"):
            running.result(30)
    assert first.process.wait(30) == 0


def test_a_server_without_room_refuses_for_all(hosts):
    hosts.start()
    tight = hosts.start("--host-memory-limit", "12MiB")
    cluster = hosts.connect(shared_memory=False)
    deal(cluster, "x", lambda _: np.ones(1 << 20))
    with pytest.raises(tensorhold.ResourceExhaustedError, match=f"^server {tight.address}"):
        cluster.accumulate("x")
    assert_same_bits(the_same_everywhere(cluster, "x"), np.ones(1 << 20))


def test_servers_that_share_a_gpu_fall_back_on_gloo():
    with Fleet("nccl") as fleet:
        for _ in range(2):
            fleet.start(NCCL_HOSTID="one-machine")
        cluster = fleet.connect()
        deal(cluster, "x", lambda _: ONE)
        report = cluster.accumulate("x")
        assert report.library == "gloo"
        assert "NCCL failed" in report.fallback
        assert_same_bits(the_same_everywhere(cluster, "x"), 2 * ONE)
