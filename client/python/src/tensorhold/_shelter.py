"""Sheltering grpcio from signals' handlers.

A handler runs on the main thread, between any two steps. If it raises within grpcio, as Ctrl-C's
does, a lock may stay held or a thread unstarted, and then the whole connection hangs.
"""

import contextlib
import os
import queue
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeAlias, TypeVar

_T = TypeVar("_T")

# Cancelled work may write to the caller's arrays until it ends, which it does within this.
_GRACE_SECONDS = 2


_Job: TypeAlias = tuple[Callable[[], object], Future[Any], queue.SimpleQueue[None]]
"""Work, its outcome, and news of its end. Unlike a future's, that wait is safe to interrupt."""

# Each is the inbox of a thread. There are several if a handler has itself made a call.
_idle: list[queue.SimpleQueue[_Job]] = []


def release_abandoned_lock(failure: BaseException) -> None:
    """Mends a blocking call with one message each way, for which another thread would be too slow.

    The only harm there is to leave its channel's Condition held, on the way into or out of a block.
    """
    edges = threading.Condition.__enter__.__code__, threading.Condition.__exit__.__code__
    for frame, _ in traceback.walk_tb(failure.__traceback__):
        if frame.f_code in edges:
            with contextlib.suppress(RuntimeError):  # This thread does not hold it.
                frame.f_locals["self"].release()


def run_sheltered(work: Callable[[], _T], cancel: Callable[[], None]) -> _T:
    """Runs work where no handler does. If one raises meanwhile, `cancel` must end the work soon."""
    if threading.current_thread() is not threading.main_thread() or sys.is_finalizing():
        return work()
    inbox = _take_thread()
    outcome: Future[_T] = Future()
    ended: queue.SimpleQueue[None] = queue.SimpleQueue()
    try:
        inbox.put((work, outcome, ended))
        ended.get()
    except BaseException:
        cancel()
        if not outcome.done():
            with contextlib.suppress(queue.Empty):
                ended.get(timeout=_GRACE_SECONDS)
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
