"""The contract of striped transfers, and what a client that stalls can do to others."""

import itertools
import time

import grpc
import numpy as np
import pytest

import tensorhold
from servers import Server, memory_used, wait_until
from stripes import SERVICE, OpenGet, OpenPut, replies, serialize
from tensorhold.v1 import tensorhold_pb2 as pb


def test_stripes_in_any_order_appear_together_at_the_commit(channel, hold):
    upload = OpenPut(channel, 9)
    for offset, data in [(6, b"ghi"), (0, b"ab"), (2, b""), (2, b"cdef")]:
        upload.write(offset, data)
    assert "x" not in hold
    assert upload.commit() == hold.stat("x").version
    assert hold.get("x").tobytes() == b"abcdefghi"


@pytest.mark.parametrize(
    ("offset", "data", "size", "cause"),
    [
        (3, b"XX", 2, "overlaps"),
        (1, b"XX", 2, "overlaps"),
        (0, b"X" * 8, 8, "overlaps"),
        (7, b"XX", 2, "outside"),
        (2**64 - 1, b"XX", 2, "outside"),
        (4, b"XX", 2**64 - 2, "outside"),
        (4, b"XXX", 2, "at least 3 arrived"),
        (4, b"X", 2, "ended after 1"),
    ],
)
def test_a_bad_stripe_is_refused_and_spoils_nothing(channel, hold, offset, data, size, cause):
    upload = OpenPut(channel, 8)
    upload.write(2, b"cd")
    with pytest.raises(grpc.RpcError, match=cause) as caught:
        upload.write(offset, data, size)
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    upload.write(0, b"ab")
    upload.write(4, b"efgh")
    upload.commit()
    assert hold.get("x").tobytes() == b"abcdefgh"


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ([pb.OpenPutRequest(commit=True)], "no stripe has moved the 3 at offset 2"),
        ([pb.OpenPutRequest()], "must be the one message"),
        ([], "without `commit`"),
    ],
)
def test_an_upload_with_a_missing_range_stores_nothing(channel, hold, ending, cause):
    version = hold.put("x", np.ones(1))
    upload = OpenPut(channel, 8)
    upload.write(0, b"ab")
    upload.write(5, b"fgh")
    with pytest.raises(grpc.RpcError, match=cause):
        upload.end(*ending)
    assert (hold.stat("x").version, memory_used(hold)) == (version, 8)
    with pytest.raises(grpc.RpcError, match="no open transfer"):
        upload.write(2, b"cde")


def test_a_stripe_that_dies_can_be_sent_again(channel, hold, server):
    upload = OpenPut(channel, 4)
    before = server.bytes_moved()["grpc_put"]
    call, outbox = upload.start_writing(0, 4)
    outbox.put(pb.WriteStripeRequest(data=b"XX"))
    wait_until(lambda: server.bytes_moved()["grpc_put"] == before + 2)
    call.cancel()
    outbox.put(None)

    def is_taken():
        try:
            upload.write(0, b"abcd")
        except grpc.RpcError as error:
            return "overlaps" not in error.details()
        return True

    wait_until(is_taken)
    upload.commit()
    assert hold.get("x").tobytes() == b"abcd"


def test_a_stalled_stripe_does_not_keep_the_memory_of_its_upload(channel, hold):
    upload = OpenPut(channel, 1000)
    call, outbox = upload.start_writing(0, 1000)
    upload.cancel()
    wait_until(lambda: memory_used(hold) == 0)
    outbox.put(pb.WriteStripeRequest(data=b"late"))
    outbox.put(None)
    assert call.exception().code() == grpc.StatusCode.FAILED_PRECONDITION


def test_a_download_is_of_one_version_whatever_is_written(channel, hold):
    data = np.arange(200, dtype=np.uint8)
    hold.put("x", data)
    download = OpenGet(channel)
    tail = download.read(150, 50)
    hold["x"] += 1
    middle = download.read(50, 100)
    hold.delete("x")
    with pytest.raises(grpc.RpcError, match="overlaps"):
        download.read(49, 2)
    with pytest.raises(grpc.RpcError, match="for downloads, not uploads"):
        download.write(0, b"X")
    assert download.read(0, 50) + middle + tail == data.tobytes()
    assert (list(download.call), memory_used(hold)) == ([], 0)


def test_the_bytes_of_an_upload_cannot_be_read(channel, hold):
    upload = OpenPut(channel, 8)
    with pytest.raises(grpc.RpcError, match="for uploads, not downloads"):
        upload.read(0, 8)
    upload.cancel()
    wait_until(lambda: memory_used(hold) == 0)


def test_a_contributor_that_stalls_is_passed():
    with (
        Server("--devices", "cpu", "--host-memory-limit", "40MiB") as server,
        server.open_channel() as channel,
        tensorhold.connect(server.address, timeout=20) as hold,
    ):
        stalled = OpenPut(channel, 8 << 20, temporaries=["x"])
        hold.contribute("sum/", {"w": np.ones(2 << 20, np.float32)})
        assert stalled.call.is_active()
        stalled.cancel()


@pytest.mark.parametrize("size", [(4 << 20) - 1, 4 << 20, (4 << 20) + 1, (9 << 20) + 40_000])
def test_a_download_comes_in_full_messages_wherever_its_arrays_end(channel, hold, size):
    data = np.random.default_rng(size).integers(256, size=size, dtype=np.uint8)
    parts = np.split(data, [0, 7, 50_000, (1 << 20) + 1, 3 << 20, size - 1])
    hold.put("g/", {str(i): part for i, part in enumerate(parts)})
    download = OpenGet(channel, "g/")
    request = pb.ReadStripeRequest(stripe=download.stripe(0, size))
    chunks = [reply.data for reply in replies(channel, "ReadStripe", request)]
    assert chunks == [data[at : at + (1 << 20)].tobytes() for at in range(0, size, 1 << 20)]


def test_readers_that_stall_hold_little_memory_and_delay_nobody():
    options = [("grpc.enable_http_proxy", 0), ("grpc.http2.bdp_probe", 0)]
    with (
        # By default, ASan keeps 256 MiB of freed memory resident.
        Server("--devices", "cpu", ASAN_OPTIONS="quarantine_size_mb=16") as server,
        grpc.insecure_channel(server.address, options) as channel,
        tensorhold.connect(server.address, timeout=60, shared_memory=False) as hold,
    ):
        hold.put("x", np.ones(64 << 20, np.uint8))
        hold.put("small", np.ones(1 << 20, np.uint8))
        before = server.resident_bytes()
        # More of each than the server has threads.
        calls = [replies(channel, "Get", pb.GetRequest(name="x")) for _ in range(40)]
        fetches = pb.PipelineRequest(requests=[pb.ExecuteRequest(fetch=["small"])] * 1000)
        pipeline = channel.stream_stream(SERVICE + "Pipeline", serialize)
        calls += [pipeline(itertools.repeat(fetches, 1000)) for _ in range(40)]
        for call in calls:
            next(call)
        time.sleep(0.5)
        assert server.resident_bytes() - before < len(calls) * (6 << 20)
        hold["x"] += 1
        assert hold.get("x").min() == 2
        for call in calls:
            call.cancel()


def test_a_stop_lets_a_striped_download_finish():
    with (
        Server("--devices", "cpu") as server,
        server.open_channel() as channel,
        tensorhold.connect(server.address) as hold,
    ):
        hold.put("x", np.ones(4, np.uint8))
        download = OpenGet(channel)
        server.process.terminate()
        wait_until(lambda: "stopping" in server.log)
        assert download.read(0, 4) == b"\1" * 4
        assert server.process.wait(60) == 0
