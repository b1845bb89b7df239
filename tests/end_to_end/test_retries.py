"""A write counts once, however often it is sent."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

import tensorhold
from arrays import assert_same_bits
from faulty_link import FaultyLink
from servers import memory_used, run_command, wait_until
from tensorhold import Op
from tensorhold.v1 import tensorhold_pb2 as pb

LARGE = np.arange(1_000_000.0)


@contextlib.contextmanager
def stand_in(**handlers):
    """Gives the address of a server that has these methods alone."""
    service = grpc.method_handlers_generic_handler("tensorhold.v1.TensorholdService", handlers)
    server = grpc.server(ThreadPoolExecutor(2), [service])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(None).wait()


@pytest.fixture
def link(server):
    with FaultyLink(server.address) as opened:
        yield opened


@pytest.fixture(params=[True, False], ids=["express", "grpc"])
def way(request):
    return {"shared_memory": False, "express": request.param}


@pytest.fixture
def far(link, hold, way):
    with tensorhold.connect(link.address, timeout=120, connections=1, **way) as client:
        yield client


def test_a_lost_reply_to_an_op_is_given_again(hold, far, link):
    link.cut_when = lambda *_: "count" in hold
    response = far.execute(
        [Op("accumulate", [np.ones(1)], ["count"])], fetch=["count"], preconditions={"count": 0}
    )
    assert (link.cuts, response.version) == (1, hold.stat("count").version)
    assert response.fetched["count"] == hold.get("count") == 1


@pytest.mark.parametrize("client", ["python", "command"])
def test_a_call_that_grpc_cancels_as_the_server_stops_is_sent_again(client):
    ids = []

    def delete(request, context):
        ids.append(request.request_id.text)
        if len(ids) == 1:
            context.abort(grpc.StatusCode.CANCELLED, "CANCELLED")
        return b""

    handler = grpc.unary_unary_rpc_method_handler(delete, pb.DeleteRequest.FromString)
    with stand_in(Delete=handler) as address:
        if client == "command":
            run_command(address, "rm", "x")
        else:
            with tensorhold.connect(address, timeout=120) as hold:
                hold.delete("x")
    assert ids[0]
    assert ids == [ids[0]] * 2


@pytest.mark.parametrize("client", ["python", "command"])
def test_an_upload_ages_only_from_the_first_attempt_that_commits(client, tmp_path):
    """Otherwise one that outlasts the server's records could never be retried."""
    ages = []

    def open_put(requests, context):
        ages.append(next(requests).options.request_id.age_seconds)
        yield pb.OpenPutResponse(ticket="t")
        assert next(requests).commit
        if len(ages) == 2:
            context.abort(grpc.StatusCode.UNAVAILABLE, "the reply is lost")
        yield pb.OpenPutResponse(version=1)

    def write_stripe(requests, context):
        list(requests)
        if len(ages) == 1:
            context.abort(grpc.StatusCode.UNAVAILABLE, "the stripe breaks")
        return b""

    codecs = pb.OpenPutRequest.FromString, pb.OpenPutResponse.SerializeToString
    with stand_in(
        OpenPut=grpc.stream_stream_rpc_method_handler(open_put, *codecs),
        WriteStripe=grpc.stream_unary_rpc_method_handler(write_stripe),
    ) as address:
        if client == "command":
            np.save(tmp_path / "x.npy", LARGE)
            way = ["--connections", "1", "--shared-memory", "off", "--express", "off"]
            run_command(address, *way, "put", "x", tmp_path / "x.npy")
        else:
            way = {"connections": 1, "shared_memory": False, "express": False}
            with tensorhold.connect(address, timeout=120, **way) as hold:
                hold.put("x", LARGE)
    assert [age > 0 for age in ages] == [False, False, True]


def cancel(_request, context):
    context.abort(grpc.StatusCode.CANCELLED, "CANCELLED")


ANSWER = grpc.unary_unary_rpc_method_handler(lambda *_: b"")


def test_a_pipeline_that_grpc_cancels_finds_the_server_unavailable():
    def take_one(requests, context):
        cancel(next(requests), context)

    handler = grpc.stream_stream_rpc_method_handler(take_one)
    with (
        stand_in(GetServerInfo=ANSWER, Pipeline=handler) as address,
        tensorhold.connect(address, timeout=120) as hold,
        hold.pipeline() as pipeline,
    ):
        for _ in range(2):
            with pytest.raises(tensorhold.UnavailableError, match="dropped"):
                pipeline.execute([]).result()


def test_a_collective_that_grpc_cancels_finds_the_server_unavailable():
    introduction = pb.OpenClusterResponse(endpoints=[b""]).SerializeToString()
    with (
        stand_in(
            OpenCluster=grpc.unary_stream_rpc_method_handler(lambda *_: iter([introduction])),
            ConnectCluster=ANSWER,
            RunCollective=grpc.unary_unary_rpc_method_handler(cancel),
        ) as address,
        tensorhold.connect_cluster([address], timeout=120) as cluster,
        pytest.raises(tensorhold.UnavailableError, match="dropped") as failure,
    ):
        cluster.average("x")
    assert failure.value.outcomes == ("unknown",)


