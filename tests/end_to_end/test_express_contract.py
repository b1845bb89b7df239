"""What the server does on an express connection, whatever its client does."""

import contextlib
import json
import socket
import struct
import time

import numpy as np
import pytest

from express import GREETING, Express, RefusedError, dial, express_id, framed
from servers import Server, memory_used, wait_until
from stripes import OpenGet, OpenPut
from tensorhold.v1 import tensorhold_pb2 as pb

MIB = 1 << 20
NEGATE = pb.ExecuteRequest(
    ops=[pb.Op(name="negative", inputs=[pb.Operand(name="x")], outputs=[pb.Operand(name="x")])],
    fetch=["x"],
)


@pytest.fixture
def line(server, channel):
    with Express(server, channel) as opened:
        yield opened


def noise(size):
    return np.random.default_rng(size).integers(256, size=size, dtype=np.uint8)


def test_stripes_of_a_transfer_may_come_by_either_way(line, channel, hold):
    data = noise(21 * MIB + 3).tobytes()
    upload = OpenPut(channel, len(data))
    line.write(upload, 5, data[5:])
    line.write(upload, 2, b"")
    upload.write(2, data[2:5])
    line.write(upload, 0, data[:2])
    assert "x" not in hold
    upload.commit()
    download = OpenGet(channel)
    tail = line.read(download, 7, len(data) - 7)
    assert line.read(download, 0, 0) + download.read(0, 7) + tail == data
    assert list(download.call) == []


def test_requests_may_be_cut_anywhere_and_sent_ahead(line, channel, hold):
    upload = OpenPut(channel, 3)
    line.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for byte in line.request(write_stripe=upload.stripe(0, 3)) + b"\1\2\3":
        line.socket.sendall(bytes([byte]))
        time.sleep(0.002)
    line.response()
    upload.commit()
    line.socket.sendall(3 * line.request(execute=NEGATE.SerializeToString()))
    fetched = [line.response().execute.fetched[0].data for _ in range(3)]
    assert fetched == [b"\xff\xfe\xfd", b"\1\2\3", b"\xff\xfe\xfd"]


@pytest.mark.parametrize(
    ("offset", "size", "cause"),
    [(3, 2, "overlaps"), (7, 2, "outside"), (2**64 - 1, 2, "outside"), (4, 20 * MIB, "outside")],
)
def test_a_bad_stripe_is_refused_and_the_connection_goes_on(
    line, hold, channel, offset, size, cause
):
    upload = OpenPut(channel, 8)
    line.write(upload, 2, b"cd")
    with pytest.raises(RefusedError, match=f"code 3: .*{cause}"):
        line.write(upload, offset, b"X" * size)
    with pytest.raises(RefusedError, match="for uploads, not downloads"):
        line.read(upload, 0, 2)
    line.write(upload, 0, b"ab")
    line.write(upload, 4, b"efgh")
    upload.commit()
    with pytest.raises(RefusedError, match="no open transfer"):
        line.write(upload, 0, b"XX")
    download = OpenGet(channel)
    with pytest.raises(RefusedError, match="for downloads, not uploads"):
        line.write(download, 0, b"XX")
    assert line.read(download, 0, 8) == b"abcdefgh"


def test_a_stripe_that_dies_can_be_sent_again(server, line, channel, hold):
    upload = OpenPut(channel, 4 * MIB)
    before = server.bytes_moved()["express_put"]
    with Express(server, channel) as dying:
        dying.send(write_stripe=upload.stripe(0, 4 * MIB))
        dying.socket.sendall(bytes(3 * MIB))
        wait_until(lambda: server.bytes_moved()["express_put"] > before)
    wait_until(lambda: hold.stats().calls_in_progress == 1)
    line.write(upload, 0, noise(4 * MIB).tobytes())
    upload.commit()
    assert hold.get("x").tobytes() == noise(4 * MIB).tobytes()


def test_a_stalled_writer_keeps_nothing_once_its_upload_has_ended(line, channel, hold):
    upload = OpenPut(channel, 8)
    line.send(write_stripe=upload.stripe(0, 8))
    wait_until(lambda: hold.stats().calls_in_progress == 2)
    upload.cancel()
    wait_until(lambda: (hold.stats().calls_in_progress, memory_used(hold)) == (0, 0))
    assert line.receive(1) == b""


def test_a_download_is_of_one_version_whatever_is_written_in_its_midst(line, channel, hold):
    data = noise(64 * MIB)
    hold.put("x", data)
    download = OpenGet(channel)
    line.send(read_stripe=download.stripe(0, data.size))
    line.response()
    head = line.receive(MIB)
    hold["x"] += 1
    hold.delete("x")
    assert head + line.receive(data.size - MIB) == data.tobytes()
    line.response()
    assert list(download.call) == []


def test_a_stalled_reader_keeps_nothing_once_its_download_has_ended(server, line, channel, hold):
    data = noise(64 * MIB)
    with server.connect(shared_memory=False) as far:  # Its buffers would count as used.
        far.put("x", data)
    download = OpenGet(channel)
    line.send(read_stripe=download.stripe(0, data.size))
    line.response()
    hold.delete("x")
    download.call.cancel()
    wait_until(lambda: (hold.stats().calls_in_progress, memory_used(hold)) == (0, 0), seconds=20)
    received = line.receive(data.size)
    assert len(received) < data.size
    assert received == data[: len(received)].tobytes()


