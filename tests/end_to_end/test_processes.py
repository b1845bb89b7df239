"""The Python client among threads and processes. Each program has an interpreter of its own."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorhold

pytestmark = pytest.mark.parametrize("server", ["host"], indirect=True)

START = """
import multiprocessing, os, sys, threading, tensorhold
hold = tensorhold.connect(sys.argv[1])

def in_fork(action):
    if (child := os.fork()) == 0:
        try:
            action()
        except tensorhold.Error as error:
            print(error)
        hold.close()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
"""


def run_program(server, text):
    words = [sys.executable, "-c", START + text, server.address]
    result = subprocess.run(words, capture_output=True, text=True, timeout=120, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_client_that_has_made_no_call_works_after_a_fork(server, hold):
    assert run_program(server, "in_fork(lambda: hold.put('x', 7)); print(hold.get('x'))") == "7\n"


def test_after_a_call_a_fork_fails_with_advice_and_the_parent_goes_on(server, hold):
    output = run_program(
        server,
        """
hold.put("x", 7, scratch=True)
waiting = threading.Thread(target=hold.wait, args=["done"], daemon=True)
waiting.start()
for _ in range(5):
    in_fork(lambda: hold.get("x"))
    in_fork(lambda: tensorhold.connect(sys.argv[1]).put("y", 1, scratch=True))
hold.put("done", hold["x"])
waiting.join()
print(hold.get("done"))
""",
    )
    assert output.count("get_context('spawn')") == 10
    assert output.endswith("\n7\n")


def test_a_fork_leaves_the_cluster_of_its_parent_alone(server, hosts):
    hosts.start()
    program = f"""
cluster = tensorhold.connect_cluster({hosts.addresses})
cluster.servers[0].put("x", 7)
cluster.average("x")
tickets = list(cluster._core._members._tickets)
for _ in range(3):
    in_fork(lambda: cluster.average("x"))
cluster.average("x")
print(cluster._core._members._tickets == tickets)
"""
    output = run_program(server, program)
    assert output.count("get_context('spawn')") == 3
    assert output.endswith("\nTrue\n")


def test_a_client_can_be_handed_to_a_spawned_process(server, hold):
    program = """
hold.put("x", 7)
with multiprocessing.get_context("spawn").Pool(1) as pool:
    print(pool.apply(hold.get, ["x"]))
"""
    assert run_program(server, program) == "7\n"


def test_threads_share_one_session_from_the_first_call(hold):
    together = threading.Barrier(8)

    def work(i):
        together.wait()
        hold.put(f"{i}/", {"w": np.full(300_000, i)}, scratch=True)
        return hold.get(f"{i}/")["w"][-1]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == list(range(8))
    assert len(hold.list()) == 8


def test_closing_ends_the_calls_of_other_threads(server):
    with ThreadPoolExecutor(1) as pool:
        with tensorhold.connect(server.address) as hold:
            waiting = pool.submit(hold.wait, "never")
            hold.info()
        with pytest.raises(tensorhold.Error, match="closed"):
            waiting.result(60)


def test_a_thread_that_outlives_the_main_one_can_move_large_arrays(server, hold):
    program = """
import numpy as np
def save():
    threading.main_thread().join()
    hold.put("x", np.ones(5_000_000))
    print(hold.get("x").sum())
threading.Thread(target=save).start()
"""
    assert run_program(server, program) == "5000000.0\n"
