"""Waits, conditional writes and lifetimes."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait

import grpc
import numpy as np
import pytest

import tensorhold
from servers import Server, memory_used, wait_until
from tensorhold import Arrival, Op


@pytest.fixture
def later():
    with ThreadPoolExecutor(4) as pool:
        yield pool.submit


def is_pending(future):
    return not wait([future], 0.1).done


def test_a_wait_ends_when_its_name_appears_or_gets_newer(hold, later):
    appeared = later(hold.wait, "g/x")
    hold.put("g/x2", 1)
    hold.put("g/x/y", 1)
    assert is_pending(appeared)
    version = hold.put("g/", {"x": 1})
    assert appeared.result() == hold.wait("g/x") == hold.wait("g/") == Arrival(version, ())

    newer = [later(hold.wait, name, newer_than=version) for name in ["g/x", "g/"]]
    hold.run("move", ["g/"], device="cpu")
    assert all(map(is_pending, newer))
    hold["g/x"] += 1
    assert {future.result().version for future in newer} == {hold.stat("g/x").version}


def test_a_wait_counts_groups_or_arrays(hold, later):
    old = hold.put("round/old/", {"w": 1})
    groups = later(hold.wait, "round/", groups=2, newer_than=old)
    hold.put("round/b/", {"deep/w": 1, "deep/er/w": 1})
    hold.put("round/b0", 1)
    hold.put("round2/c/", {"w": 1})
    assert is_pending(groups)
    hold.put("elsewhere/", {"w": 1})
    version = hold.rename("elsewhere/", "round/a/")
    assert groups.result() == Arrival(version, ("round/a/", "round/b/"))
    assert hold.wait("round/", groups=1).names == ("round/a/", "round/b/", "round/old/")
    assert hold.wait("round/b/", arrays=2).names == ("round/b/deep/er/w", "round/b/deep/w")


def test_a_wait_times_out_and_says_what_for(hold):
    with pytest.raises(tensorhold.DeadlineExceededError, match="3 groups in 'round/'") as caught:
        hold.wait("round/", groups=3, timeout=0.05)
    assert caught.value.code == grpc.StatusCode.DEADLINE_EXCEEDED


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("x", {"groups": 1}, "does not end in '/'"),
        ("g/", {"groups": 1, "arrays": 1}, "only one of"),
        ("g/", {"groups": 0}, "0 groups"),
        ("g/", {"newer_than": -1}, "newer_than must be"),
        ("g/", {"timeout": np.nan}, "timeout must be"),
        ("", {}, "empty"),
    ],
)
def test_a_wait_that_makes_no_sense_is_refused(hold, name, options, cause):
    with pytest.raises(tensorhold.InvalidArgumentError, match=cause):
        hold.wait(name, **options)


def test_waits_and_sessions_do_not_hold_up_a_stop(later):
    with Server("--devices", "cpu", "--grace-period", "3600") as server:
        hold = tensorhold.connect(server.address, retry_for=0)
        hold.put("scratch", 1, scratch=True)
        waiting = later(hold.wait, "never")
        assert is_pending(waiting)
    with hold, pytest.raises(tensorhold.UnavailableError, match="stopping"):
        waiting.result()


def test_conditional_writes_to_a_group_lose_no_update(hold):
    def add_one(_):
        while True:
            version = hold.stat("g/").version
            try:
                return hold.put("g/", {"n": hold.get("g/n") + 1}, preconditions={"g/": version})
            except tensorhold.AbortedError:
                pass

    hold.put("g/", {"n": 0}, preconditions={"g/": 0})
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add_one, range(60)))
    assert hold.get("g/n") == 60


def test_a_group_expires_whole_and_frees_its_memory(hold):
    hold.put("late", np.zeros(0), ttl=3600)
    start = time.monotonic()
    hold.put("g/", dict.fromkeys(map(str, range(500)), np.ones(10)), ttl=0.3)
    while count := len(hold.list("g/")):
        assert count == 500
        assert time.monotonic() < start + 60
    assert time.monotonic() - start >= 0.3
    wait_until(lambda: memory_used(hold) == 0)
    assert 3000 < hold.stat("late").ttl <= 3600


def test_an_array_that_is_written_again_outlives_its_old_time(hold):
    hold.put("for good", 1, ttl=0.2)
    hold.put("longer", 1, ttl=0.2)
    hold.put("witness", 1, ttl=0.3)
    hold.put("for good", 2)
    hold.put("longer", 2, ttl=3600)
    wait_until(lambda: "witness" not in hold)
    assert [info.name for info in hold.list()] == ["for good", "longer"]


@pytest.mark.parametrize(
    ("op", "stays_limited"),
    [
        (Op("accumulate", ["y"], ["x"]), True),
        (Op("average", ["x", "y"], propagate=True), True),
        (Op("move", ["x"], device="cpu"), True),
        (Op("add", ["x", 1], ["x"]), True),
        (Op("add", ["y", 1], ["x"]), False),
        (Op("rename", ["y"], ["x"]), False),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_changing_keeps_a_lifetime_and_replacing_ends_it(hold, op, stays_limited):
    for name in "xy":
        hold.put(name, np.ones(2), ttl=3600, scratch=True)
    hold["x"][0] = 5
    hold.execute([op])
    info = hold.stat("x")
    assert (info.scratch, info.ttl is not None) == (stays_limited, stays_limited)


def test_a_lifetime_is_for_what_a_call_makes_and_not_for_what_it_changes(server, hold):
    shared = ["added/w", "decoded", "stepped", "viewed"]
    for name in shared:
        hold.put(name, np.ones(2, "f4"))
    hold.put("renewed", 1, ttl=100)
    hold.put("remade", np.ones(2, "f4"))
    with server.connect() as worker:
        ops = [
            Op("encode_threshold", ["decoded"], ["code"], threshold=1),
            Op("decode_threshold", ["code"], ["decoded"]),
            Op("add", [worker["added/"] * 2, 1], ["added/"]),
            Op("subtract", ["stepped", "decoded"], ["stepped"]),
            Op("copy", [0], [worker["viewed"][0]]),
            Op("add", ["renewed", 1], ["renewed"]),
            Op("delete", ["remade"]),
            Op("accumulate", ["viewed"], ["remade"]),
        ]
        worker.execute(ops, ttl=3600, scratch=True)
        assert {info.name for info in hold.list() if info.scratch} == {"code", "remade"}
    wait_until(lambda: "code" not in hold)
    assert [info.name for info in hold.list() if info.ttl is None] == shared
    assert hold.stat("renewed").ttl > 3000


@pytest.mark.parametrize("name", ["g/w", "g/"])
def test_renaming_to_the_same_name_sets_a_lifetime(hold, name):
    hold.put("g/w", 1)
    hold.rename(name, name, ttl=3600)
    assert hold.stat("g/w").ttl > 3000
    hold.rename(name, name)
    assert (hold.stat("g/w").ttl, hold.get("g/w")) == (None, 1)


def test_a_wait_counts_contributions(hold):
    hold.contribute("sum/", {"a": 1.0, "b": 2.0}, contributor="first")
    with pytest.raises(tensorhold.DeadlineExceededError, match="2 contributions in 'sum/'"):
        hold.wait("sum/", contributions=2, timeout=0.1)
    version = hold.contribute("sum/", {"a": 1.0, "b": 2.0}, contributor="second")
    names = ("sum/weights/first", "sum/weights/second")
    assert hold.wait("sum/", contributions=2) == tensorhold.Arrival(version, names)


@pytest.mark.parametrize("size", [3, 400_000])
def test_a_put_runs_ops_in_its_own_step(hold, size):
    hold.put("w", np.zeros(size))
    step = [
        Op("require_finite", ["g"]),
        Op("subtract", ["w", hold["g"] * np.full(size, 2.0)], ["w"]),
    ]
    for value in (np.ones(size), hold["w"] * 0 + 1):
        assert hold.put("g", value, ops=step, temporaries=["g"]) == hold.stat("w").version
    with pytest.raises(tensorhold.InvalidArgumentError):
        hold.put("g", np.full(size, np.nan), ops=step)
    assert [info.name for info in hold.list()] == ["w"]
    assert (hold.get("w") == -4).all()
    assert hold.run("abs", ["w"], ["w"]).version == hold.stat("w").version


def test_a_running_sum_has_the_lifetime_of_its_first_contribution(hold):
    for later in [{}, {"ttl": 100}, {"scratch": True}, {}]:
        hold.contribute("limited/", {"w": 1.0}, **(later if "limited/" in hold else {"ttl": 3600}))
        hold.contribute("lasting/", {"w": 1.0}, **later)
    assert all(3000 < info.ttl <= 3600 for info in hold.list("limited/"))
    assert {info.ttl for info in hold.list("lasting/")} == {None}
    assert not any(info.scratch for info in hold.list())


def test_deletes_and_renames_take_preconditions(hold):
    version = hold.put("x", 1)
    with pytest.raises(tensorhold.AbortedError):
        hold.delete("x", preconditions={"x": version - 1})
    with pytest.raises(tensorhold.AbortedError):
        hold.rename("x", "y", preconditions={"x": 0})
    version = hold.rename("x", "y", preconditions={"x": version, "y": 0})
    assert hold.delete("y", preconditions={"y": version}) == 1


@pytest.mark.parametrize("ttl", [0, -1, np.inf, np.nan, "1"])
def test_a_bad_time_to_live_stores_nothing(hold, ttl):
    with pytest.raises(tensorhold.InvalidArgumentError, match="seconds"):
        hold.put("x", 1, ttl=ttl)
    assert "x" not in hold


def test_scratch_arrays_go_when_their_client_closes(server, hold):
    hold.put("mine", 1, scratch=True)
    with tensorhold.connect(server.address) as other:
        other.put("draft/", {"w": 1}, scratch=True)
        other.run("abs", ["draft/"], ["result/"], scratch=True)
        other.rename("result/", "published/")
    wait_until(lambda: "draft/" not in hold)
    assert [info.name for info in hold.list()] == ["mine", "published/w"]


def test_scratch_arrays_go_when_their_client_is_killed(server, hold):
    program = (
        "import sys, tensorhold; hold = tensorhold.connect(sys.argv[1]);"
        "hold.put('x', range(1000), scratch=True); hold.wait('never', timeout=60)"
    )
    with subprocess.Popen([sys.executable, "-c", program, server.address]) as client:
        hold.wait("x")
        client.kill()
    wait_until(lambda: "x" not in hold and memory_used(hold) == 0)
