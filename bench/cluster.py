"""Times a cluster's average on loopback, beside torch.distributed's all-reduce on the same library.

On NCCL, two processes share one GPU and pass for two machines, so their data goes through TCP.
"""

import argparse
import contextlib
import multiprocessing
import os
import socket
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import torch
import torch.distributed

import tensorhold
from serving import start_server

TARGET = 0.85
TURNS = 5
MIB = 1 << 20


@dataclass(frozen=True)
class Case:
    """What each server holds."""

    label: str
    dtype: str
    elements: int
    arrays: int = 1

    @property
    def wide_dtype(self) -> str:
        """That of the sum, which is what travels."""
        return "float32" if self.dtype == "float16" else "float64"


CASES = [
    Case("`float64`, 256 MiB", "float64", 32 * MIB),
    Case("`float32`, 128 MiB", "float32", 32 * MIB),
    Case("`float16`, 128 MiB", "float16", 64 * MIB),
    Case("`float32`, 128 MiB in 256 arrays", "float32", 32 * MIB, 256),
]


def variables_of(rank: int) -> dict[str, str]:
    """Returns the environment of one process of either kind."""
    return {
        "NCCL_HOSTID": f"machine-{rank}",
        "NCCL_SOCKET_IFNAME": "lo",
        "GLOO_SOCKET_IFNAME": "lo",
    }


def _serve_torch(library: str, rank: int, count: int, port: int, pipe: Connection) -> None:
    os.environ.update(variables_of(rank))
    device = "cuda:0" if library == "nccl" else "cpu"
    torch.distributed.init_process_group(
        library, f"tcp://127.0.0.1:{port}", rank=rank, world_size=count
    )
    for dtype, elements in iter(pipe.recv, None):
        tensor = torch.rand(elements, dtype=getattr(torch, dtype), device=device)
        for _ in range(2):  # The first brings the ranks into step.
            start = time.perf_counter()
            torch.distributed.all_reduce(tensor)
            if tensor.is_cuda:
                torch.cuda.synchronize()
        pipe.send(time.perf_counter() - start)
    torch.distributed.destroy_process_group()


@contextlib.contextmanager
def torch_ranks(library: str, count: int) -> Iterator[Callable[[str, int], float]]:
    """Gives the time of one all-reduce, in place, of so many elements of a dtype."""
    spawn = multiprocessing.get_context("spawn")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    pipes, processes = [], []
    for rank in range(count):
        pipe, far_end = spawn.Pipe()
        pipes.append(pipe)
        arguments = [library, rank, count, port, far_end]
        processes.append(spawn.Process(target=_serve_torch, args=arguments, daemon=True))
        processes[-1].start()

    def measure(dtype: str, elements: int) -> float:
        for pipe in pipes:
            pipe.send((dtype, elements))
        return max(float(pipe.recv()) for pipe in pipes)

    yield measure
    for pipe in pipes:
        pipe.send(None)
    for process in processes:
        process.join()


def load(cluster: tensorhold.Cluster, case: Case, library: str) -> None:
    """Gives each server a model, and checks their average."""
    source = np.random.default_rng(0)
    models = [source.random(case.elements, np.float32).astype(case.dtype) for _ in cluster.servers]
    for hold, model in zip(cluster.servers, models, strict=True):
        hold.put("m/", {f"{i:04}": x for i, x in enumerate(np.split(model, case.arrays))})
    report = cluster.average("m/")
    assert report.library == library, report
    mean = np.concatenate(list(cluster.servers[-1].get("m/").values()))
    expected = np.mean(models, axis=0, dtype=case.wide_dtype).astype(case.dtype)
    np.testing.assert_array_equal(mean, expected)


def seconds_to_average(cluster: tensorhold.Cluster) -> float:
    """From the client's call to its return, for the second of two."""
    cluster.average("m/")
    start = time.perf_counter()
    cluster.average("m/")
    return time.perf_counter() - start


def race(programs: Path, library: str, count: int) -> None:
    """Prints the rows of one library."""
    flags = ["--cluster-interface", "lo", "--devices", "cuda:0" if library == "nccl" else "cpu"]
    # Each gets its share of the cores, as it would have a machine of its own.
    flags += ["--host-threads", str(max(len(os.sched_getaffinity(0)) // count, 1))]
    with contextlib.ExitStack() as stack:
        addresses = [
            stack.enter_context(start_server(programs, flags, variables_of(rank))).address
            for rank in range(count)
        ]
        cluster = stack.enter_context(tensorhold.connect_cluster(addresses))
        all_reduce = stack.enter_context(torch_ranks(library, count))
        for case in [*CASES, Case("One number", "float64", 1)]:
            load(cluster, case, library)
            turns = [
                (seconds_to_average(cluster), all_reduce(case.wide_dtype, case.elements))
                for _ in range(TURNS)
            ]
            ours, theirs = (statistics.median(times) * 1e3 for times in zip(*turns, strict=True))
            verdict = "**missed** " if case in CASES and theirs / ours < TARGET else ""
            print(
                f"| {library}, {count} servers | {case.label} | {ours:.3g} | {theirs:.3g} "
                f"| {verdict}{theirs / ours:.2f} |",
                flush=True,
            )


def main() -> None:
    """Prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=Path(__file__).parents[1] / "build/bin")
    programs = parser.parse_args().programs
    print(f"| Library | Each server holds | ms | torch, ms | Ratio (target {TARGET}) |")
    print("|---|---|--:|--:|--:|")
    race(programs, "gloo", 3)
    if torch.cuda.is_available():
        race(programs, "nccl", 2)


if __name__ == "__main__":
    main()