def test_a_pipeline_whose_client_closes_is_cancelled():
    def never_answer(requests, _context):
        list(requests)
        return iter([])

    handler = grpc.stream_stream_rpc_method_handler(never_answer)
    with (
        stand_in(GetServerInfo=ANSWER, Pipeline=handler) as address,
        tensorhold.connect(address, timeout=120) as hold,
        hold.pipeline() as pipeline,
    ):
        future = pipeline.execute([])
        hold.close()
        assert future.exception().code == grpc.StatusCode.CANCELLED


def test_a_lost_reply_to_a_contribution_is_given_again(hold, far, link):
    link.cut_when = lambda *_: "sum/" in hold
    version = far.contribute("sum/", {"w": LARGE})
    assert (link.cuts, version) == (1, hold.stat("sum/").version)
    assert_same_bits(hold.get("sum/sum/w"), LARGE)


def test_a_lost_reply_to_a_delete_is_given_again(hold, far, link):
    hold.put("x", 1)
    link.cut_when = lambda *_: "x" not in hold
    assert (far.delete("x"), link.cuts) == (1, 1)


def test_transfers_that_break_start_again(far, link):
    link.cut_when = lambda up, _: up > 3_000_000
    far.put("x", LARGE)
    link.cut_when = lambda _, down: down > 3_000_000
    assert_same_bits(far.get("x"), LARGE)
    assert link.cuts == 2


def test_one_stripe_that_dies_among_many_is_survived(hold, link, way):
    data = np.arange(6_000_000.0)
    with tensorhold.connect(link.address, timeout=120, **way) as far:
        link.cut_when = lambda up, _: up > 3_000_000
        far.put("x", data)
        link.cut_when = lambda _, down: down > 3_000_000
        assert_same_bits(far.get("x"), data)
    assert link.cuts == 2
    wait_until(lambda: memory_used(hold) == data.nbytes)


def test_a_wait_and_scratch_arrays_go_on_after_a_break(hold, far, link):
    far.put("lost", 1, scratch=True)
    with ThreadPoolExecutor(1) as pool:
        link.cut_when = lambda *_: True
        waiting = pool.submit(far.wait, "x")
        wait_until(lambda: "lost" not in hold)
        version = hold.put("x", 1)
        assert waiting.result().version == version
    far.put("new", 1, scratch=True)
    assert hold.stat("new").scratch


def test_the_command_retries_too(hold, link, way, tmp_path):
    np.savez_compressed(tmp_path / "in.npz", w=LARGE)
    express = "on" if way["express"] else "off"
    far = [link.address, "--connections", "1", "--shared-memory", "off", "--express", express]
    for cut_when in [lambda *_: "sum/" in hold, lambda up, _: up > 3_000_000]:
        link.cut_when = cut_when
        run_command(*far, "contribute", "sum/", tmp_path / "in.npz")
    link.cut_when = lambda _, down: down > 3_000_000
    run_command(*far, "get", "sum/sum/", tmp_path / "out.npz")
    assert link.cuts == 3
    assert_same_bits(np.load(tmp_path / "out.npz")["w"], 2 * LARGE)


def test_without_retries_a_break_is_an_error(link, hold, way):
    link.cut_when = lambda up, _: up > 3_000_000
    with (
        tensorhold.connect(link.address, retry_for=0, connections=1, **way) as far,
        pytest.raises(tensorhold.UnavailableError),
    ):
        far.put("x", LARGE)
    assert "x" not in hold


def test_a_callers_own_id_counts_once_and_only_when_it_succeeds(hold, request):
    own = {"request_id": request.node.name}
    with pytest.raises(tensorhold.NotFoundError):
        hold.run("accumulate", ["one"], ["count"], **own)
    hold.put("one", 1)
    for _ in range(3):
        hold.run("accumulate", ["one"], ["count"], **own)
    assert hold.get("count") == 1

    with pytest.raises(tensorhold.InvalidArgumentError, match="a write of other names"):
        hold.put("other", 1, **own)
    with pytest.raises(tensorhold.InvalidArgumentError, match="another kind of call"):
        hold.delete("count", **own)
    with pytest.raises(tensorhold.InvalidArgumentError, match="another kind of call"):
        hold.put("count", 5, **own)
    with pytest.raises(tensorhold.InvalidArgumentError, match="limit of 128"):
        hold.put("other", 1, request_id="x" * 129)


def test_a_scratch_write_is_not_answered_from_another_session(server, hold, request):
    with tensorhold.connect(server.address) as first:
        first.put("x", 1, scratch=True, request_id=request.node.name)
    with pytest.raises(tensorhold.Error, match="another session"):
        hold.put("x", 1, scratch=True, request_id=request.node.name)


def test_large_replies_do_not_push_ids_out(hold, request):
    hold.put("large", np.zeros(2_000_000, np.uint8))
    count = [Op("accumulate", [np.ones(1)], ["count"])]
    hold.execute(count, request_id=f"{request.node.name} small")
    for i in range(70):
        hold.execute(count, fetch=["large"], request_id=f"{request.node.name} {i}")
    hold.execute(count, request_id=f"{request.node.name} small")
    with pytest.raises(tensorhold.AlreadyExistsError, match="was not run again"):
        hold.execute(count, fetch=["large"], request_id=f"{request.node.name} 0")
    assert hold.get("count") == 71
