"""The ops of a cluster, from each client."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorhold
from arrays import DTYPES, assert_same_bits, assert_same_group, random_bits
from fleets import ONE, Fleet, deal, the_same_everywhere
from servers import (
    memory_used,
    run_command,
    snippets,
    wait_until,
)


@pytest.fixture(scope="module", params=["gloo", "nccl"])
def lasting(request):
    with Fleet(request.param) as fleet:
        fleet.start_all()
        yield fleet, fleet.connect(shared_memory=False)  # Its buffers would count as used.


@pytest.fixture
def library(lasting):
    return lasting[0].library


@pytest.fixture
def addresses(lasting):
    return lasting[0].addresses


@pytest.fixture
def cluster(lasting):
    yield lasting[1]
    for hold in lasting[1].servers:
        hold.delete(*(info.name for info in hold.list()), missing_ok=True)
        wait_until(lambda: memory_used(hold) == 0)  # noqa: B023


def test_a_model_is_averaged_in_place(cluster, library):
    source = np.random.default_rng(1)
    shapes = {f"layer{i}": (i, 17) for i in range(300)} | {"embedding": (20_000_003,), "bias": ()}
    models = deal(
        cluster, "model/", lambda _: {k: source.random(s, np.float32) for k, s in shapes.items()}
    )
    weights = [120, 80, 200][: len(models)]
    report = cluster.average("model/", weights=weights)
    assert (report.library, report.fallback) == (library, "")
    assert report.versions == tuple(hold.stat("model/").version for hold in cluster.servers)
    for name, mean in the_same_everywhere(cluster, "model/").items():
        # These sums are exact in float64, and so do not depend on their order.
        exact = sum(w * m[name].astype(float) for w, m in zip(weights, models, strict=True))
        assert_same_bits(mean, (exact / sum(weights)).astype(np.float32))
    devices = {info.device for hold in cluster.servers for info in hold.list()}
    assert devices == {"cuda:0" if library == "nccl" else "cpu"}


@pytest.mark.parametrize("op", ["average", "accumulate"])
@pytest.mark.parametrize("weights", [None, [3, 0.1]])
def test_two_servers_have_the_bits_of_a_local_op(cluster, addresses, library, op, weights):
    source = np.random.default_rng(2)
    with tensorhold.connect_cluster(addresses[:2]) as pair:
        models = deal(
            pair, "m/", lambda _: {d.name: random_bits(source, d, 70_001) for d in DTYPES}
        )
        assert getattr(pair, op)("m/", "out/", weights=weights).library == library
        hold = pair.servers[0]
        hold.put("theirs/", models[1])
        hold.run(op, ["m/", "theirs/"], ["local/"], weights=weights)
        assert_same_group(the_same_everywhere(pair, "out/"), hold.get("local/"))


@pytest.mark.parametrize("idle", [0, -1])
def test_a_server_without_weight_needs_no_arrays(cluster, library, idle):
    model = {dtype.name: np.ones(100, dtype) for dtype in DTYPES}
    deal(cluster, "m/", lambda _: model)
    cluster.servers[idle].delete("m/")
    weights = [3] * len(cluster.servers)
    weights[idle] = 0
    assert cluster.average("m/", weights=weights).library == library
    assert_same_group(the_same_everywhere(cluster, "m/"), model)


def test_sums_are_wide(cluster):
    group = {"half": np.float16([40_000]), "byte": np.uint8([255]), "long": np.int64([2**63 - 1])}
    deal(cluster, "g/", lambda _: group)
    cluster.average("g/")
    assert_same_group(the_same_everywhere(cluster, "g/"), group)


def test_a_broadcast_replaces_whatever_the_others_have(cluster, library):
    model = {"w": np.arange(1e6), "steps": np.int64(7), "none": np.ones((0, 2))}
    cluster.servers[1].put("model/", model)
    cluster.servers[0].put("model/", {"w": ONE, "stale": ONE})
    assert cluster.broadcast("model/", source=1).library == library
    assert_same_group(the_same_everywhere(cluster, "model/"), model)
    cluster.broadcast("model/w", "copy")
    assert_same_bits(the_same_everywhere(cluster, "copy"), model["w"])


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("extents", [(4, 4, 4), (1000, 3, 20), (0, 5, 0)])
def test_shards_are_joined_in_order(cluster, library, axis, extents):
    source = np.random.default_rng(3)

    def make(rank):
        shape = [5, 6, 7]
        shape[axis] = extents[rank]
        return random_bits(source, np.dtype("i2"), shape)

    shards = deal(cluster, "shard", make)
    assert cluster.concat("shard", "whole", axis=axis).library == library
    assert_same_bits(the_same_everywhere(cluster, "whole"), np.concatenate(shards, axis))


def test_one_array_on_the_host_makes_it_gloo(cluster):
    deal(cluster, "x", lambda _: np.arange(1e6))
    cluster.servers[0].run("move", ["x"], device="cpu")
    before = [hold.stat("x").device for hold in cluster.servers]
    assert cluster.average("x").library == "gloo"
    assert [hold.stat("x").device for hold in cluster.servers] == before
    assert_same_bits(the_same_everywhere(cluster, "x"), np.arange(1e6))


def test_a_result_wakes_waiters_and_keeps_a_lifetime_only_in_place(cluster):
    hold = cluster.servers[0]
    deal(cluster, "x", lambda _: ONE)
    version = hold.put("x", ONE, ttl=1000)
    hold.put("y", ONE, ttl=1000)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(hold.wait, "x", newer_than=version)
        assert cluster.accumulate("x").versions[0] == waiting.result().version
    cluster.accumulate("x", "y")
    assert hold.stat("x").ttl > 0
    assert hold.stat("y").ttl is None


@pytest.mark.parametrize(
    ("theirs", "complaint"),
    [
        (
            {"a": ONE, "b": np.ones(2)},
            r"'g/b': it is float64\[2\], but on server \S+ it is float64\[1\]",
        ),
        ({"a": ONE, "b": np.ones(1, "f4")}, r"'g/b': it is float32\[1\]"),
        ({"b": ONE}, "lacks 'g/a', which server"),
        ({"a": ONE, "b": ONE, "c": ONE}, "has 'g/c', which server"),
        (None, "there is no group 'g/'"),
    ],
)
def test_a_mismatch_names_the_server_and_changes_nothing(cluster, addresses, theirs, complaint):
    deal(cluster, "g/", lambda _: {"a": ONE, "b": ONE})
    odd = cluster.servers[-1]
    odd.put("g/", theirs) if theirs else odd.delete("g/")
    before = [hold.list() for hold in cluster.servers]
    kind = tensorhold.InvalidArgumentError if theirs else tensorhold.NotFoundError
    with pytest.raises(kind, match=f"^server {addresses[-1]}: {complaint}") as raised:
        cluster.average("g/")
    assert str(raised.value).endswith("every server keeps its old value")
    assert set(raised.value.outcomes) == {"old"}
    assert [hold.list() for hold in cluster.servers] == before


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda c: c.average("x", weights=[1]), "there are 1 weights for"),
        (lambda c: c.average("x", weights=[-1] * len(c.servers)), "must not be negative"),
        (lambda c: c.accumulate("x", weights=[np.nan] * len(c.servers)), "must be finite"),
        (lambda c: c.average("x", "g/"), "must both be groups"),
        (lambda c: c.average("g/", "g/h/"), "'g/h/' lies inside 'g/'"),
        (lambda c: c.broadcast("g/h/", "g/"), "'g/h/' lies inside 'g/'"),
        (lambda c: c.average(""), "name"),
        (lambda c: c.broadcast("x", source=3), "the source is 3"),
        (lambda c: c.broadcast("x", source="a"), "takes"),
        (lambda c: c.concat("x", axis=2), "'x': .*axis"),
        (lambda c: c.concat("x", axis=0), r"it is float64\[2, 2\]"),
    ],
)
def test_bad_collectives_are_refused(cluster, call, complaint):
    deal(cluster, "x", lambda rank: np.ones((2, rank + 1)))
    with pytest.raises(tensorhold.InvalidArgumentError, match=complaint):
        call(cluster)


def test_one_server_is_a_cluster_but_not_twice(cluster, addresses):
    cluster.servers[0].put("x", ONE)
    with tensorhold.connect_cluster(addresses[:1]) as alone:
        alone.accumulate("x", weights=[2])
        alone.concat("x")
        alone.broadcast("x", "y")
        assert_same_bits(alone.servers[0].get("y"), 2 * ONE)
    twice = tensorhold.connect_cluster([*addresses, addresses[0]])
    with twice, pytest.raises(tensorhold.InvalidArgumentError, match="in the cluster already"):
        twice.average("x")


def test_concurrent_clusters_take_turns(cluster, addresses):
    deal(cluster, "x", lambda _: np.ones(1000))

    def work(order):
        with tensorhold.connect_cluster(order) as own:
            for _ in range(5):
                own.accumulate("x")

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, [addresses, addresses[::-1], addresses[1:] + addresses[:1]]))
    assert_same_bits(the_same_everywhere(cluster, "x"), np.full(1000, len(addresses) ** 15.0))


def test_the_command_runs_each_collective(cluster, addresses, library):
    count = len(deal(cluster, "x", lambda rank: np.float32([rank])))

    def run(*words, **options):
        return run_command("unused", "cluster", "--servers", ",".join(addresses), *words, **options)

    assert (
        run("concat", "x", "-o", "all") == f"concat ran on {count} servers (library: {library})\n"
    )
    assert_same_bits(the_same_everywhere(cluster, "all"), np.arange(count, dtype="f4"))
    run("broadcast", "x", "--source", "1")
    run("accumulate", "x", "--weights", ",".join("2" * count))
    run("average", "x", "--timeout", "100")
    assert_same_bits(the_same_everywhere(cluster, "x"), np.float32([2 * count]))
    assert "there is no array 'y'; every server keeps its old value" in run(
        "average", "y", status=1
    )


def test_asyncio_has_the_same_calls(cluster, addresses):
    async def work():
        async with tensorhold.connect_cluster_async(addresses) as own:
            await asyncio.gather(*(hold.put("x", ONE) for hold in own.servers))
            await asyncio.gather(own.accumulate("x"), own.accumulate("x"))

    asyncio.run(work())
    assert_same_bits(the_same_everywhere(cluster, "x"), len(addresses) ** 2 * ONE)


def test_the_documented_example_runs(hosts):
    hosts.start_all()
    cluster = hosts.connect()
    deal(cluster, "model/", lambda rank: {"w": rank * ONE})
    for name in ("gradient", "shard"):
        deal(cluster, name, lambda rank: rank * ONE)
    code = snippets("cluster.md", "python")[0]
    for name, address in zip("abc", hosts.addresses, strict=True):
        code = code.replace(f"{name}:50051", address)
    exec(code, {"tensorhold": tensorhold})
    assert_same_bits(the_same_everywhere(cluster, "model/w"), 1.2 * ONE)
    assert_same_bits(the_same_everywhere(cluster, "whole"), np.arange(3.0))


def test_a_result_is_saved_like_any_write(hosts, tmp_path):
    saving = hosts.start("--data-dir", tmp_path)
    hosts.start()
    deal(cluster := hosts.connect(), "x", lambda _: ONE)
    cluster.servers[0].snapshot()
    cluster.accumulate("x")
    assert cluster.servers[0].snapshot().written_array_count == 1
    saving.kill()
    saving.process.wait()
    with hosts.start("--data-dir", tmp_path).connect() as hold:
        assert_same_bits(hold.get("x"), 2 * ONE)
