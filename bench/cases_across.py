"""Benchmark cases for ops across arrays."""

import functools
from collections.abc import Callable

import torch

from harness import Bench, Case, Tensor
from tensorhold import Op


def _mean(*inputs: Tensor) -> Tensor:
    return sum(inputs[1:], inputs[0]) / len(inputs)


def _propagate(*inputs: Tensor) -> None:
    mean = _mean(*inputs)
    for tensor in inputs:
        tensor.copy_(mean)


def average(bench: Bench, dtype: object, of_copy: float, propagate: bool = False) -> Case:
    """The mean of 8 arrays."""
    names = [f"x{i}" for i in range(8)]
    inputs = [bench.random(name, dtype=dtype) for name in names]
    out = torch.empty_like(inputs[0])
    wide = torch.float64 if dtype == torch.float32 else torch.float32
    expected = _mean(*(tensor.to(wide) for tensor in inputs)).to(dtype)

    def eager() -> None:
        torch.add(inputs[0], inputs[1], out=out)
        for tensor in inputs[2:]:
            out.add_(tensor)
        out.div_(len(inputs))
        for tensor in inputs if propagate else []:
            tensor.copy_(out)

    compiled = torch.compile(_propagate if propagate else _mean, dynamic=False)
    return Case(
        [Op("average", names, [] if propagate else ["out"], {"propagate": propagate})],
        moved_bytes=out.nbytes * (16 if propagate else 9),
        check=lambda: bench.expect("x5" if propagate else "out", expected),
        peers={"PyTorch": eager, "compiled": lambda: compiled(*inputs)},
        of_copy=of_copy if bench.on_gpu else 0.85,
        ahead={} if bench.on_gpu else {"PyTorch": 2},
    )


CASES: dict[str, Callable[[Bench], Case]] = {
    "average of 8": functools.partial(average, dtype=torch.float32, of_copy=0.97),
    "average of 8, float16": functools.partial(average, dtype=torch.float16, of_copy=0.9),
    "average of 8, bfloat16": functools.partial(average, dtype=torch.bfloat16, of_copy=0.9),
    "average of 8, propagated": functools.partial(
        average, dtype=torch.float32, of_copy=0.95, propagate=True
    ),
}
