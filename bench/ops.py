"""Times ops beside their peers, checks the results, and prints a table for each device."""

import argparse
import contextlib
import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path

import torch

import cases_across
from harness import Bench, Case

CASES = cases_across.CASES


@dataclass
class Row:
    """The outcome of a case. Times are in seconds."""

    name: str
    seconds: float
    of_copy: float
    peers: dict[str, float]
    targets: list[str]
    is_met: bool

    def __str__(self) -> str:
        peers = ", ".join(f"{name} {seconds * 1e3:.3g}" for name, seconds in self.peers.items())
        verdict = ", ".join(self.targets) + ("" if self.is_met else ": **missed**")
        return (
            f"| {self.name} | {self.seconds * 1e3:.3g} | {self.of_copy:.3f} | {peers} | {verdict} |"
        )


def measure(bench: Bench, name: str, case: Case) -> Row:
    """Checks a case, and then times it and its peers."""
    bench.hold.execute(case.ops, temporaries=case.temporaries)
    case.check()
    seconds = bench.time_engine(case)
    peers = {peer: bench.time_peer(work) for peer, work in case.peers.items()}
    of_copy = bench.time_copy(case.moved_bytes) / seconds

    targets = {
        f"{times:g}x {peer}": peers[peer] / seconds >= times for peer, times in case.ahead.items()
    }
    if case.of_copy:
        targets = {f"{case.of_copy} of copy": of_copy >= case.of_copy} | targets
    return Row(name, seconds, of_copy, peers, list(targets), all(targets.values()))


def run_on(device: str, programs: Path, pattern: str) -> list[Row]:
    """Prints and returns the table of one device."""
    rows = []
    with contextlib.closing(Bench(programs, device)) as bench:
        copy_speed = 2**30 / bench.time_copy(2**30)
        hardware = bench.hold.info().devices[-1].description
        print(
            f"\n{hardware}; PyTorch {torch.__version__}; a copy moves {copy_speed / 1e9:.0f} GB/s\n"
        )
        print("| Case | ms | Of copy | Peers, ms | Target |\n|---|--:|--:|---|---|")
        for name, make_case in CASES.items():
            if re.search(pattern, name):
                rows.append(measure(bench, name, make_case(bench)))
                print(rows[-1], flush=True)
                bench.clear()
    return rows


def main() -> None:
    """Runs the cases that the command line picks."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the cases that match this")
    parser.add_argument("--device", action="append", help="cpu or cuda:N; by default, one of each")
    parser.add_argument("--programs", type=Path, default=Path(__file__).parents[1] / "build/bin")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    arguments = parser.parse_args()

    devices = arguments.device or (["cuda:0", "cpu"] if torch.cuda.is_available() else ["cpu"])
    tables = {device: run_on(device, arguments.programs, arguments.pattern) for device in devices}
    if arguments.json:
        arguments.json.write_text(json.dumps(tables, default=asdict, indent=1))


if __name__ == "__main__":
    main()
