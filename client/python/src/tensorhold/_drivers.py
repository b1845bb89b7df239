"""The two ways in which a client waits.

All of a client's logic is written once, as coroutines that wait only through a driver. Under
`Blocking` they never suspend, and so need no event loop.
"""

import asyncio
import contextlib
import functools
import queue
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import (
    Any,
    Concatenate,
    NamedTuple,
    ParamSpec,
    Protocol,
    TypeVar,
)

import grpc

from tensorhold._credentials import Metadata
from tensorhold._errors import InvalidArgumentError
from tensorhold._exits import check_threads_run
from tensorhold._shelter import release_abandoned_lock, run_sheltered, take_news

_T = TypeVar("_T")
_P = ParamSpec("_P")

# So many that small transfers do not queue behind large ones. They start only as they are needed.
_MAX_THREADS = 256


class Unary(NamedTuple):
    """Makes the calls of a method with one message each way."""

    method: "grpc.UnaryUnaryMultiCallable[bytes, bytes]"
    metadata: Metadata

    def __call__(self, request: bytes, timeout: float | None) -> bytes:
        """Waits for the reply."""
        try:
            return self.method(request, timeout, self.metadata)
        except BaseException as failure:
            release_abandoned_lock(failure)  # At once, since a caller's cleanup may make calls.
            raise

    def start(self, request: bytes, timeout: float | None) -> "grpc.Future[bytes]":
        """Does not wait."""
        check_threads_run()
        return self.method.future(request, timeout, self.metadata)


class Driver(Protocol):
    """What a client's coroutines may wait for."""

    may_block: bool
    """Whether they may wait in other ways too, on the thread that runs them."""

    async def sleep(self, seconds: float) -> None:
        """Pauses."""

    async def call(self, send: Unary, request: bytes, timeout: float | None) -> bytes:
        """Makes a call with one message each way."""

    async def run(self, work: Callable[[], _T], cancel: Callable[[], None]) -> _T:
        """Does work that blocks. `cancel` makes it end soon."""

    async def settle(self, future: Future[Any], timeout: float | None = None) -> None:
        """Waits until a future has its result or its exception, or the time has passed."""

    def finish(self, coroutine: Coroutine[Any, Any, _T]) -> _T:
        """Runs a coroutine for a caller that cannot await it."""


class Blocking(Driver):
    """Waits on the calling thread."""

    may_block = True

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def call(self, send: Unary, request: bytes, timeout: float | None) -> bytes:
        return send(request, timeout)

    async def run(self, work: Callable[[], _T], cancel: Callable[[], None]) -> _T:
        return run_sheltered(work, cancel)

    async def settle(self, future: Future[Any], timeout: float | None = None) -> None:
        settled: queue.SimpleQueue[object] = queue.SimpleQueue()
        future.add_done_callback(settled.put)
        take_news(settled, timeout)

    def finish(self, coroutine: Coroutine[Any, Any, _T]) -> _T:
        try:
            coroutine.send(None)
        except StopIteration as end:
            result: _T = end.value
            return result
        except BaseException as failure:
            release_abandoned_lock(failure)
            raise
        raise AssertionError("a blocking client's coroutine has suspended")


class Asyncio(Driver):
    """Lets the running event loop go on. Cancelling a task cancels its call."""

    may_block = False

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def call(self, send: Unary, request: bytes, timeout: float | None) -> bytes:
        call = send.start(request, timeout)
        try:
            await self.settle(call)
        finally:
            call.cancel()
        return call.result()

    async def run(self, work: Callable[[], _T], cancel: Callable[[], None]) -> _T:
        if not threading.main_thread().is_alive():  # From then on, no executor takes work.
            return work()
        future = _threads().submit(work)
        try:
            await self.settle(future)
        except asyncio.CancelledError:
            cancel()
            while not future.done():  # Until then it may write to the caller's arrays.
                with contextlib.suppress(asyncio.CancelledError):
                    await self.settle(future)
            raise
        return future.result()

    async def settle(
        self, future: "Future[Any] | grpc.Future[Any]", timeout: float | None = None
    ) -> None:
        loop = asyncio.get_running_loop()
        settled = asyncio.Event()

        def wake(_future: object) -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(settled.set)

        future.add_done_callback(wake)
        alarm = None if timeout is None else loop.call_later(timeout, settled.set)
        try:
            await settled.wait()
        finally:
            if alarm is not None:
                alarm.cancel()

    def finish(self, coroutine: Coroutine[Any, Any, _T]) -> _T:
        coroutine.close()
        raise InvalidArgumentError(
            "this would block the event loop; pass the handle to `await hold.get`, `put` or `run`"
        )


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MAX_THREADS, "tensorhold")


def blocking(
    method: Callable[Concatenate[Any, _P], Coroutine[Any, Any, _T]],
) -> Callable[Concatenate[Any, _P], _T]:
    """Turns a coroutine method into a plain one, for a class that holds its object as `_core`."""
    finish = Blocking().finish

    @functools.wraps(method)
    def run(self: Any, /, *arguments: _P.args, **options: _P.kwargs) -> _T:  # noqa: ANN401
        return finish(method(self._core, *arguments, **options))

    return run
