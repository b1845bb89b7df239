"""Who may form a cluster, and the calls by which any gRPC client does."""

import time

import grpc
import pytest

import tensorhold
from arrays import assert_same_bits
from fleets import ONE, deal, the_same_everywhere
from servers import Server, fail_to_start
from stripes import SERVICE
from tensorhold.v1 import tensorhold_pb2 as pb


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


def test_a_ticket_that_was_given_up_is_not_marked_as_the_cause(hosts):
    channel = hosts.enter_context(hosts.start().open_channel())
    refused = (seat := Seat(channel, 0)).connect([b""])
    assert "tensorhold-cause" in dict(refused.trailing_metadata())

    seat.call.cancel()
    deadline = time.monotonic() + 30
    while "has that ticket" not in (late := seat.run("average")).details():
        assert time.monotonic() < deadline
    assert "tensorhold-cause" not in dict(late.trailing_metadata())
