"""Signals whose handlers raise, as Ctrl-C's does, at any moment of a blocking call."""

import contextlib
import gc
import json
import random
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorhold
from tensorhold.v1 import tensorhold_pb2 as pb

LARGE = 400_000


def by_op(hold, name, number):
    op = tensorhold.Op("copy", [np.array([number])], [name])
    return hold.execute([op], fetch=[name]).fetched[name]


def by_small_transfers(hold, name, number):
    hold.put(name, np.array([number]))
    return hold.get(name)


def by_large_transfers(hold, name, number):
    hold.put(name, np.full(LARGE, number))
    return hold.get(name)


def interrupt_and_go_on(address, echo, options):
    """Prints how many interruptions it caught."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    source, caught = random.Random(1), 0
    with tensorhold.connect(address, **options) as hold:
        hold.put("kept", np.ones(1), scratch=True)
        for number in range(40):
            start = time.monotonic()
            assert (echo(hold, "whole", number) == number).all()
            usual = time.monotonic() - start
            try:
                # Most come early, where a call starts its threads.
                signal.setitimer(signal.ITIMER_REAL, 1e-5 + usual * source.random() ** 3)
                for _ in range(100):
                    echo(hold, "interrupted", -number)
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                caught += 1
            with contextlib.suppress(tensorhold.NotFoundError):
                assert np.ptp(hold.get("interrupted")) == 0
        assert hold.get("kept") == 1
    sys.stdout.write(str(caught))


@pytest.mark.parametrize(
    ("echo", "options"),
    [
        ("by_op", {}),
        ("by_op", {"express": False}),
        ("by_small_transfers", {}),
        ("by_large_transfers", {}),
        ("by_large_transfers", {"shared_memory": False}),
        ("by_large_transfers", {"shared_memory": False, "express": False}),
    ],
)
@pytest.mark.usefixtures("hold")
def test_a_client_goes_on_after_an_interruption(server, echo, options):
    # In a process of its own, since the fault would be a hang.
    command = [sys.executable, __file__, server.address, echo, json.dumps(options)]
    assert int(subprocess.check_output(command, timeout=120)) > 0


def test_a_signal_to_another_thread_is_handled_in_the_middle_of_a_call(hold, monkeypatch):
    hold.put("x", np.ones(1))
    seen, handled = [], threading.Event()
    download = tensorhold._transfers.download

    def signal_first(*arguments):
        monkeypatch.undo()
        time.sleep(0.05)  # The main thread is then waiting.
        signal.raise_signal(signal.SIGUSR1)
        assert handled.wait(60)
        return download(*arguments)

    def handle(*_):
        seen.append(hold.get("x"))
        handled.set()

    monkeypatch.setattr(tensorhold._transfers, "download", signal_first)
    earlier = signal.signal(signal.SIGUSR1, handle)
    try:
        seen.append(hold.get("x"))
    finally:
        signal.signal(signal.SIGUSR1, earlier)
    assert seen == [1, 1]


def is_free(condition):
    if is_taken := condition.acquire(timeout=10):
        condition.release()
    return is_taken


@pytest.mark.usefixtures("hold")
@pytest.mark.parametrize("use", ["put", "free", "wait", "twice"])
def test_a_lock_that_an_interruption_abandons_is_released(server, monkeypatch, use):
    abandoned, callers = [], {"_blocking", "cancel", "add_done_callback"}

    def trace(frame, _event, _argument):
        is_leaving = frame.f_code is threading.Condition.__exit__.__code__
        if is_leaving and frame.f_back.f_code.co_name in callers:
            abandoned.append(frame.f_locals["self"])
            raise KeyboardInterrupt

    def interrupt_again(**_fields):
        raise KeyboardInterrupt

    def run_and_clean_up():
        with monkeypatch.context() as patch:
            patch.setattr(pb, "DeleteRequest", interrupt_again)  # Of the large operand.
            client.run("sum", [np.ones(LARGE)], ["x"])

    monkeypatch.setattr(tensorhold._pipeline_stream, "_MAX_UNANSWERED_BYTES", 0)
    client = tensorhold.connect(server.address, timeout=20, express=False)
    with client, client.pipeline() as pipeline:
        _array = client.allocate(LARGE)
        (region,) = client._core._calls.regions.allocated()
        uses = {
            "put": lambda: client.put("x", np.ones(1)),
            "free": region.call.cancel,
            "wait": lambda: pipeline.execute([]),
            "twice": run_and_clean_up,
        }
        sys.settrace(trace)
        with pytest.raises(KeyboardInterrupt):
            uses[use]()
        with ThreadPoolExecutor(1) as other:
            assert other.submit(is_free, abandoned[0]).result()


def test_a_call_keeps_none_of_the_callers_arrays(hold):
    array = np.ones(LARGE)
    hold.put("x", array)
    hold.get("x", out=array)
    reference = weakref.ref(array)
    del array
    gc.collect()
    assert reference() is None


if __name__ == "__main__":
    interrupt_and_go_on(sys.argv[1], globals()[sys.argv[2]], json.loads(sys.argv[3]))
