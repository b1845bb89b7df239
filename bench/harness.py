"""What a benchmark case works with: the engine, its peers' tensors, and the clocks."""

import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
import torch

import tensorhold
from tensorhold import Op
from tensorhold._lowering import Lowering
from tensorhold.v1 import tensorhold_pb2 as pb

Tensor: TypeAlias = Any

# Each contender is warmed up once and then timed for about this long in each turn, within the
# bounds below.
SECONDS = 0.1
MIN_REPEATS = 3
MAX_REPEATS = 200
TURNS = 3


@dataclass
class Case:
    """One row of the table."""

    ops: Sequence[Op]
    moved_bytes: int
    """What any implementation must read and write."""
    check: Callable[[], None]
    """Raises unless the server holds the right results after one run of `ops`."""
    peers: dict[str, Callable[[], object]]
    """The one called NumPy runs on the host alone."""
    programs: dict[str, str] = field(default_factory=dict)
    """Peers that time themselves, given the number of repeats and of elements."""
    setup: Sequence[Op] = ()
    """Runs untimed before each repeat, as `setup_peers` does for the peers."""
    setup_peers: Callable[[], object] = lambda: None
    of_copy: float | None = None
    """The target on a GPU, as a fraction of the speed of a plain copy."""
    ahead: dict[str, float] = field(default_factory=dict)
    """The targets on a GPU, as multiples of the speed of peers."""
    is_streaming: bool = False
    """Whether the host's target includes a fraction of the speed of a copy."""
    ahead_on_host: float = 1
    """The host's target, as a multiple of the speed of the better of NumPy and eager PyTorch."""


Cases: TypeAlias = dict[str, Callable[["Bench"], Case]]


def to_numpy(tensor: Tensor) -> Any:  # noqa: ANN401
    """Returns a tensor of any dtype on any device as a NumPy array."""
    if tensor.dtype == torch.bfloat16:
        return tensor.cpu().view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return tensor.cpu().numpy()


def in_turns(clocks: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    """Returns each clock's median. The quick ones take turns, since a shared machine drifts."""
    times = {name: [clock()] for name, clock in clocks.items()}
    for _ in range(TURNS - 1):
        for name, clock in clocks.items():
            if times[name][0] < SECONDS / MIN_REPEATS:
                times[name].append(clock())
    return {name: statistics.median(taken) for name, taken in times.items()}


def median_time(measure: Callable[[int], list[float]]) -> float:
    """Returns the median of `measure(repeats)`, after a warm-up unless a run takes seconds."""
    first, estimate = measure(2)
    if estimate > 1:
        return statistics.median([first, estimate, *measure(1)])
    return statistics.median(measure(int(np.clip(SECONDS / estimate, MIN_REPEATS, MAX_REPEATS))))


class Bench:
    """An engine and PyTorch on one device."""

    def __init__(self, programs: Path, device: str) -> None:
        self.programs = programs
        self.device = device
        self.on_gpu = device != "cpu"
        self.count = 1 << (26 if self.on_gpu else 24)
        self._stopwatch = subprocess.Popen(
            [programs / "tensorhold-stopwatch", "--listen", "127.0.0.1:0", "--devices", device],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.hold = tensorhold.connect(self._ask(b"").strip())
        torch.manual_seed(0)

    def close(self) -> None:
        """Stops the engine."""
        self.hold.close()
        self._stopwatch.communicate()

    def clear(self) -> None:
        """Deletes all arrays."""
        self.hold.delete(*(info.name for info in self.hold.list()))

    def random(self, name: str, *shape: int, dtype: object = torch.float32) -> Tensor:
        """Stores a normally distributed array, and returns the same as a tensor."""
        tensor = torch.randn(shape or self.count, device=self.device).to(dtype)
        self.hold.put(name, to_numpy(tensor))
        return tensor

    def expect(self, name: str | tensorhold.Handle, expected: Tensor, tolerance: float = 0) -> None:
        """Raises unless the server's array is `expected`."""
        actual, wanted = self.hold.get(name), to_numpy(expected)
        if tolerance:
            np.testing.assert_allclose(actual, wanted, rtol=tolerance, atol=tolerance, strict=True)
        elif actual.shape != wanted.shape or actual.tobytes() != wanted.tobytes():
            raise AssertionError(f"{name!r} is wrong:\n{actual}\n{wanted}")

    def time_engine(self, case: Case) -> float:
        """Returns the seconds from handing the engine a request to having its reply."""
        self._send("setup", 0, case.setup)
        return median_time(lambda n: self._send("execute", n, case.ops))

    def time_peer(
        self, work: Callable[[], object], setup: Callable[[], object] = lambda: None
    ) -> float:
        """Returns the seconds from calling `work` to the device having finished it."""

        def run(step: Callable[[], object]) -> float:
            start = time.perf_counter()
            step()
            if self.on_gpu:
                torch.cuda.synchronize()
            return time.perf_counter() - start

        return median_time(lambda n: [(run(setup), run(work))[1] for _ in range(n)])

    def time_program(self, name: str) -> float:
        """Returns the seconds that a program reports."""
        output = subprocess.check_output([self.programs / name, str(MAX_REPEATS), str(self.count)])
        return statistics.median(map(float, output.split()))

    def time_copy(self, moved_bytes: int) -> float:
        """Returns the seconds in which a plain copy reads and writes that many bytes.

        On the host it is a threaded memcpy of just that size, since the cache may hold a smaller
        one. On a GPU it is scaled from a batch of large copies, in which no wait counts.
        """
        if not self.on_gpu:
            return median_time(lambda n: self._times(f"memcpy {n} {moved_bytes // 2}\n".encode()))
        source = torch.randn(self.count, device=self.device)
        target = torch.empty_like(source)
        seconds = self.time_peer(lambda: [target.copy_(source) for _ in range(50)]) / 50
        return float(seconds * moved_bytes / (2 * source.nbytes))

    def _send(self, verb: str, repeats: int, ops: Sequence[Op]) -> list[float]:
        lowering = Lowering(pb.ExecuteRequest())
        for op in ops:
            lowering.add(op)
        request = lowering.request.SerializeToString()
        return self._times(f"{verb} {repeats} {len(request)}\n".encode() + request)

    def _times(self, command: bytes) -> list[float]:
        return [float(word) for word in self._ask(command).split()]

    def _ask(self, command: bytes) -> str:
        assert self._stopwatch.stdin
        assert self._stopwatch.stdout
        self._stopwatch.stdin.write(command)
        self._stopwatch.stdin.flush()
        if not (line := self._stopwatch.stdout.readline()):
            raise RuntimeError("the engine has stopped")
        return line.decode()
