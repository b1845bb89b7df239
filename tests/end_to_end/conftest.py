import functools
import os

import pytest

import tensorhold
from servers import Server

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


@functools.cache
def has_gpu():
    with Server() as server:
        return "device cuda:0" in server.log


@pytest.fixture(scope="session", params=LAYOUTS)
def server(request):
    if request.param != "host" and not has_gpu():
        assert "TENSORHOLD_REQUIRE_GPU" not in os.environ
        pytest.skip("needs a GPU")
    with Server(*LAYOUTS[request.param]) as started:
        yield started


@pytest.fixture
def hold(server):
    """A client of an empty server."""
    with tensorhold.connect(server.address, timeout=120) as client:
        yield client
        client.delete(*(info.name for info in client.list()))
