"""Starting real servers for tests."""

import contextlib
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
BIN = Path(os.environ.get("TENSORHOLD_TEST_BIN", ROOT / "build" / "bin"))


def clean_environment(**variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("TENSORHOLD_")}
    return inherited | variables


class Server(contextlib.AbstractContextManager):
    """A server process on a free loopback port."""

    def __init__(self, *flags, **variables):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115 (closed on exit)
        wrapper = os.environ.get("TENSORHOLD_TEST_WRAPPER", "").split()
        self.process = subprocess.Popen(
            [*wrapper, BIN / "tensorhold-server", "--listen", "127.0.0.1:0", *flags],
            stderr=self._log,
            env=clean_environment(**variables),
        )
        try:
            wait_until(lambda: "listening on" in self.log or self.process.poll() is not None)
            assert self.process.poll() is None, self.log
        except BaseException:
            self.process.kill()
            raise
        self.address = re.search(r"listening on (\S+)", self.log)[1]

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def __exit__(self, *exception):
        with self._log:
            self.process.terminate()
            try:
                assert self.process.wait(60) == 0, self.log
            finally:
                self.process.kill()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def memory_used(hold):
    return sum(device.memory_used_bytes for device in hold.info().devices)


def run_command(address, *arguments, status=0, input=None):
    """Returns what `tensorhold` printed: on standard error, if it is to fail."""
    words = [BIN / "tensorhold", "--server", address, *arguments]
    result = subprocess.run(
        words, env=clean_environment(), input=input, capture_output=True, timeout=120, check=False
    )
    assert result.returncode == status, result.stderr
    return (result.stderr if status else result.stdout).decode()
