"""Sending requests without waiting for their replies."""

from __future__ import annotations

import asyncio
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import grpc

from tensorhold import _forks
from tensorhold._calls import Calls
from tensorhold._channel import Channel
from tensorhold._drivers import blocking
from tensorhold._errors import (
    DeadlineExceededError,
    Error,
    InvalidArgumentError,
    error_of_failure,
    make_error,
)
from tensorhold._exits import check_threads_run
from tensorhold._lowering import Lowering
from tensorhold._replies import Response, decode_response
from tensorhold._requests import Attribute, Op, Operand, Output
from tensorhold._tape import CHUNK_BYTES
from tensorhold.v1 import tensorhold_pb2 as pb

if TYPE_CHECKING:
    from typing_extensions import Self

_Future = TypeVar("_Future")

# Past this, a sender waits. A request counts as at least the second, for its objects.
_MAX_UNANSWERED_BYTES = 8 << 20
_MIN_REQUEST_BYTES = 2 << 10

_IN_DOUBT = "and requests without a reply may or may not have run"


class _Sent(NamedTuple):
    """A request that has no reply yet."""

    places: Sequence[int]
    future: Future[Response]
    size: int


class _Backlog:
    """Those requests, in order. The window is the newest of them that fit the limit together."""

    def __init__(self) -> None:
        self._older: deque[_Sent] = deque()
        self._window: deque[_Sent] = deque()
        self._window_bytes = 0

    def __bool__(self) -> bool:
        return bool(self._older or self._window)

    def add(self, sent: _Sent) -> Future[Response] | None:
        """Returns the future, if any, after which there is room for this request."""
        self._window.append(sent)
        self._window_bytes += sent.size
        while self._window_bytes > _MAX_UNANSWERED_BYTES:
            self._older.append(self._leave_window())
        return self._older[-1].future if self._older else None

    def oldest(self) -> _Sent:
        return (self._older or self._window)[0]

    def pop_oldest(self) -> _Sent:
        return self._older.popleft() if self._older else self._leave_window()

    def _leave_window(self) -> _Sent:
        self._window_bytes -= self._window[0].size
        return self._window.popleft()


class _Stream:
    """The call. Requests that gather while a message is on its way share the next one."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._changed = threading.Condition()
        self._unsent: deque[bytes] = deque()
        self._unanswered = _Backlog()
        self._refusal: Error | None = None
        self._abort_reason: Error | None = None
        self.ended: Future[None] = Future()
        self.call = channel.start("Pipeline", self._messages())
        threading.Thread(target=self._receive, name="tensorhold-pipeline", daemon=True).start()

    def send(
        self, lowering: Lowering[pb.ExecuteRequest]
    ) -> tuple[Future[Response], Future[Response] | None]:
        """Returns the request's future; and one to wait for, if the server is too far behind."""
        _forks.check_not_forked()
        check_threads_run()
        future: Future[Response] = Future()
        future.set_running_or_notify_cancel()  # What has been sent cannot be cancelled.
        # Serialised messages that are joined read as one, with all their requests.
        message = pb.PipelineRequest(requests=[lowering.request]).SerializeToString()
        size = max(len(message), _MIN_REQUEST_BYTES)
        with self._changed:
            if self._refusal is not None:
                raise make_error(self._refusal.code, f"the pipeline has ended: {self._refusal}")
            self._unsent.append(message)
            self._changed.notify()
            return future, self._unanswered.add(_Sent(lowering.places, future, size))

    def is_answered(self) -> bool:
        """Says whether every request has its reply. It takes no lock."""
        return not self._unanswered

    def refuse_more(self, reason: Error) -> None:
        with self._changed:
            self._refusal = self._refusal or reason
            self._changed.notify()

    def abort(self, reason: Error) -> None:
        """Gives up on the replies."""
        self._abort_reason = self._abort_reason or reason
        self.refuse_more(reason)
        self.call.cancel()

    def _messages(self) -> Iterator[bytes]:
        while True:
            message = bytearray()
            with self._changed:
                self._changed.wait_for(lambda: self._unsent or self._refusal)
                while self._unsent and len(message) < CHUNK_BYTES:
                    message += self._unsent.popleft()
            if not message:
                return
            yield bytes(message)

    def _receive(self) -> None:
        error = make_error(grpc.StatusCode.INTERNAL, "the server's replies do not fit the requests")
        try:
            for message in self.call:
                for outcome in pb.PipelineResponse.FromString(message).results:
                    self._answer(outcome)
        except grpc.RpcError as cause:
            error = self._abort_reason or self._channel.explain(cause)
        finally:
            self.call.cancel()
            self.refuse_more(error)
            with self._changed:
                unanswered, self._unanswered = self._unanswered, _Backlog()
            while unanswered:
                unanswered.pop_oldest().future.set_exception(make_error(error.code, str(error)))
            self.ended.set_result(None)

    def _answer(self, outcome: pb.PipelineResult) -> None:
        with self._changed:
            places, future, _ = self._unanswered.oldest()
        response = (
            None if outcome.HasField("failure") else decode_response(outcome.response, places)
        )
        with self._changed:
            self._unanswered.pop_oldest()
        if response is not None:
            future.set_result(response)
        else:
            future.set_exception(error_of_failure(outcome.failure))


