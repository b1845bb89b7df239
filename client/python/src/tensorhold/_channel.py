"""A client's connections: their calls, their retries, their errors, and the client's session."""

import contextlib
import secrets
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

import grpc
from google.protobuf.message import Message

from tensorhold import _forks
from tensorhold._credentials import Credentials
from tensorhold._drivers import Driver, Unary
from tensorhold._errors import DeadlineExceededError, Error, UnavailableError, error_of, make_error
from tensorhold._exits import check_threads_run
from tensorhold._express import MAX_MESSAGE_BYTES
from tensorhold._express_pool import ExpressPool
from tensorhold._keepalive import KEEPALIVE_OPTIONS
from tensorhold._shelter import release_abandoned_lock
from tensorhold.v1 import tensorhold_pb2 as pb

_T = TypeVar("_T")
_Reply = TypeVar("_Reply", bound=Message)

_SERVICE = "/tensorhold.v1.TensorholdService/"

_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 1.0
# Until a server has answered, the address is likelier to be wrong than the network to be at fault.
_RETRY_BEFORE_CONTACT = 0.5


class Replies(Protocol):
    """A call in progress, and its messages."""

    def __iter__(self) -> Iterator[bytes]: ...
    def __next__(self) -> bytes: ...
    def cancel(self) -> bool: ...
    def add_callback(self, callback: Callable[[], object]) -> bool: ...


class HeldCall:
    """A call that keeps something on the server for as long as it is open."""

    def __init__(self, call: Replies) -> None:
        self._call = call
        self._is_cancelled = False
        # gRPC keeps this list until the call ends. So grpcio never finalizes a live call, which
        # is not safe to interrupt.
        self._while_open = [call]
        if not call.add_callback(self._while_open.clear):
            self._while_open.clear()

    def __del__(self) -> None:
        self.cancel()

    def is_active(self) -> bool:
        """Unlike grpcio's, this takes no lock, and so is safe to interrupt."""
        return bool(self._while_open) and not self._is_cancelled

    def cancel(self) -> None:
        """Ends it."""
        self._is_cancelled = True
        try:
            if self._while_open:
                self._call.cancel()
        except BaseException as failure:
            release_abandoned_lock(failure)
            raise


class Session(NamedTuple):
    """It lasts as long as its call, and so no longer than the main connection."""

    number: int
    call: HeldCall


@dataclass(frozen=True)
class Settings:
    """The arguments of `connect`."""

    address: str
    timeout: float | None
    retry_for: float
    connections: int
    shared_memory: bool
    express: bool
    credentials: Credentials

    @property
    def is_local(self) -> bool:
        """Says whether the address plainly is this machine's."""
        return self.address.startswith(("127.", "localhost:", "[::1]", "unix:"))


class Attempt:
    """One try at something that takes one or more calls. Its methods block, on any thread."""

    def __init__(self, channel: "Channel", deadline: float | None, age: float) -> None:
        self.channel = channel
        self.deadline = deadline
        self._age = age
        self._cancels: set[Callable[[], object]] = set()
        self.is_cancelled = False
        self.may_have_written = True
        """False while it is sure to have changed nothing. Then it adds nothing to an id's age."""

    def seconds_left(self) -> float | None:
        """Returns the timeout for a call that starts now."""
        return None if self.deadline is None else max(self.deadline - time.monotonic(), 0)

    def stamp(self, request_id: pb.RequestId) -> None:
        """Completes the id of a write."""
        request_id.text = request_id.text or secrets.token_hex(16)
        request_id.age_seconds = self._age

    def cancel(self) -> None:
        """Cancels the streams in progress, and any later calls."""
        self.is_cancelled = True
        for cancel in self._cancels.copy():
            cancel()

    @contextlib.contextmanager
    def on_cancel(self, cancel: Callable[[], object]) -> Iterator[None]:
        """Has `cancel` called if the attempt is cancelled within the block."""
        self._cancels.add(cancel)
        try:
            self.check_not_cancelled()
            yield
        finally:
            self._cancels.remove(cancel)

    def check_not_cancelled(self) -> None:
        """Fails after `cancel`."""
        if self.is_cancelled:
            raise make_error(grpc.StatusCode.CANCELLED, "the call was cancelled")

    def copy_stripe(self, request: pb.CopyStripeRequest) -> None:
        """Cancelling does not end this, since the server would go on with the caller's memory."""
        self.check_not_cancelled()
        data = request.SerializeToString()
        fits = len(data) <= MAX_MESSAGE_BYTES
        express = self.channel.express
        if (
            not fits
            or express.try_with(self, lambda on: on.copy_stripe(data, self.deadline)) is None
        ):
            self.channel.unary("CopyStripe")(data, self.seconds_left())

    @contextlib.contextmanager
    def stream(
        self, method: str, request: Message | Iterator[bytes], lane: int | None = None
    ) -> Iterator[Replies]:
        """Makes any call, and afterwards cancels whatever is left of it."""
        call = self.channel.start(method, request, self.seconds_left(), lane)
        try:
            with self.on_cancel(call.cancel):
                yield call
        finally:
            call.cancel()

    def describe_server(self) -> pb.GetServerInfoResponse:
        """Calls GetServerInfo."""
        with self.stream("GetServerInfo", pb.GetServerInfoRequest()) as replies:
            (info,) = replies
        return pb.GetServerInfoResponse.FromString(info)

    def hold_open(self, method: str, request: Message) -> tuple[bytes, HeldCall]:
        """Starts a call that outlasts the attempt, and returns it with its one message."""
        call = self.channel.start(method, request)
        seconds = self.seconds_left()
        alarm = threading.Timer(seconds or 0, call.cancel)
        try:
            if seconds is not None:
                alarm.start()
            with self.on_cancel(call.cancel):
                return next(call), HeldCall(call)
        except BaseException:
            call.cancel()
            if self.seconds_left() == 0:
                raise DeadlineExceededError(f"{method} timed out") from None
            raise
        finally:
            alarm.cancel()


