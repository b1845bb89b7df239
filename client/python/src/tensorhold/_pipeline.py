"""Sending requests without waiting for their replies."""

from __future__ import annotations

import asyncio
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import grpc

from tensorhold import _forks
from tensorhold._calls import Calls
from tensorhold._channel import Attempt
from tensorhold._drivers import blocking
from tensorhold._errors import DeadlineExceededError, Error, InvalidArgumentError, make_error
from tensorhold._exits import check_threads_run
from tensorhold._pipeline_stream import PipelineStream
from tensorhold._replies import Response
from tensorhold._requests import Attribute, Op, Operand, Output

if TYPE_CHECKING:
    from typing_extensions import Self

_Future = TypeVar("_Future")

_IN_DOUBT = "and requests without a reply may or may not have run"


def _interruption() -> Error:
    return make_error(grpc.StatusCode.CANCELLED, f"it was interrupted, {_IN_DOUBT}")


def _is_within_grpcio() -> bool:
    """The collector may close a generator anywhere, even where the replies would be held up."""
    return any(
        frame.f_globals.get("__package__") == "grpc" for frame, _ in traceback.walk_stack(None)
    )


class _Core(Generic[_Future]):
    """The logic of both kinds of pipeline, which differ in their futures."""

    def __init__(self, calls: Calls, wrap: Callable[[Future[Response]], _Future]) -> None:
        self._calls = calls
        self._wrap = wrap
        self._stream: PipelineStream | None = None

    async def _open(self) -> None:
        def start(attempt: Attempt) -> None:
            # A pipeline has no retries, so an ordinary call first sees that the server answers.
            attempt.describe_server()
            self._stream = PipelineStream(attempt.channel)

        try:
            await self._calls.channel.perform(start)
        except BaseException:
            if self._stream is not None:
                self._stream.abort(_interruption())
            raise

    async def _close(self, error: object) -> None:
        stream, self._stream = self._stream, None
        if stream is None or _forks.is_forked():
            return
        if sys.is_finalizing() and stream.is_answered():
            return
        check_threads_run(f", {_IN_DOUBT}")
        stream.refuse_more(make_error(grpc.StatusCode.FAILED_PRECONDITION, "it is closed"))
        if stream.is_in_callback() or (isinstance(error, GeneratorExit) and _is_within_grpcio()):
            return  # The requests still run.
        try:
            if not isinstance(error, (KeyboardInterrupt, asyncio.CancelledError)):
                await self._await(stream, stream.ended)
        finally:
            stream.abort(_interruption())

    async def _await(self, stream: PipelineStream, future: Future[Any]) -> None:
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
        if obstacle is not None and not stream.is_in_callback():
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
    the replies, unless Ctrl-C or a task's cancellation ends it. If that wait, or one for room,
    outlasts the client's timeout, the pipeline breaks. A future's callback may send more, but must
    not wait for a reply.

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
