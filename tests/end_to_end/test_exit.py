"""The Python client while its interpreter exits."""

import subprocess
import sys

import pytest

from servers import Server

EXITS = {
    "a client that is closed last of all": """
def steps():
    with hold:
        while True:
            yield hold.run("copy", [1], ["x"], scratch=SCRATCH)
running = steps()
next(running)
""",
    "an op that runs last of all": """
class Last:
    def __del__(self, hold=hold, Error=tensorhold.FailedPreconditionError):
        hold.run("copy", [2], ["done"])
        try:
            hold.get("done")
        except Error:
            pass
hold.run("copy", [1], ["x"], scratch=SCRATCH)
last = Last()
""",
    "a small put that runs last of all": """
class Last:
    def __del__(self, hold=hold, array=numpy.ones(3)):
        hold.put("done", array)
hold.run("copy", [1], ["x"], scratch=SCRATCH)
last = Last()
""",
    "a pipeline that is closed last of all": """
class Last:
    def __del__(self, Error=tensorhold.FailedPreconditionError):
        try:
            self.pipeline.run("copy", [2], ["x"]).result()
        except Error:
            self.stack.close()
last = Last()
last.stack = contextlib.ExitStack()
last.pipeline = last.stack.enter_context(hold.pipeline())
last.pipeline.run("copy", [1], ["done"]).result()
""",
    "calls that come too late": """
class Last:
    def __del__(self, unused=hold, Error=tensorhold.FailedPreconditionError):
        for call in (lambda: self.loop.run_until_complete(self.hold.delete("done")), unused.list):
            try:
                call()
            except Error:
                continue
            raise AssertionError
last = Last()
last.loop, last.hold = asyncio.new_event_loop(), tensorhold.connect_async(ADDRESS)
last.loop.run_until_complete(last.hold.run("copy", [1], ["done"]))
""",
    "asyncio in an exit handler": """
async def save():
    async with tensorhold.connect_async(ADDRESS) as own:
        await own.put("x", numpy.ones(1 << 20), scratch=SCRATCH)
        await own.put("done", await own.get("x"))
atexit.register(lambda: asyncio.run(save()))
""",
    "a transfer that an exit handler waits for": """
started, may_go_on = threading.Event(), threading.Event()
original = tensorhold._express.Line.write_stripe
def held_up(*arguments):
    started.set()
    may_go_on.wait()
    original(*arguments)
tensorhold._express.Line.write_stripe = held_up
saver = threading.Thread(target=hold.put, args=["done", numpy.ones(1 << 20)], daemon=True)
atexit.register(lambda: (may_go_on.set(), saver.join()))
hold.run("copy", [1], ["x"], scratch=SCRATCH)
saver.start()
started.wait()
""",
}


@pytest.mark.parametrize("scratch", [False, True])
@pytest.mark.parametrize("case", EXITS)
def test_the_interpreters_exit_neither_hangs_nor_loses_a_write(case, scratch):
    with Server("--devices", "cpu") as server, server.connect() as hold:
        start = f"""
import asyncio, atexit, contextlib, threading, numpy, tensorhold
ADDRESS, SCRATCH = {server.address!r}, {scratch}
hold = tensorhold.connect(ADDRESS, shared_memory=False)
"""
        words = [sys.executable, "-c", start + EXITS[case]]
        result = subprocess.run(words, capture_output=True, text=True, timeout=60, check=True)
        assert "Traceback" not in result.stderr
        assert ("done" in hold) == ('"done"' in EXITS[case])
