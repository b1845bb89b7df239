"""Clusters of server processes: three on Gloo, and two on NCCL that share one GPU."""

import asyncio
import contextlib
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

import tensorhold
from arrays import DTYPES, assert_same_bits, assert_same_group, random_bits
from servers import (
    Server,
    fail_to_start,
    memory_used,
    require_gpu,
    run_command,
    snippets,
    wait_until,
)
from stripes import SERVICE
from tensorhold._members import Members
from tensorhold.v1 import tensorhold_pb2 as pb

CLUSTERED = ["--cluster-interface", "lo"]
ONE = np.ones(1)
# As float64, these take 12 rounds.
LARGE = 96 << 20


class Fleet(contextlib.ExitStack):
    def __init__(self, library):
        super().__init__()
        self.library = library
        self.servers = []

    def start(self, *flags, **options):
        if self.library == "nccl":
            require_gpu()
            # NCCL takes each for a machine of its own, and so lets them share a GPU.
            options.setdefault("NCCL_HOSTID", f"machine-{len(self.servers)}")
        devices = "cuda:0" if self.library == "nccl" else "cpu"
        server = Server("--devices", devices, *CLUSTERED, *flags, **options)
        self.servers.append(self.enter_context(server))
        return server

    def start_all(self, *flags):
        for _ in range(2 if self.library == "nccl" else 3):
            self.start(*flags)
        return self.servers

    @property
    def addresses(self):
        return [server.address for server in self.servers]

    def connect(self, **options):
        cluster = tensorhold.connect_cluster(self.addresses, **{"timeout": 120} | options)
        return self.enter_context(cluster)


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


@pytest.fixture(params=["gloo", "nccl"])
def fleet(request):
    with Fleet(request.param) as started:
        yield started


@pytest.fixture
def hosts():
    with Fleet("gloo") as started:
        yield started


def deal(cluster, name, make):
    values = [make(rank) for rank in range(len(cluster.servers))]
    for hold, value in zip(cluster.servers, values, strict=True):
        hold.put(name, value)
    return values


def the_same_everywhere(cluster, name):
    first, *rest = (hold.get(name) for hold in cluster.servers)
    for other in rest:
        (assert_same_group if name.endswith("/") else assert_same_bits)(other, first)
    return first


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


def test_cancelling_a_task_does_not_wait_for_a_stalled_server(hosts):
    victim = hosts.start_all()[1]

    async def work():
        async with tensorhold.connect_cluster_async(hosts.addresses, timeout=600) as cluster:
            tasks = [asyncio.ensure_future(cluster.average("x")) for _ in range(2)]
            await asyncio.sleep(0.3)
            for task in reversed(tasks):
                task.cancel()
                assert (await asyncio.wait([task], timeout=30))[0]
                assert task.cancelled()

    victim.freeze()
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
        with pytest.raises(tensorhold.Error, match="every server keeps its old value"):
            running.result(30)
    assert first.process.wait(30) == 0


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


def test_clustering_needs_its_flag(hosts):
    assert "no network interface 'none0'" in fail_to_start("--cluster-interface", "none0")
    hosts.start()
    hosts.servers.append(plain := hosts.enter_context(Server("--devices", "cpu")))
    with pytest.raises(tensorhold.Error, match=f"{plain.address}: .*without --cluster-interface"):
        hosts.connect().average("x")


def test_clustering_needs_a_token_that_may_write_any_name(hosts, tmp_path):
    writer, reader, confined = (letter * 20 for letter in "abc")
    tokens = tmp_path / "tokens"
    tokens.write_text(f"{writer} read-write\n{reader} read-only\n{confined} read-write team/\n")
    hosts.start_all("--token-file", tokens)
    deal(cluster := hosts.connect(token=writer), "team/x", lambda _: ONE)
    for token in (reader, confined):
        with pytest.raises(tensorhold.PermissionDeniedError):
            hosts.connect(token=token).accumulate("team/x")
    cluster.accumulate("team/x")
    assert_same_bits(the_same_everywhere(cluster, "team/x"), 3 * ONE)


class Seat:
    """One server's calls, as any gRPC client makes them."""

    def __init__(self, channel, rank, count=2):
        self._channel = channel
        request = pb.OpenClusterRequest(servers=[f"s{i}" for i in range(count)], rank=rank)
        self.call = channel.unary_stream(SERVICE + "OpenCluster")(request.SerializeToString())
        self.opened = pb.OpenClusterResponse.FromString(next(self.call))

    def _start(self, method, request, timeout):
        return self._channel.unary_unary(SERVICE + method).future(
            request.SerializeToString(), timeout
        )

    def connect(self, endpoints, timeout=60):
        request = pb.ConnectClusterRequest(ticket=self.opened.ticket, endpoints=endpoints)
        return self._start("ConnectCluster", request, timeout)

    def run(self, op, name="x", timeout=60):
        collective = pb.Op(name=op, inputs=[pb.Operand(name=name)])
        request = pb.RunCollectiveRequest(ticket=self.opened.ticket, op=collective)
        return self._start("RunCollective", request, timeout)


def test_calls_out_of_step_are_refused(hosts):
    channels = [hosts.enter_context(hosts.start().open_channel()) for _ in range(2)]
    deal(hosts.connect(), "x", lambda _: ONE)

    def form():
        seats = [Seat(channel, rank) for rank, channel in enumerate(channels)]
        return seats, [[peer.opened.endpoints[rank] for peer in seats] for rank in range(2)]

    with pytest.raises(grpc.RpcError, match="no rank 2"):
        Seat(channels[0], 2)
    assert "has not connected" in form()[0][0].run("average").details()
    assert "1 endpoints for 2" in form()[0][0].connect([b""]).details()
    assert "endpoint 1 is not" in form()[0][0].connect([b"", b"nonsense"]).details()
    for rank in range(2):  # One of them listens, and the other connects.
        seats, endpoints = form()
        call = seats[rank].connect(endpoints[rank], timeout=0.5)
        assert call.code() == grpc.StatusCode.DEADLINE_EXCEEDED

    seats, endpoints = form()
    for call in list(map(Seat.connect, seats, endpoints)):
        call.result()
    assert "is not average" in seats[0].run("median").details()
    for call in list(map(Seat.run, seats, ["average", "accumulate"])):
        assert call.details() == "server s1: was asked for another collective than server s0"
        assert "tensorhold-unchanged" in dict(call.trailing_metadata())
    assert [call.code() for call in [seat.run("average") for seat in seats]] == [
        grpc.StatusCode.OK
    ] * 2

    start = time.monotonic()
    lonely = seats[0].run("average")
    seats[0].call.cancel()
    assert "tensorhold-unchanged" in dict(lonely.trailing_metadata())
    assert time.monotonic() - start < 30
