"""Times ops beside their peers, checks the results, and prints a table for each device."""

import argparse
import contextlib
import functools
import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch

import cases_across
import cases_compression
import cases_elementwise
import cases_layout
import chart
from harness import Bench, Case, in_turns

CASES = cases_across.CASES | cases_elementwise.CASES | cases_layout.CASES | cases_compression.CASES

# What a streaming op must reach on the host, as a fraction of the speed of a copy.
HOST_OF_COPY = 0.85


def milliseconds(seconds: float) -> str:
    """Shows three digits."""
    return f"{seconds * 1e3:.3g}" if seconds < 0.999 else f"{seconds * 1e3:,.0f}"


@dataclass
class Row:
    """The outcome of a case. Times are in seconds."""

    name: str
    seconds: float
    of_copy: float
    peers: dict[str, float]
    targets: list[str]

    def __str__(self) -> str:
        peers = ", ".join(f"{name} {milliseconds(seconds)}" for name, seconds in self.peers.items())
        cells = (
            self.name,
            milliseconds(self.seconds),
            f"{self.of_copy:.3f}",
            peers,
            ", ".join(self.targets),
        )
        return f"| {' | '.join(cells)} |"


def measure(bench: Bench, name: str, case: Case, with_peers: bool) -> Row:
    """Checks a case, and then times it and its peers."""
    bench.hold.execute([*case.setup, *case.ops])
    case.check()
    clocks = {
        "ours": functools.partial(bench.time_engine, case),
        "copy": functools.partial(bench.time_copy, case.moved_bytes),
    }
    for peer, work in case.peers.items():
        if with_peers and (peer != "NumPy" or not bench.on_gpu):
            clocks[peer] = functools.partial(bench.time_peer, work, case.setup_peers)
    peers = in_turns(clocks)
    seconds = peers.pop("ours")
    of_copy = peers.pop("copy") / seconds
    if not with_peers:
        return Row(name, seconds, of_copy, {}, [])
    peers |= {peer: bench.time_program(program) for peer, program in case.programs.items()}

    least_of_copy, ahead = case.of_copy, case.ahead
    if not bench.on_gpu:
        least_of_copy = HOST_OF_COPY if case.is_streaming else None
        ahead = {min("PyTorch", "NumPy", key=peers.__getitem__): case.ahead_on_host}
    targets = {f"{least_of_copy} of copy": of_copy >= least_of_copy} if least_of_copy else {}
    targets |= {
        f"{times:g}x {peer}": peers[peer] / seconds >= times for peer, times in ahead.items()
    }
    marked = [target if is_met else f"**missed** {target}" for target, is_met in targets.items()]
    return Row(name, seconds, of_copy, peers, marked)


def run_on(device: str, programs: Path, pattern: str, with_peers: bool) -> list[Row]:
    """Prints and returns the table of one device."""
    rows = []
    with contextlib.closing(Bench(programs, device)) as bench:
        copy_speed = 2**30 / bench.time_copy(2**30)
        hardware = bench.hold.info().devices[-1].description
        print(
            f"\n{hardware}; PyTorch {torch.__version__}; NumPy {np.__version__}; "
            f"a copy moves {copy_speed / 1e9:.0f} GB/s\n"
        )
        print("| Case | ms | Of copy | Peers, ms | Target |\n|---|--:|--:|---|---|")
        for name, make_case in CASES.items():
            if re.search(pattern, name):
                rows.append(measure(bench, name, make_case(bench), with_peers))
                print(rows[-1], flush=True)
                bench.clear()
    return rows


def main() -> None:
    """Runs the cases that the command line picks."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the cases that match this")
    parser.add_argument("--device", action="append", help="cpu or cuda:N; by default, one of each")
    parser.add_argument("--programs", type=Path, default=Path(__file__).parents[1] / "build/bin")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    parser.add_argument("--chart", type=Path, help="also draw the figures to this SVG file")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    arguments = parser.parse_args()

    devices = arguments.device or (["cuda:0", "cpu"] if torch.cuda.is_available() else ["cpu"])
    tables = {
        device: run_on(device, arguments.programs, arguments.pattern, not arguments.alone)
        for device in devices
    }
    if arguments.json:
        arguments.json.write_text(json.dumps(tables, default=asdict, indent=1))
    if arguments.chart and not arguments.alone:
        speedups = {
            "Host" if device == "cpu" else "GPU": {
                row.name: min(row.peers.values()) / row.seconds for row in rows
            }
            for device, rows in tables.items()
        }
        chart.draw_speedups(speedups, arguments.chart)


if __name__ == "__main__":
    main()