class Channel:
    """Connections that are made on first use, and again after a failure."""

    def __init__(self, settings: Settings, driver: Driver) -> None:
        self.settings = settings
        self.driver = driver
        self.has_reached_server = False
        self.express = ExpressPool(settings)
        self._lock = threading.RLock()
        self._connections: dict[int | None, grpc.Channel] = {}
        self._unaries: dict[str, Unary] = {}
        self._is_closed = False
        self._session: Session | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Channel, (self.settings, self.driver)

    def close(self) -> None:
        """Closes the connections, and cancels the calls in progress."""
        # gRPC would wait for its own threads, which are gone in either case.
        if _forks.is_forked() or sys.is_finalizing():
            return
        with self._lock:
            self._is_closed = True
        self.express.close()
        for connection in self._connections.values():
            connection.close()

    def _open(self, lane: int | None = None) -> grpc.Channel:
        """Returns the main connection; or that of a lane, which carries only stripes."""
        _forks.check_not_forked()
        with self._lock:
            self._check_not_closed()
            if lane not in self._connections:
                check_threads_run()
                options = [
                    ("grpc.initial_reconnect_backoff_ms", 100),
                    ("grpc.max_reconnect_backoff_ms", int(1000 * _LONGEST_PAUSE)),
                    # Otherwise channels with equal options would share one connection.
                    ("grpc.use_local_subchannel_pool", 1),
                    # The client retries by itself, and gRPC's own retries slow every call.
                    ("grpc.enable_retries", 0),
                    *KEEPALIVE_OPTIONS,
                ]
                if lane is not None:  # A stripe's own thread takes its messages from gRPC.
                    options.append(("SingleThreadedUnaryStream", 1))
                # gRPC obeys http_proxy, even for this machine, which no proxy can reach.
                if self.settings.is_local:
                    options.append(("grpc.enable_http_proxy", 0))
                _forks.note_use(self)
                self._connections[lane] = self.settings.credentials.open_channel(
                    self.settings.address, options
                )
            return self._connections[lane]

    def unary(self, method: str) -> Unary:
        """Returns what makes calls with one message each way."""
        connection = self._open()
        if method not in self._unaries:
            self._unaries[method] = Unary(
                connection.unary_unary(_SERVICE + method), self.settings.credentials.metadata
            )
        return self._unaries[method]

    def start(
        self,
        method: str,
        request: Message | Iterator[bytes],
        timeout: float | None = None,
        lane: int | None = None,
    ) -> Replies:
        """Starts any call."""
        check_threads_run()
        connection: Any = self._open(lane)
        path, metadata = _SERVICE + method, self.settings.credentials.metadata
        call: Replies = (
            connection.unary_stream(path)(request.SerializeToString(), timeout, metadata)
            if isinstance(request, Message)
            else connection.stream_stream(path)(request, timeout, metadata)
        )
        return call

    async def call(
        self, method: str, request: Message, reply: type[_Reply], timeout: float | None = None
    ) -> _Reply:
        """Makes a call with one message each way. A request that can have an id is given one."""

        async def run(attempt: Attempt) -> bytes:
            if isinstance(request, pb.DeleteRequest):
                attempt.stamp(request.request_id)
            elif isinstance(request, pb.PutRequest):
                attempt.stamp(request.options.request_id)
            send = self.unary(method)
            return await self.driver.call(send, request.SerializeToString(), attempt.seconds_left())

        return reply.FromString(await self._persist(run, timeout))

    async def execute(self, request: pb.ExecuteRequest) -> pb.ExecuteResponse:
        """Calls Execute, on an express connection if it can. The request is given an id."""

        async def run(attempt: Attempt) -> pb.ExecuteResponse:
            attempt.stamp(request.request_id)
            data = request.SerializeToString()
            if self.driver.may_block and len(data) <= MAX_MESSAGE_BYTES:
                reply = self.express.try_with(
                    attempt, lambda on: on.execute(data, attempt.deadline)
                )
                if reply is not None:
                    return reply
            answer = await self.driver.call(self.unary("Execute"), data, attempt.seconds_left())
            return pb.ExecuteResponse.FromString(answer)

        _forks.check_not_forked()
        return await self._persist(run)

    async def perform(self, work: Callable[[Attempt], _T], timeout: float | None = None) -> _T:
        """Attempts work that blocks."""
        return await self._persist(
            lambda tried: self.driver.run(lambda: work(tried), tried.cancel), timeout
        )

    async def describe_server(self) -> pb.GetServerInfoResponse:
        """Calls GetServerInfo."""
        return await self.call("GetServerInfo", pb.GetServerInfoRequest(), pb.GetServerInfoResponse)

    async def session(self) -> int:
        """Returns the session's number, and opens one if there is none or it has ended."""
        _forks.check_not_forked()
        return (self._live_session() or await self.perform(self.hold_session)).number

    def hold_session(self, attempt: Attempt) -> Session:
        """Does the same within an attempt."""
        if session := self._live_session():
            return session
        reply, call = attempt.hold_open("OpenSession", pb.OpenSessionRequest())
        with self._lock:
            if session := self._live_session():  # Another caller was quicker.
                call.cancel()
                return session
            self._session = Session(pb.OpenSessionResponse.FromString(reply).session, call)
            return self._session

    def _live_session(self) -> Session | None:
        session = self._session
        return session if session is not None and session.call.is_active() else None

    def explain(self, cause: Exception) -> Error:
        """Returns the failure of one of its calls as an `Error`."""
        error = error_of(cause)
        is_cancelled = isinstance(cause, grpc.RpcError) and error.code == grpc.StatusCode.CANCELLED
        # That is how gRPC ends a call that meets a server's stop.
        if is_cancelled and not self._is_closed:
            return UnavailableError(f"the call was dropped: {error}")
        return error

    def _check_not_closed(self) -> None:
        if self._is_closed:
            raise make_error(grpc.StatusCode.FAILED_PRECONDITION, "the client is closed") from None

    async def _persist(
        self, run: Callable[[Attempt], Awaitable[_T]], timeout: float | None = None
    ) -> _T:
        """Runs attempts for as long as the server is unavailable, and the settings allow."""
        began = time.monotonic()
        in_doubt_since: float | None = None
        timeout = self.settings.timeout if timeout is None else timeout
        deadline = None if timeout is None else began + timeout
        pause, paused = _FIRST_PAUSE, 0.0
        while True:
            age = 0 if in_doubt_since is None else began - in_doubt_since
            attempt = Attempt(self, deadline, age)
            try:
                result = await run(attempt)
            except (grpc.RpcError, grpc.FutureCancelledError, Error) as cause:
                self._check_not_closed()
                error = self.explain(cause)
            except ValueError:  # What gRPC raises if another thread has just closed the channel.
                self._check_not_closed()
                raise
            else:
                self.has_reached_server = True
                return result

            if in_doubt_since is None and attempt.may_have_written:
                in_doubt_since = began
            now, paused = time.monotonic(), paused + pause
            if not isinstance(error, UnavailableError):
                self.has_reached_server = True
                raise error
            self.has_reached_server |= now - began > _LONGEST_PAUSE
            message = f"server {self.settings.address}: {error}"
            if deadline is not None and now >= deadline:
                raise DeadlineExceededError(message)
            if (
                paused > self.settings.retry_for
                or (paused > _RETRY_BEFORE_CONTACT and not self.has_reached_server)
                or (deadline is not None and now + pause >= deadline)
            ):
                hint = "" if self.has_reached_server else self.settings.credentials.hint(error)
                raise UnavailableError(message + hint)
            await self.driver.sleep(pause)
            began, pause = time.monotonic(), min(2 * pause, _LONGEST_PAUSE)
