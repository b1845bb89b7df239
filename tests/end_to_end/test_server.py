"""The server as its operator sees it."""

import json
import queue
import re
import subprocess
import sys

import grpc
import numpy as np
import pytest

import tensorhold
from servers import ROOT, Server, clean_environment, fail_to_start, memory_used, wait_until
from tensorhold.v1 import tensorhold_pb2 as pb


def test_without_a_gpu_the_log_says_why():
    with Server(CUDA_VISIBLE_DEVICES="") as server:
        assert re.search(r"using the host alone: \w", server.log)
    assert fail_to_start("--devices", "cuda:0", CUDA_VISIBLE_DEVICES="")


def test_a_variable_sets_a_flag_unless_the_flag_is_given():
    variables = {"TENSORHOLD_HOST_MEMORY_LIMIT": "1MiB", "TENSORHOLD_DEVICES": "nonsense"}
    with (
        Server("--devices", "cpu", **variables) as server,
        tensorhold.connect(server.address) as hold,
    ):
        hold.put("x", np.ones(100_000))
        with pytest.raises(tensorhold.ResourceExhaustedError, match="248576 bytes free"):
            hold.put("x", np.zeros(100_000))
        assert hold.get("x").all()


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("listen", "127.0.0.1:99999", "not HOST:PORT"),
        ("devices", "gpu", "not auto, cpu, or a list"),
        ("peer-access", "on", "not auto, off, or a list"),
        ("host-memory-limit", "lots", "not a size"),
        ("logical-devices", "0", "from 1 to 16"),
        ("log-level", "loud", "not debug, info"),
    ],
)
def test_a_bad_flag_or_variable_is_named(flag, value, cause):
    assert cause in fail_to_start(f"--{flag}", value)
    assert cause in fail_to_start(**{"TENSORHOLD_" + flag.upper().replace("-", "_"): value})


def test_the_log_may_be_json(tmp_path):
    with Server("--log-format", "json", "--data-dir", tmp_path / 'é"') as server:
        entries = [json.loads(line) for line in server.log.splitlines()]
    assert {tuple(entry) for entry in entries} == {("time", "level", "message")}
    assert any('é"' in entry["message"] for entry in entries)


def test_a_host_name_is_served_and_its_port_is_free_at_once_after_a_kill():
    with Server("--devices", "cpu", listen="localhost:0") as first, first.connect() as hold:
        assert hold.list() == []
        first.kill()
    with Server("--devices", "cpu", listen=first.address) as second, second.connect() as hold:
        assert hold.list() == []


def test_a_second_server_cannot_share_the_port():
    with Server("--devices", "cpu") as first:
        assert "port is taken" in fail_to_start("--devices", "cpu", "--listen", first.address)
        assert "port is taken" in fail_to_start(
            "--devices", "cpu", "--metrics-listen", first.address
        )


@pytest.mark.parametrize("finishes", [True, False])
def test_sigterm_gives_calls_in_progress_their_grace_period(finishes):
    with (
        Server("--devices", "cpu", "--grace-period", "60" if finishes else "0") as server,
        tensorhold.connect(server.address) as hold,
        server.open_channel() as channel,
    ):
        upload = channel.stream_unary(
            "/tensorhold.v1.TensorholdService/Put", pb.PutRequest.SerializeToString
        )
        outbox = queue.Queue()
        spec = pb.ArraySpec(name="x", dtype=pb.DTYPE_UINT8, shape=[2])
        outbox.put(pb.PutRequest(arrays=[spec], data=b"1"))
        call = upload.future(iter(outbox.get, None))
        wait_until(lambda: memory_used(hold) == 2)

        server.process.terminate()
        wait_until(lambda: ("stopping on SIGTERM" if finishes else "stopped") in server.log)
        outbox.put(pb.PutRequest(data=b"2"))
        outbox.put(None)
        assert (call.code() == grpc.StatusCode.OK) == finishes


def test_the_digits_example_learns_and_matches_numpy(server):
    environment = clean_environment(
        PYTHONPATH=str(ROOT / "client/python/src"), OPENBLAS_NUM_THREADS="1"
    )
    command = [sys.executable, ROOT / "examples" / "digits.py", server.address]
    output = subprocess.check_output(command, env=environment, text=True)
    assert float(re.search(r"^accuracy: (.*)%", output, re.MULTILINE)[1]) > 95
    assert "largest difference from NumPy in any round: 0\n" in output
