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

import numpy as np
import pytest

import tensorhold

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


def test_a_handler_may_make_a_call_in_the_middle_of_one(hold, monkeypatch):
    hold.put("x", np.ones(1))
    seen, handled = [], threading.Event()
    download = tensorhold._transfers.download

    def signal_first(*arguments):
        monkeypatch.undo()
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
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
