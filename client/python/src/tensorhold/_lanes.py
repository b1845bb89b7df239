"""Sharing the work of an attempt among threads."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence

from tensorhold._channel import Attempt

# After a failure, calls that cannot be cancelled get this long to end. Only a server that is frozen
# takes longer.
_GRACE_SECONDS = 1


def share_out(
    attempt: Attempt, lanes: int, jobs: Sequence[int], run: Callable[[int, int], None]
) -> None:
    """Calls `run(lane, job)` on whichever lane is idle. The first failure cancels the attempt.

    The threads are plain ones, since an executor refuses work once the main thread has ended.
    """
    waiting = deque(jobs)
    finished: list[int] = []
    failures: list[BaseException] = []
    is_over = threading.Event()

    def take() -> int | None:
        try:
            return waiting.popleft()
        except IndexError:
            return None

    def work(lane: int) -> None:
        try:
            while (job := take()) is not None:
                run(lane, job)
                finished.append(job)
        except BaseException as failure:
            failures.append(failure)
            attempt.cancel()
        if len(finished) == len(jobs):
            is_over.set()

    threads = []
    try:
        with attempt.on_cancel(is_over.set):
            for lane in range(min(lanes, len(jobs))):
                thread = threading.Thread(
                    target=work, args=[lane], name="tensorhold-lane", daemon=True
                )
                thread.start()
                threads.append(thread)
            if jobs:
                is_over.wait()
    finally:
        if len(finished) < len(jobs):
            attempt.cancel()
            end = time.monotonic() + _GRACE_SECONDS
            for thread in threads:
                thread.join(end - time.monotonic())
    if failures:
        raise failures[0]
    attempt.check_not_cancelled()
