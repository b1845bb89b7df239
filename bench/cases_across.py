"""Benchmark cases for ops across arrays."""

import functools

import numpy as np
import torch

from harness import Bench, Case, Cases, Tensor, to_numpy
from tensorhold import Op


def _mean(*inputs: Tensor) -> Tensor:
    return sum(inputs[1:], inputs[0]) / len(inputs)


def _propagate(*inputs: Tensor) -> None:
    mean = _mean(*inputs)
    for tensor in inputs:
        tensor.copy_(mean)


def _mean_into(library: Tensor, inputs: list[Tensor], out: Tensor, propagate: bool = False) -> None:
    library.add(inputs[0], inputs[1], out=out)
    for tensor in inputs[2:]:
        out += tensor
    out /= len(inputs)
    for tensor in inputs if propagate else []:
        tensor[...] = out


def average(bench: Bench, dtype: object, of_copy: float, propagate: bool = False) -> Case:
    """The mean of 8 arrays."""
    names = [f"x{i}" for i in range(8)]
    inputs = [bench.random(name, dtype=dtype) for name in names]
    out = torch.empty_like(inputs[0])
    wide = torch.float64 if dtype == torch.float32 else torch.float32
    expected = _mean(*(tensor.to(wide) for tensor in inputs)).to(dtype)
    compiled = torch.compile(_propagate if propagate else _mean, dynamic=False)
    return Case(
        [Op("average", names, [] if propagate else ["out"], {"propagate": propagate})],
        moved_bytes=out.nbytes * (16 if propagate else 9),
        check=lambda: bench.expect("x5" if propagate else "out", expected),
        peers={
            "PyTorch": lambda: _mean_into(torch, inputs, out, propagate),
            "compiled": lambda: compiled(*inputs),
            "NumPy": lambda: _mean_into(np, list(map(to_numpy, inputs)), to_numpy(out), propagate),
        },
        of_copy=of_copy,
        is_streaming=True,
        ahead_on_host=2,
    )


def models(bench: Bench) -> Case:
    """The mean of 8 models, each of 150 matrices and their biases, and as large as one array."""
    side = int((bench.count / 150 / 2.5) ** 0.5)
    shapes = {
        f"layers.{i}.{part}": (side * (i % 4 + 1), side) if part == "weight" else (side,)
        for i in range(150)
        for part in ["weight", "bias"]
    }
    names = [f"worker{i}/" for i in range(8)]
    inputs = [[torch.randn(shape, device=bench.device) for shape in shapes.values()] for _ in names]
    for name, model in zip(names, inputs, strict=True):
        bench.hold.put(name, dict(zip(shapes, map(to_numpy, model), strict=True)))
    out = [torch.empty_like(tensor) for tensor in inputs[0]]
    arrays = (
        [] if bench.on_gpu else [list(map(to_numpy, row)) for row in zip(out, *inputs, strict=True)]
    )

    def for_each() -> None:
        total = torch._foreach_add(inputs[0], inputs[1])
        for model in inputs[2:]:
            torch._foreach_add_(total, model)
        torch._foreach_div_(total, len(inputs))

    def numpy() -> None:
        for result, *terms in arrays:
            _mean_into(np, terms, result)

    def check() -> None:
        for i, member in enumerate(shapes):
            bench.expect(f"model/{member}", _mean(*(model[i].double() for model in inputs)).float())

    return Case(
        [Op("average", names, ["model/"])],
        moved_bytes=9 * sum(tensor.nbytes for tensor in out),
        check=check,
        peers={"PyTorch": for_each, "NumPy": numpy},
        of_copy=0.8,
        ahead={"PyTorch": 1},
        ahead_on_host=2,
    )


def robust_mean(bench: Bench, count: int, dropped: int, of_copy: float) -> Case:
    """The median of some arrays, or their trimmed mean. The peers get them stacked already."""
    names = [f"x{i}" for i in range(count)]
    stacked = torch.stack([bench.random(name) for name in names])
    kept = slice(dropped, count - dropped)
    is_median = count - 2 * dropped == 2
    start = torch.sort(stacked[:, : 1 << 20], dim=0).values[kept]
    fraction = None if is_median else dropped / count
    return Case(
        [Op("median" if is_median else "trimmed_mean", names, ["out"], {"fraction": fraction})],
        moved_bytes=stacked[0].nbytes * (count + 1),
        check=lambda: bench.expect(bench.hold["out"][: 1 << 20], _mean(*start.double()).float()),
        peers={
            "PyTorch": lambda: (
                stacked.median(0) if is_median else stacked.sort(0).values[kept].mean(0)
            ),
            "NumPy": lambda: (
                np.median(to_numpy(stacked), 0)
                if is_median
                else np.sort(to_numpy(stacked), 0)[kept].mean(0)
            ),
        },
        of_copy=of_copy,
        ahead_on_host=10 if is_median else 1,
    )


CASES: Cases = {
    "average of 8": functools.partial(average, dtype=torch.float32, of_copy=0.97),
    "average of 8, float16": functools.partial(average, dtype=torch.float16, of_copy=0.9),
    "average of 8, bfloat16": functools.partial(average, dtype=torch.bfloat16, of_copy=0.9),
    "average of 8, propagated": functools.partial(
        average, dtype=torch.float32, of_copy=0.95, propagate=True
    ),
    "average of 8 models of 300 arrays": models,
    "median of 8": functools.partial(robust_mean, count=8, dropped=3, of_copy=0.9),
    "trimmed mean of 8": functools.partial(robust_mean, count=8, dropped=1, of_copy=0.9),
    "median of 32": functools.partial(robust_mean, count=32, dropped=15, of_copy=0.5),
}
