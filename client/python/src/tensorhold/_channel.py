"""The gRPC calls of the service: their retries, their errors, and the client's session."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from tensorhold import _forks
from tensorhold._errors import make_error
from tensorhold.v1 import tensorhold_pb2 as pb

_T = TypeVar("_T")
_Reply = TypeVar("_Reply", bound=Message)

_SERVICE = "/tensorhold.v1.TensorholdService/"
_LOOPBACK = ("127.", "localhost:", "[::1]")

_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 1.0
# Until a server has answered, the address is likelier to be wrong than the network to be at fault.
_RETRY_BEFORE_CONTACT = 0.5


def _serialize(message: Message) -> bytes:
    return message.SerializeToString()


def _stamp(request_id: pb.RequestId, age: float) -> None:
    request_id.text = request_id.text or secrets.token_hex(16)
    request_id.age_seconds = age


class Channel:
    """A connection, made on first use and again after a failure."""

    def __init__(self, address: str, timeout: float | None, retry_for: float) -> None:
        self.address = address
        self.timeout = timeout
        self.retry_for = retry_for
        self._lock = threading.RLock()
        self._channel: grpc.Channel | None = None
        self._is_closed = False
        self._has_reached_server = False
        self._session: tuple[int, grpc.RpcContext] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Channel, (self.address, self.timeout, self.retry_for)

    def close(self) -> None:
        """Closes the connection, and cancels the calls in progress."""
        if _forks.is_forked():
            return
        with self._lock:
            self._is_closed = True
        if self._channel is not None:
            self._channel.close()

    def call(
        self, method: str, request: Message, reply: type[_Reply], timeout: float | None = None
    ) -> _Reply:
        """Makes a call with one message each way. A request that can have an id is given one."""

        def attempt(channel: grpc.Channel, left: float | None, age: float) -> _Reply:
            if isinstance(request, pb.ExecuteRequest | pb.DeleteRequest):
                _stamp(request.id, age)
            send = channel.unary_unary(_SERVICE + method, _serialize, reply.FromString)
            return send(request, timeout=left)

        return self._persist(attempt, timeout)

    def upload(
        self,
        options: pb.UploadOptions,
        messages: Callable[[pb.UploadOptions], Iterator[pb.UploadRequest]],
    ) -> pb.UploadResponse:
        """Calls Upload, with fresh messages for each attempt."""

        def attempt(channel: grpc.Channel, left: float | None, age: float) -> pb.UploadResponse:
            _stamp(options.id, age)
            send = channel.stream_unary(
                _SERVICE + "Upload", _serialize, pb.UploadResponse.FromString
            )
            return send(messages(options), timeout=left)

        return self._persist(attempt)

    def stream(
        self,
        method: str,
        request: Message,
        reply: type[_Reply],
        take: Callable[[Iterator[_Reply]], _T],
    ) -> _T:
        """Returns what `take` makes of a stream of replies, and cancels whatever it leaves."""

        def attempt(channel: grpc.Channel, left: float | None, _age: float) -> _T:
            send = channel.unary_stream(_SERVICE + method, _serialize, reply.FromString)
            messages = send(request, timeout=left)
            try:
                return take(messages)
            finally:
                messages.cancel()

        return self._persist(attempt)

    def session(self) -> int:
        """Returns the session, and opens one if there is none or it has ended."""

        def attempt(channel: grpc.Channel, _left: float | None, _age: float) -> int:
            send = channel.unary_stream(
                _SERVICE + "OpenSession", _serialize, pb.OpenSessionResponse.FromString
            )
            call = send(pb.OpenSessionRequest())
            opened = next(call).session
            with self._lock:
                if self._session is None or not self._session[1].is_active():
                    self._session = opened, call
                else:  # Another thread was quicker.
                    call.cancel()
                return self._session[0]

        _forks.check_not_forked()
        if (session := self._session) is not None and session[1].is_active():
            return session[0]
        # A session has no deadline, so an ordinary call first sees that the server answers.
        self.call("GetServerInfo", pb.GetServerInfoRequest(), pb.GetServerInfoResponse)
        return self._persist(attempt)

    def _open(self) -> grpc.Channel:
        _forks.check_not_forked()
        with self._lock:
            self._check_not_closed()
            if self._channel is None:
                options = [
                    ("grpc.initial_reconnect_backoff_ms", 100),
                    ("grpc.max_reconnect_backoff_ms", int(1000 * _LONGEST_PAUSE)),
                ]
                # gRPC obeys http_proxy, even for this machine, which no proxy can reach.
                if self.address.startswith(_LOOPBACK):
                    options.append(("grpc.enable_http_proxy", 0))
                _forks.note_use(self)
                self._channel = grpc.insecure_channel(self.address, options)
            return self._channel

    def _check_not_closed(self) -> None:
        if self._is_closed:
            raise make_error(grpc.StatusCode.FAILED_PRECONDITION, "the client is closed") from None

    def _persist(
        self,
        attempt: Callable[[grpc.Channel, float | None, float], _T],
        timeout: float | None = None,
    ) -> _T:
        """Calls `attempt(channel, seconds left, age)` again while the server is unavailable."""
        start = began = time.monotonic()
        left = timeout = self.timeout if timeout is None else timeout
        pause, paused = _FIRST_PAUSE, 0.0
        while True:
            try:
                result = attempt(self._open(), left, began - start)
            except ValueError:  # What gRPC raises if another thread has just closed the channel.
                self._check_not_closed()
                raise
            except grpc.RpcError as error:
                self._check_not_closed()
                now = time.monotonic()
                is_unavailable = error.code() == grpc.StatusCode.UNAVAILABLE
                self._has_reached_server |= not is_unavailable or now - began > _LONGEST_PAUSE
                paused += pause
                left = None if timeout is None else start + timeout - now - pause
                if (
                    not is_unavailable
                    or paused > self.retry_for
                    or (paused > _RETRY_BEFORE_CONTACT and not self._has_reached_server)
                    or (left is not None and left <= 0)
                ):
                    where = f"server {self.address}: " if is_unavailable else ""
                    raise make_error(
                        error.code(), where + (error.details() or error.code().name)
                    ) from None
            else:
                self._has_reached_server = True
                return result
            time.sleep(pause)
            began, pause = time.monotonic(), min(2 * pause, _LONGEST_PAUSE)
