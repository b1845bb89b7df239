"""Starting real servers for tests."""

import contextlib
import functools
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

import grpc
import pytest

import tensorhold

ROOT = Path(__file__).parents[2]
BIN = Path(os.environ.get("TENSORHOLD_TEST_BIN", ROOT / "build" / "bin"))
# Whether the trials that CI runs in a short form run in full.
IS_LONG = bool(os.environ.get("TENSORHOLD_TEST_LONG"))
METRICS = ["--metrics-listen", "127.0.0.1:0"]


def clean_environment(**variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("TENSORHOLD_")}
    return inherited | variables


class Server(contextlib.AbstractContextManager):
    """A server process on a free loopback port."""

    def __init__(self, *flags, listen="127.0.0.1:0", **variables):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115 (closed on exit)
        self.expected_status = 0
        wrapper = os.environ.get("TENSORHOLD_TEST_WRAPPER", "").split()
        self.process = subprocess.Popen(
            [*wrapper, BIN / "tensorhold-server", "--listen", listen, *flags],
            stderr=self._log,
            env=clean_environment(**variables),
        )
        try:
            wait_until(lambda: "listening on" in self.log or self.process.poll() is not None)
            assert self.process.poll() is None, self.log
        except BaseException:
            self.process.kill()
            raise
        self.address = re.search(r"listening on ([^\s\"]+)", self.log)[1]

    @property
    def log(self):
        return Path(self._log.name).read_text()

    @property
    def metrics_address(self):
        """Of a server that was given METRICS."""
        return re.search(r"metrics at http://(\S+)/metrics", self.log)[1]

    def scrape(self):
        return fetch(f"http://{self.metrics_address}/metrics")

    def bytes_moved(self):
        """Between the server and its clients, by path."""
        found = re.findall(r'bytes_total\{path="(\w+_(?:put|get))"\} (\S+)', self.scrape())
        return {path: int(float(count)) for path, count in found}

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WNOWAIT)

    def kill(self):
        self.expected_status = -signal.SIGKILL
        self.process.kill()

    def connect(self, **options):
        return tensorhold.connect(self.address, **{"timeout": 120} | options)

    def open_channel(self, *options):
        return grpc.insecure_channel(self.address, [("grpc.enable_http_proxy", 0), *options])

    def mappings(self):
        return Path(f"/proc/{self.process.pid}/maps").read_text()

    def resident_bytes(self):
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGESIZE")

    def __exit__(self, *exception):
        with self._log:
            self.process.terminate()
            try:
                assert self.process.wait(60) == self.expected_status, self.log
                assert "Sanitizer" not in self.log, self.log
            finally:
                self.process.kill()


@functools.cache
def has_gpu():
    with Server() as server:
        return "device cuda:0" in server.log


def require_gpu():
    if not has_gpu():
        assert "TENSORHOLD_REQUIRE_GPU" not in os.environ
        pytest.skip("needs a GPU")


def require_installed(name, is_installed):
    if not is_installed:
        assert not os.environ.get("TENSORHOLD_TEST_ALL"), f"{name} is missing"
        pytest.skip(f"needs {name}")


def require(program):
    require_installed(program, shutil.which(program))
    return program


def fail_to_start(*flags, **variables):
    """Returns the log."""
    environment = clean_environment(TENSORHOLD_LISTEN="127.0.0.1:0") | variables
    command = [BIN / "tensorhold-server", *flags]
    result = subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=60, check=False
    )
    assert result.returncode in (1, 2)
    assert "Sanitizer" not in result.stderr, result.stderr
    return result.stderr


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
        return reply.read().decode()


def snippets(page, language):
    """The blocks of code in a page of the docs."""
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def in_own_network():
    """Returns the words that run a program in a new network namespace, or skips the test."""
    words = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    if subprocess.run([*words, "true"], check=False).returncode:
        pytest.skip("needs a network namespace")
    return words


def memory_used(hold):
    return sum(device.memory_used_bytes for device in hold.info().devices)


def run_command(address, *arguments, status=0, input=None, timeout=120):
    """Returns what `tensorhold` printed: on standard error, if it is to fail."""
    words = [BIN / "tensorhold", "--server", address, *arguments]
    result = subprocess.run(
        words,
        env=clean_environment(),
        input=input,
        capture_output=True,
        timeout=timeout,
        check=False,
    )
    assert result.returncode == status, result.stderr
    assert b"Sanitizer" not in result.stderr, result.stderr
    return (result.stderr if status else result.stdout).decode()
