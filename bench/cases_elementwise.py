"""Benchmark cases for elementwise ops and reductions."""

import functools

import numpy as np
import torch

from harness import Bench, Case, Cases, Tensor, to_numpy
from tensorhold import Op


def scalar_op(bench: Bench) -> Case:
    """An array times a number."""
    x = bench.random("x")
    out = torch.empty_like(x)
    return Case(
        [Op("multiply", ["x", 1.5], ["out"])],
        moved_bytes=2 * x.nbytes,
        check=lambda: bench.expect("out", x * 1.5),
        peers={
            "PyTorch": lambda: torch.mul(x, 1.5, out=out),
            "NumPy": lambda: np.multiply(to_numpy(x), 1.5, out=to_numpy(out)),
        },
        of_copy=0.93,
        is_streaming=True,
    )


def cast(bench: Bench) -> Case:
    """From float32 to float16."""
    x = bench.random("x")
    out = x.half()
    return Case(
        [Op("cast", ["x"], ["out"], {"dtype": "float16"})],
        moved_bytes=x.nbytes + out.nbytes,
        check=lambda: bench.expect("out", out),
        peers={
            "PyTorch": lambda: out.copy_(x),
            "NumPy": lambda: np.copyto(to_numpy(out), to_numpy(x)),
        },
        of_copy=0.93,
        is_streaming=True,
    )


def chain(bench: Bench) -> Case:
    """abs(x * 2 - 1) + 3."""
    x = bench.random("x")
    out = torch.empty_like(x)

    def step_by_step(library: Tensor, source: Tensor, result: Tensor) -> None:
        library.multiply(source, 2, out=result)
        result -= 1
        library.abs(result, out=result)
        result += 3

    compiled = torch.compile(lambda v: abs(v * 2 - 1) + 3, dynamic=False)
    return Case(
        [Op("add", [abs(bench.hold["x"] * 2 - 1), 3], ["out"])],
        moved_bytes=2 * x.nbytes,
        check=lambda: bench.expect("out", abs(x * 2 - 1) + 3),
        peers={
            "PyTorch": lambda: step_by_step(torch, x, out),
            "compiled": lambda: compiled(x),
            "NumPy": lambda: step_by_step(np, to_numpy(x), to_numpy(out)),
        },
        of_copy=0.9,
        is_streaming=True,
        ahead_on_host=2,
    )


def scalar_for_each_row(bench: Bench) -> Case:
    """Rows of 1024, each times its own number."""
    x, scalars = (
        bench.random("x", bench.count // 1024, 1024),
        bench.random("s", bench.count // 1024),
    )
    out, column = torch.empty_like(x), scalars[:, None]
    return Case(
        [Op("multiply", ["x", "s"], ["out"], {"axes": [1]})],
        moved_bytes=2 * x.nbytes,
        check=lambda: bench.expect("out", x * column),
        peers={
            "PyTorch": lambda: torch.mul(x, column, out=out),
            "NumPy": lambda: np.multiply(to_numpy(x), to_numpy(column), out=to_numpy(out)),
        },
        of_copy=0.9,
        is_streaming=True,
    )


def transposed(bench: Bench) -> Case:
    """A square matrix, transposed and negated into a row-major one."""
    side = int(bench.count**0.5)
    x = bench.random("x", side, side)
    out = torch.empty_like(x)
    return Case(
        [Op("negative", [bench.hold["x"].T], ["out"])],
        moved_bytes=2 * x.nbytes,
        check=lambda: bench.expect("out", -x.T),
        peers={
            "PyTorch": lambda: torch.neg(x.T, out=out),
            "NumPy": lambda: np.negative(to_numpy(x).T, out=to_numpy(out)),
        },
        of_copy=0.8,
    )


def reduction(bench: Bench, op: str) -> Case:
    """A whole array to one value."""
    x = bench.random("x")
    return Case(
        [Op(op, ["x"], ["out"])],
        moved_bytes=x.nbytes,
        check=lambda: bench.expect("out", getattr(x.double(), op)().float(), tolerance=1e-6),
        peers={"PyTorch": getattr(x, op), "NumPy": lambda: getattr(np, op)(to_numpy(x))},
        of_copy=0.85,
        is_streaming=True,
    )


CASES: Cases = {
    "one scalar op": scalar_op,
    "cast to float16": cast,
    "chain of 4 elementwise ops": chain,
    "one scalar for each row": scalar_for_each_row,
    "negate a transposed view": transposed,
    "sum": functools.partial(reduction, op="sum"),
    "max": functools.partial(reduction, op="max"),
}
