import subprocess
import sys

import pytest

from servers import ROOT, wait_until


def run_example(name, server, *arguments):
    words = [sys.executable, ROOT / "examples" / name, server.address, *arguments]
    result = subprocess.run(words, capture_output=True, text=True, timeout=300, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("method", ["mean", "median"])
def test_federated_averaging_finds_the_line(server, hold, method):
    assert "offset: 3.0" in run_example("federated_averaging.py", server, method)
    assert hold.list() == []


def test_the_parameter_hub_outlives_a_worker(server, hold):
    before, killing, after = run_example("parameter_hub.py", server).splitlines()
    assert (before[:9], killing, after[:9]) == ("4 workers", "killing worker 0", "3 workers")
    assert float(before.split()[-1]) > 1
    assert float(after.split()[-1]) <= 0.05


def test_staged_batches_keep_their_labels(server, hold):
    assert run_example("staging.py", server).count("(32, 32, 32)") == 8
    wait_until(lambda: hold.list() == [])
