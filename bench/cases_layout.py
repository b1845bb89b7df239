"""Benchmark cases for ops that move and order elements."""

import functools

import numpy as np
import torch

from harness import Bench, Case, Cases, to_numpy
from tensorhold import Op


def concat(bench: Bench, width: int, of_copy: float) -> Case:
    """Eight matrices, side by side."""
    names = [f"x{i}" for i in range(8)]
    inputs = [bench.random(name, bench.count // max(width, 4), width) for name in names]
    out = torch.cat(inputs, 1)
    return Case(
        [Op("concat", names, ["out"], {"axis": 1})],
        moved_bytes=2 * out.nbytes,
        check=lambda: bench.expect("out", out),
        peers={
            "PyTorch": lambda: torch.cat(inputs, 1, out=out),
            "NumPy": lambda: np.concatenate(list(map(to_numpy, inputs)), 1, out=to_numpy(out)),
        },
        of_copy=of_copy,
        is_streaming=width > 3,
        ahead_on_host=2 if width == 3 else 1,
    )


def vstack(bench: Bench) -> Case:
    """4096 vectors of 1024, each named in the request."""
    out = torch.randn(4096, 1024, device=bench.device)
    inputs = [row.clone() for row in out]
    arrays = {str(i): to_numpy(row) for i, row in enumerate(inputs)}
    bench.hold.put("rows/", arrays)
    return Case(
        [Op("vstack", [f"rows/{name}" for name in arrays], ["out"])],
        moved_bytes=2 * out.nbytes,
        check=lambda: bench.expect("out", out),
        peers={
            "PyTorch": lambda: torch.stack(inputs, out=out),
            "NumPy": lambda: np.concatenate(list(arrays.values()), out=to_numpy(out).ravel()),
        },
        ahead={"PyTorch": 2},
    )


def tear(bench: Bench) -> Case:
    """A matrix into 4096 new vectors of 1024."""
    x = bench.random("x", 4096, 1024)

    def check() -> None:
        rows = bench.hold.get("rows/")
        np.testing.assert_array_equal([rows[str(i)] for i in range(len(rows))], to_numpy(x))

    return Case(
        [Op("tear", ["x"], ["rows/"])],
        setup=[Op("delete", ["rows/"], [], {"missing_ok": True})],
        moved_bytes=2 * x.nbytes,
        check=check,
        peers={
            "PyTorch": lambda: [row.clone() for row in x.unbind()],
            "NumPy": lambda: [row.copy() for row in to_numpy(x)],
        },
        ahead={"PyTorch": 15},
    )


def shuffle(bench: Bench) -> Case:
    """Rows of 256. Every contender draws its own permutation."""
    rows = bench.count // 256
    x = bench.random("x", rows, 256)
    out, random = torch.empty_like(x), np.random.default_rng()
    order = bench.hold.get(bench.hold.apply("arange", stop=rows).apply("shuffle", seed=1))
    return Case(
        [Op("shuffle", ["x"], ["out"], {"seed": 1})],
        moved_bytes=2 * x.nbytes,
        check=lambda: bench.expect("out", x[torch.from_numpy(order)]),
        peers={
            "PyTorch": lambda: torch.index_select(
                x, 0, torch.randperm(rows, device=bench.device), out=out
            ),
            "NumPy": lambda: to_numpy(x).take(random.permutation(rows), 0, to_numpy(out), "clip"),
        },
        of_copy=0.85,
    )


def sort(bench: Bench, op: str, width: int | None = None) -> Case:
    """A whole array, or its rows. PyTorch's sort always makes the indices too."""
    x = bench.random("x", *((bench.count // width, width) if width else ()))
    out = tuple(x.sort(stable=True))
    is_plain = op == "sort" and not width
    return Case(
        [Op(op, ["x"], ["out"], {"axes": [-1]})],
        moved_bytes=x.nbytes + out[op == "argsort"].nbytes,
        check=lambda: bench.expect("out", out[op == "argsort"]),
        peers={
            "PyTorch": lambda: torch.sort(x, out=out),
            "NumPy": lambda: getattr(np, op)(to_numpy(x)),
        },
        programs={"CUB": "tensorhold-cub-sort"} if is_plain and bench.on_gpu else {},
        ahead={"CUB": 0.8} if is_plain else {"PyTorch": 2 if width else 1},
        ahead_on_host=2 if op == "sort" else 1,
    )


CASES: Cases = {
    "concat of 8, width 4096": functools.partial(concat, width=4096, of_copy=0.95),
    "concat of 8, width 3": functools.partial(concat, width=3, of_copy=0.6),
    "vstack of 4096 vectors": vstack,
    "tear into 4096 vectors": tear,
    "shuffle rows of 256": shuffle,
    "sort": functools.partial(sort, op="sort"),
    "argsort": functools.partial(sort, op="argsort"),
    "sort rows of 1024": functools.partial(sort, op="sort", width=1024),
}
