"""Measures time and memory on the host at a usual size, and at ten times the count or the size.

Each job has a new server. It puts two groups, averages them, gets and lists the mean, saves a
snapshot, restarts, and deletes everything.
"""

import argparse
import contextlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import tensorhold
from serving import start_server

# The arrays in a group, and the bytes in each.
PAIRS = {
    "count": [(20_000, 1 << 10), (200_000, 1 << 10)],
    "size": [(100, 1 << 20), (100, 10 << 20)],
}
# Ten times the job may cost this many times as much, which allows for sorting and for noise.
TARGET = 13


def measure(programs: Path, count: int, size: int) -> dict[str, float]:
    """Returns the seconds of each step, and the server's peak in GiB."""
    figures: dict[str, float] = {}

    @contextlib.contextmanager
    def timing(step: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        figures[step] = time.perf_counter() - start

    group = dict.fromkeys(map(str, range(count)), np.ones(size // 4, "f4"))
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--devices", "cpu", "--data-dir", folder, "--snapshot-interval", "0"]
        with start_server(programs, flags) as server, tensorhold.connect(server.address) as hold:
            with timing("put"):
                hold.put("a/", group)
                hold.put("b/", group)
            with timing("average"):
                hold.run("average", ["a/", "b/"], ["mean/"])
            with timing("get"):
                assert hold.get("mean/")["0"].all()
            with timing("list"):
                assert len(hold.list("mean/")) == count
            with timing("snapshot"):
                hold.snapshot()
        with contextlib.ExitStack() as running:
            with timing("restore"):
                again = running.enter_context(start_server(programs, flags))
            with tensorhold.connect(again.address) as hold, timing("delete"):
                assert hold.delete("a/", "b/", "mean/") == 3 * count
    return figures | {"all": sum(figures.values()), "peak GiB": server.host_bytes / 2**30}


def main() -> None:
    """Prints a table for each pair of jobs, with the least of each figure in the runs."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"), help="the programs' folder")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    for name, jobs in PAIRS.items():
        runs = [[measure(arguments.bin, *job) for _ in range(arguments.runs)] for job in jobs]
        print(f"\n{name}: {jobs[0]} and {jobs[1]}")
        for step in runs[0][0]:
            usual, tenfold = (min(run[step] for run in each) for each in runs)
            verdict = "" if tenfold <= TARGET * usual else f"  over {TARGET}"
            print(f"{step:10}{usual:9.3f}{tenfold:9.3f}{tenfold / usual:7.1f}x{verdict}")


if __name__ == "__main__":
    main()