class _Core(Generic[_Future]):
    """The logic of both kinds of pipeline, which differ in their futures."""

    def __init__(self, calls: Calls, wrap: Callable[[Future[Response]], _Future]) -> None:
        self._calls = calls
        self._wrap = wrap
        self._stream: _Stream | None = None

    async def _open(self) -> None:
        # A pipeline has no retries, so an ordinary call first sees that the server answers.
        await self._calls.channel.describe_server()
        self._stream = _Stream(self._calls.channel)

    async def _close(self, error: object) -> None:
        stream, self._stream = self._stream, None
        if stream is None or _forks.is_forked():
            return
        if sys.is_finalizing() and stream.is_answered():
            return
        check_threads_run(f", {_IN_DOUBT}")
        stream.refuse_more(make_error(grpc.StatusCode.FAILED_PRECONDITION, "it is closed"))
        try:
            # Unless it was Ctrl-C, or the like, that ended the block.
            if error is None or isinstance(error, Exception):
                await self._await(stream, stream.ended)
        finally:
            stream.abort(make_error(grpc.StatusCode.CANCELLED, f"it was interrupted, {_IN_DOUBT}"))

    async def _await(self, stream: _Stream, future: Future[Any]) -> None:
        channel = self._calls.channel
        await channel.driver.settle(future, channel.settings.timeout)
        if not future.done():
            error = DeadlineExceededError(f"the pipeline timed out, {_IN_DOUBT}")
            stream.abort(error)
            raise error

    async def execute(
        self,
        ops: Iterable[Op],
        *,
        temporaries: Iterable[str] = (),
        fetch: Iterable[str] = (),
        preconditions: Mapping[str, int] | None = None,
        ttl: float | None = None,
        scratch: bool = False,
        request_id: str | None = None,
    ) -> _Future:
        """Sends a request like `Client.execute`, and returns the future of its `Response`.

        It waits only while the server is thousands of requests, or megabytes, behind.
        """
        if (stream := self._stream) is None:
            raise make_error(
                grpc.StatusCode.FAILED_PRECONDITION, "a pipeline works only within its `with` block"
            )
        terms = await self._calls.terms(preconditions, ttl, scratch, request_id)
        lowering = self._calls.prepare(ops, terms, temporaries, fetch)
        if lowering.too_large:
            raise InvalidArgumentError(
                "in a pipeline, NumPy operands may take 2 MiB; put them first"
            )
        future, obstacle = stream.send(lowering)
        if obstacle is not None:
            await self._await(stream, obstacle)
        return self._wrap(future)

    async def run(
        self,
        /,
        op: str,
        inputs: Sequence[Operand] = (),
        outputs: Sequence[Output] = (),
        *,
        device: str | None = None,
        preconditions: Mapping[str, int] | None = None,
        ttl: float | None = None,
        scratch: bool = False,
        request_id: str | None = None,
        **attributes: Attribute,
    ) -> _Future:
        """Sends one op like `Client.run`, and returns the future of its `Response`."""
        return await self.execute(
            [Op(op, inputs, outputs, attributes, device)],
            preconditions=preconditions,
            ttl=ttl,
            scratch=scratch,
            request_id=request_id,
        )


class AsyncPipeline(_Core["asyncio.Future[Response]"]):
    """A `Pipeline` for asyncio. Awaiting a call sends its request, and gives a future to await."""

    def __init__(self, calls: Calls) -> None:
        """Use `AsyncClient.pipeline` instead."""
        super().__init__(calls, asyncio.wrap_future)

    async def __aenter__(self) -> Self:
        await self._open()
        return self

    async def __aexit__(self, _kind: object, error: object, _traceback: object) -> None:
        await self._close(error)


class Pipeline:
    """Sends requests without waiting for their replies. Threads may share it.

    The server runs them one after another, in the order sent, and each all or nothing. One that
    fails does not stop the rest, and only its future says so. The end of the `with` block waits for
    the replies. If that, or a wait for room, outlasts the client's timeout, the pipeline breaks.

    Nothing is retried, since that could change the order. If the connection breaks, the requests
    without a reply fail, and may or may not have run; and every later one is refused.
    """

    def __init__(self, calls: Calls) -> None:
        """Use `Client.pipeline` instead."""
        self._core = _Core(calls, lambda future: future)

    def __enter__(self) -> Self:
        self._open()
        return self

    def __exit__(self, _kind: object, error: object, _traceback: object) -> None:
        self._close(error)

    _open = blocking(_Core._open)
    _close = blocking(_Core._close)
    execute = blocking(_Core[Future[Response]].execute)
    run = blocking(_Core[Future[Response]].run)
