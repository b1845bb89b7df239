"""Sheltering grpcio from signals' handlers.

A handler runs on the main thread, between any two steps. If it raises within grpcio, as Ctrl-C's
does, a lock may stay held or a thread unstarted, and then the whole connection hangs.
"""

import contextlib
import math
import os
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeAlias, TypeVar

_T = TypeVar("_T")

# Cancelled work may write to the caller's arrays until it ends, which it does within this.
_GRACE_SECONDS = 2
# A signal does not end a wait if it has come just before, or to another thread.
_TICK_SECONDS = 0.1


_Job: TypeAlias = tuple[Callable[[], object], Future[Any], queue.SimpleQueue[None]]
"""Work, its outcome, and news of its end."""

# Each is the inbox of a thread. There are several if a handler has itself made a call.
_idle: list[queue.SimpleQueue[_Job]] = []


def release_abandoned_lock(failure: BaseException) -> None:
    """Lets go of a Condition that a handler has left held, on the way into or out of its block.

    That mends what is too brief to hand to another thread, such as a plain call.
    """
    edges = threading.Condition.__enter__.__code__, threading.Condition.__exit__.__code__
    for frame, _ in traceback.walk_tb(failure.__traceback__):
        if frame.f_code in edges:
            with contextlib.suppress(RuntimeError):  # This thread does not hold it.
                frame.f_locals["self"].release()


def take_news(news: queue.SimpleQueue[Any], timeout: float | None = None) -> None:
    """Waits for an item, or for the timeout. It is safe to interrupt."""
    end = math.inf if timeout is None else time.monotonic() + timeout
    while (left := end - time.monotonic()) > 0:
        with contextlib.suppress(queue.Empty):
            news.get(timeout=min(left, _TICK_SECONDS))
            return


def run_sheltered(work: Callable[[], _T], cancel: Callable[[], None]) -> _T:
    """Runs work where no handler does. If one raises meanwhile, `cancel` must end the work soon."""
    if threading.current_thread() is not threading.main_thread() or sys.is_finalizing():
        return work()
    inbox = _take_thread()
    outcome: Future[_T] = Future()
    ended: queue.SimpleQueue[None] = queue.SimpleQueue()
    try:
        inbox.put((work, outcome, ended))
        take_news(ended)
    except BaseException:
        cancel()
        if not outcome.done():
            take_news(ended, _GRACE_SECONDS)
        raise
    else:
        return outcome.result()
    finally:
        del outcome  # Its exception would make a cycle, which would keep the caller's arrays.


def _take_thread() -> queue.SimpleQueue[_Job]:
    with contextlib.suppress(IndexError):
        return _idle.pop()
    inbox: queue.SimpleQueue[_Job] = queue.SimpleQueue()
    threading.Thread(target=_serve, args=[inbox], name="tensorhold-shelter", daemon=True).start()
    return inbox


def _serve(inbox: queue.SimpleQueue[_Job]) -> None:
    while True:
        work, outcome, ended = inbox.get()
        try:
            outcome.set_result(work())
        except BaseException as failure:
            outcome.set_exception(failure)
        del work, outcome
        _idle.append(inbox)
        ended.put(None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
