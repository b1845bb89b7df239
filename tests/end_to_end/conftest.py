import collections
import functools
import os
import zlib

import numpy as np
import pytest

import tensorhold
from fleets import Fleet
from servers import METRICS, Server, memory_used, require_gpu, run_command, wait_until
from trials import Trial

LAYOUTS = {
    "host": ["--devices", "cpu"],
    "gpu": ["--devices", "cuda:0"],
    "gpu_split": [
        "--devices",
        "cuda:0",
        "--logical-devices",
        "3",
        "--peer-access",
        "cuda:0.0-cuda:0.1",
    ],
}


def pytest_terminal_summary(terminalreporter):
    """Says why tests were skipped, once for each reason and not for each test."""
    skipped = terminalreporter.stats.get("skipped", [])
    for reason, count in collections.Counter(report.longrepr[2] for report in skipped).items():
        terminalreporter.write_line(f"{count:5} {reason}")


@pytest.fixture(scope="session", params=LAYOUTS)
def server(request):
    if request.param != "host":
        require_gpu()
    with Server(*LAYOUTS[request.param], *METRICS) as started:
        yield started


@pytest.fixture
def hold(server):
    """A client of an empty server."""
    with tensorhold.connect(server.address, timeout=120) as client:
        wait_until(lambda: memory_used(client) == 0)
        yield client
        client.delete(*(info.name for info in client.list()), missing_ok=True)


@pytest.fixture
def channel(server):
    with server.open_channel() as opened:
        yield opened


@pytest.fixture
def trial(hold, request):
    """Each test has a seed of its own. TENSORHOLD_TEST_SEED picks other ones."""
    seed = [
        zlib.crc32(request.node.name.encode()),
        int(os.environ.get("TENSORHOLD_TEST_SEED", "0")),
    ]
    with np.errstate(all="ignore"):
        yield Trial(hold, seed)


@pytest.fixture
def command(server, hold, tmp_path, monkeypatch):
    """Runs `tensorhold` in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return functools.partial(run_command, server.address)


@pytest.fixture
def hosts():
    """Starts servers that can form a cluster on Gloo."""
    with Fleet("gloo") as started:
        yield started