@pytest.mark.parametrize(
    ("request_bytes", "cause"),
    [
        (struct.pack("<I", 65_537), "has 65537 bytes, and the limit is 65536"),
        (struct.pack("<I", 2**32 - 1), "the limit is 65536"),
        (framed(b"\xff"), "malformed"),
        (framed(b""), "no call that this server knows"),
        (framed(b"\xfa\x7f\x00"), "no call that this server knows"),
    ],
)
def test_a_request_that_cannot_be_read_ends_its_connection(line, request_bytes, cause):
    line.socket.sendall(request_bytes)
    with pytest.raises(RefusedError, match=f"code 3: .*{cause}"):
        line.response()
    assert line.receive(1) == b""


@pytest.mark.parametrize("call", ["execute", "copy_stripe"])
def test_a_malformed_message_within_a_request_fails_only_its_call(line, hold, call):
    line.send(**{call: b"\xff"})
    with pytest.raises(RefusedError, match="malformed"):
        line.response()
    hold.put("x", np.ones(1, np.int8))
    assert line.execute(NEGATE).fetched[0].data == b"\xff"


def test_text_that_is_not_utf8_neither_floods_nor_breaks_the_log():
    with (
        Server("--devices", "cpu", "--log-format", "json") as server,
        server.open_channel() as channel,
    ):
        before = server.log
        for _ in range(20):
            with Express(server, channel) as line:
                line.socket.sendall(framed(b"\x0a\x01\xff"))
                with pytest.raises(RefusedError, match="malformed"):
                    line.response()
        assert len([json.loads(x) for x in server.log.removeprefix(before).splitlines()]) < 5


def test_another_greeting_gets_no_answer(server):
    with dial(server) as stranger:
        stranger.sendall(GREETING.replace(b"1", b"2"))
        assert stranger.recv(1) == b""


def test_damaged_requests_harm_nothing(server, channel, hold):
    source = np.random.default_rng(0)
    hold.put("x", np.zeros(1000, np.uint8))
    upload, download = OpenPut(channel, 1000, "y"), OpenGet(channel)
    calls = {
        "write_stripe": upload.stripe(1, 30),
        "read_stripe": download.stripe(1, 30),
        "copy_stripe": pb.CopyStripeRequest(stripe=upload.stripe(1, 30)).SerializeToString(),
        "execute": pb.ExecuteRequest(fetch=["x"]).SerializeToString(),
    }
    for name, value in list(calls.items()) * 75:
        with Express(server, channel) as line, contextlib.suppress(OSError):
            data = np.frombuffer(3 * line.request(**{name: value}), np.uint8).copy()
            data[source.integers(data.size, size=2)] = source.integers(256, size=2)
            line.socket.sendall(data[: source.integers(data.size + 1)])
    upload.cancel()
    download.call.cancel()
    wait_until(lambda: (hold.stats().calls_in_progress, memory_used(hold)) == (0, 1000))
    assert hold.get("x").tobytes() == bytes(1000)


def test_clients_that_stall_hold_little_memory_and_delay_nobody():
    count = 40  # More of each than the server has threads.
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(Server("--devices", "cpu"))
        channel = stack.enter_context(server.open_channel())
        hold = stack.enter_context(server.connect(shared_memory=False))
        hold.put("x", np.ones(64 * MIB, np.uint8))
        before = server.resident_bytes()
        upload = OpenPut(channel, 2 * count, "y")
        downloads = [OpenGet(channel) for _ in range(count)]
        for i, download in enumerate(downloads):
            reader, writer, asker = (stack.enter_context(Express(server, channel)) for _ in "rwa")
            reader.send(read_stripe=download.stripe(0, 64 * MIB))
            reader.response()
            writer.socket.sendall(writer.request(write_stripe=upload.stripe(2 * i, 2)) + b"!")
            asker.socket.sendall(struct.pack("<I", 65_536) + b"!")
            stack.enter_context(dial(server))
        assert server.resident_bytes() - before < count * MIB
        hold["x"] += 1
        assert hold.get("x").min() == 2
        upload.cancel()
        for download in downloads:
            download.call.cancel()


def test_a_stop_lets_a_stripe_finish_and_waits_for_no_idle_connection():
    with (
        Server("--devices", "cpu", "--grace-period", "600") as server,
        server.open_channel() as channel,
        Express(server, channel) as line,
        Express(server, channel) as idle,
        dial(server) as silent,
    ):
        upload = OpenPut(channel, 2)
        line.socket.sendall(line.request(write_stripe=upload.stripe(0, 2)) + b"a")
        server.process.terminate()
        wait_until(lambda: "stopping" in server.log)
        line.socket.sendall(b"b")
        line.response()
        assert upload.commit() > 0
        assert server.process.wait(60) == 0
        assert idle.receive(1) == silent.recv(1) == b""


def test_each_start_has_its_own_id_unless_the_flag_is_off(channel):
    with Server("--devices", "cpu") as other, other.open_channel() as its_channel:
        assert express_id(its_channel) not in ("", express_id(channel))
    with Server("--devices", "cpu", "--express", "off") as off, off.open_channel() as its_channel:
        assert express_id(its_channel) == ""
