"""A client's end of an express connection, which the contract describes at ExpressRequest."""

import contextlib
import itertools
import select
import socket
import struct
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable

from tensorhold._errors import DeadlineExceededError, Error, UnavailableError, error_of_failure
from tensorhold._keepalive import keep_alive
from tensorhold._tape import Tape
from tensorhold.v1 import tensorhold_pb2 as pb

MAX_MESSAGE_BYTES = 60_000
"""With the longest token, a request that carries so much stays within the server's limit."""

_GREETING = b"TENSORHOLD EXPRESS 1\r\n\r\n"
_SIZE = struct.Struct("<I")
_MAX_RUNS_PER_CALL = 1024
# A system call blocks for this long at most, so that deadlines and Ctrl-C are noticed.
_TICK = 0.1


class Line:
    """Its calls block. One thread uses it at a time, but any may hang up.

    The socket blocks too, so that one system call can move a whole stripe, without the
    interpreter's lock.
    """

    def __init__(self, connected: socket.socket, authorization: str) -> None:
        self._socket = connected
        self._authorization = authorization
        self._deadline: float | None = None
        self.is_between_calls = True
        self._poll = select.poll()
        # Otherwise a hang-up could meet the number of a socket that has just been closed.
        self._closing = threading.RLock()
        self._finalizer = weakref.finalize(self, connected.close)
        self._finalizer.atexit = False  # Threads and other exit handlers may still use it.
        connected.settimeout(None)
        for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
            connected.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", 0, int(_TICK * 1e6)))

    @staticmethod
    def dial(address: str, server_id: str, authorization: str, seconds: float) -> "Line | None":
        """Returns none unless the server with that id answers at the address, and in time."""
        deadline = time.monotonic() + seconds
        with contextlib.suppress(OSError, ValueError, Error), contextlib.ExitStack() as cleanup:
            line = Line(_connect(address, seconds), authorization)
            cleanup.callback(line.close)
            line._deadline = deadline
            line._send([memoryview(_GREETING)])
            if line._read(len(server_id)) == server_id.encode():
                cleanup.pop_all()
                return line
        return None

    def is_open(self) -> bool:
        """Says, between calls, whether nobody has hung up."""
        return not self._is_ready(select.POLLIN, 0)

    def hang_up(self) -> None:
        """Ends the connection, and with it any call in progress."""
        with self._closing, contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """Is for the thread that uses it."""
        with self._closing:
            self.hang_up()  # A forked process may have the socket too.
            self._finalizer.detach()
            self._socket.close()

    def execute(self, request: bytes, deadline: float | None) -> pb.ExecuteResponse:
        """Runs a serialised request."""
        self._begin(pb.ExpressRequest(execute=request), deadline)
        return self._take_response().execute

    def copy_stripe(self, request: bytes, deadline: float | None) -> pb.ExpressResponse:
        """Has the server move one through shared memory."""
        self._begin(pb.ExpressRequest(copy_stripe=request), deadline)
        return self._take_response()

    def write_stripe(self, stripe: pb.Stripe, data: Tape, deadline: float | None) -> None:
        """Sends one."""
        self._begin(pb.ExpressRequest(write_stripe=stripe), deadline)
        self._send(run.data for run in data.runs)
        self._take_response()

    def read_stripe(self, stripe: pb.Stripe, data: Tape, deadline: float | None) -> None:
        """Fills `data` with one."""
        self._begin(pb.ExpressRequest(read_stripe=stripe), deadline)
        self._take_response(is_last=False)
        self._receive(run.data for run in data.runs)
        self._take_response()

    def _begin(self, request: pb.ExpressRequest, deadline: float | None) -> None:
        self.is_between_calls = False
        self._deadline = deadline
        request.authorization = self._authorization
        message = request.SerializeToString()
        self._send([memoryview(_SIZE.pack(len(message)) + message)])

    def _take_response(self, *, is_last: bool = True) -> pb.ExpressResponse:
        (size,) = _SIZE.unpack(self._read(_SIZE.size))
        response = pb.ExpressResponse.FromString(self._read(size))
        has_failed = response.HasField("failure")
        self.is_between_calls = is_last or has_failed
        if has_failed:
            raise error_of_failure(response.failure)
        return response

    def _read(self, size: int) -> bytes:
        room = bytearray(size)
        self._receive([memoryview(room)] if size else [])
        return bytes(room)

    def _send(self, runs: Iterable[memoryview]) -> None:
        send = self._socket.sendmsg
        self._move(runs, select.POLLOUT, lambda some: send(some, (), socket.MSG_NOSIGNAL))

    def _receive(self, runs: Iterable[memoryview]) -> None:
        receive = self._socket.recvmsg_into
        self._move(runs, select.POLLIN, lambda some: receive(some, 0, socket.MSG_WAITALL)[0])

    def _move(
        self,
        runs: Iterable[memoryview],
        event: int,
        call: Callable[[Iterable[memoryview]], int],
    ) -> None:
        """Repeats a system call until it has moved the runs, of which none is empty."""
        left = deque(runs)
        while left:
            self._await(event)
            try:
                size = call(itertools.islice(left, _MAX_RUNS_PER_CALL))
            except BlockingIOError:
                continue
            except OSError as error:
                raise UnavailableError(f"the connection has broken: {error.strerror}") from None
            if size == 0:
                raise UnavailableError("the connection was closed")
            while left and len(left[0]) <= size:
                size -= len(left.popleft())
            if size:
                left[0] = left[0][size:]

    def _await(self, event: int) -> None:
        """After a signal, Python would repeat a blocked call with its timeout in full."""
        while True:
            left = _TICK if self._deadline is None else self._deadline - time.monotonic()
            if left <= 0:
                raise DeadlineExceededError("the server did not answer in time")
            if self._is_ready(event, min(left, _TICK)):
                return

    def _is_ready(self, event: int, seconds: float) -> bool:
        self._poll.register(self._socket, event)
        return bool(self._poll.poll(1000 * seconds))


def _connect(address: str, timeout: float) -> socket.socket:
    if address.startswith("unix:"):
        with socket.socket(socket.AF_UNIX) as local:
            local.settimeout(timeout)
            local.connect(address.removeprefix("unix:"))
            return local.dup()
    host, _, port = address.rpartition(":")
    connected = socket.create_connection((host.strip("[]"), int(port)), timeout)
    connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    keep_alive(connected)
    return connected
