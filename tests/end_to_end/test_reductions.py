"""Reductions, products, and the ops across arrays."""

import functools
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import tensorhold
from arrays import DTYPES, FLOATS, assert_same_bits, sub_arrays
from servers import Server, require_installed
from trials import assert_matches, is_float, result_type, rounded, widened

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

PICKS = ["min", "max", "argmin", "argmax"]
REDUCTIONS = [*PICKS, "sum", "prod", "mean", "var", "std", "norm", "any", "all", "count_nonzero"]


def reduce_rows(op, rows, ddof):
    """Returns the result, and the error that adding in float64 may have made in it."""
    if op in ("argmin", "argmax", "any", "all", "count_nonzero"):
        return getattr(np, op)(widened(rows), axis=1), 0
    if op in PICKS or (op in ("sum", "prod") and not is_float(rows.dtype)):
        result = getattr(np, op)(widened(rows), axis=1)
        return result.astype(rows.dtype) if op in PICKS else result, 0
    wide = widened(rows).astype("f8", order="C")  # NumPy adds pairwise only along memory.
    options = {"ddof": ddof} if op in ("var", "std") else {}
    result = (np.linalg.norm if op == "norm" else getattr(np, op))(wide, axis=1, **options)
    scale = {"sum": abs(wide).sum(1), "mean": abs(wide).mean(1)}.get(op, abs(result))
    return rounded(result, rows.dtype if is_float(rows.dtype) else np.dtype("f8")), 1e-13 * scale


def check_reduction(trial, op, x, axes):
    parts, _ = sub_arrays(x, range(x.ndim) if axes is None else axes)
    rows = parts.reshape(len(parts), math.prod(parts.shape[1:]))
    if op in PICKS and rows.shape[1] == 0:
        with pytest.raises(tensorhold.InvalidArgumentError, match="no values to pick"):
            trial.hold.run(op, [x], ["refused"], axes=axes)
        return
    keepdims, ddof = trial.chance(0.5), trial.pick([0, 1])
    shape = (
        np.zeros(x.shape, bool).any(None if axes is None else tuple(axes), keepdims=keepdims).shape
    )
    expected, slack = reduce_rows(op, rows, ddof)
    ulps = 0 if op in PICKS else 1
    compare = functools.partial(
        assert_matches,
        ulps=ulps,
        slack=np.reshape(slack, shape if np.ndim(slack) else ()),
        zero_signs=False,
    )
    options = {"ddof": ddof} if op in ("var", "std") else {}
    trial.check(op, [x], expected.reshape(shape), compare, axes=axes, keepdims=keepdims, **options)


def values_for(trial, op, dtype, shape):
    x = trial.values(dtype, shape, trial.pick([0, 0, 0.01, 0.3]))
    if is_float(dtype) and op not in PICKS:
        # Whether a partial result overflows would depend on the order of the terms.
        size = abs(widened(x))
        x = np.where(
            np.isfinite(size) & ((size > 99) | (size < 0.01)) & (size > 0), np.ones((), dtype), x
        )
        x = np.asarray(np.sign(widened(x)) + widened(x) / 99).astype(dtype) if op == "prod" else x
    return x


@pytest.mark.parametrize("op", REDUCTIONS)
def test_reduction_over_any_axes(trial, op):
    for dtype in DTYPES * 3:
        x = values_for(trial, op, dtype, trial.shape())
        check_reduction(trial, op, x, trial.pick([None, trial.axes(x.ndim), trial.axes(x.ndim)]))


@pytest.mark.parametrize("op", [op for op in REDUCTIONS if op != "prod"])
def test_reduction_in_many_pieces(trial, op):
    for shape, axes in [
        ((400_003,), None),
        ((3, 140_001), [1]),
        ((70_001, 3), [0]),
        ((2, 300, 1100), [1]),
        ((50_000, 5), [1]),
    ]:
        check_reduction(trial, op, values_for(trial, op, trial.dtype(), shape), axes)


def test_sums_are_wide_and_repeatable(trial):
    hold = trial.hold
    hold["ones"] = np.ones(40_000, "f2")
    assert (hold["ones"].sum().item(), (hold["ones"] * 9).mean().item()) == (40_000, 9)
    hold["x"] = x = trial.random.normal(1e9, 1, 1_000_000)
    assert len({hold["x"].sum().item() for _ in range(5)}) == 1
    assert hold["x"].var().item() == pytest.approx(x.var(), rel=1e-9)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_require_finite(hold, dtype):
    x = np.zeros(70_000, dtype)
    hold["model/"] = {"w": x, "steps": np.array(-1), "none": x[:0]}
    hold.run("require_finite", ["model/", "model/w", 1.5])
    for bad in [np.nan, np.inf, -np.inf]:
        x[-1] = bad
        hold["model/w"] = x
        hold.run("require_finite", [hold["model/w"][:-1]])
        with pytest.raises(
            tensorhold.InvalidArgumentError, match="'model/w' is not finite in 1 of"
        ):
            hold.run("require_finite", ["model/"])


MATMUL_SHAPES = [
    [(5,), (5,)], [(3, 5), (5,)], [(5,), (2, 5, 4)], [(1, 1), (1, 7)], [(7, 1), (1, 1)],
    [(33, 70), (70, 65)], [(4, 3, 5), (5, 2)], [(3, 5), (4, 5, 2)], [(2, 1, 3, 5), (4, 5, 2)],
    [(3, 0), (0, 2)], [(0, 3), (3, 2)], [(0, 2, 3), (3, 2)], [(300, 20), (20, 600)],
]  # fmt: skip


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_matmul(trial, dtype):
    for shapes in MATMUL_SHAPES * 2:
        dtypes = [dtype, trial.dtype() if trial.chance(0.3) else dtype]
        common = result_type(*dtypes)
        if is_float(common):  # Sums of small whole numbers are exact in any order.
            a, b = (
                trial.random.integers(0, 9, s).astype(t)
                for s, t in zip(shapes, dtypes, strict=True)
            )
            expected = rounded(a.astype("f8") @ b.astype("f8"), common)
        else:
            a, b = (trial.values(t, s) for s, t in zip(shapes, dtypes, strict=True))
            expected = a @ b
        trial.check("matmul", [a, b], expected)


def test_matmul_keeps_the_precision_of_float32_and_passes_nans_on(trial):
    a, b = trial.random.normal(size=(2, 200, 200)).astype("f4")
    a[3, 4], b[:, 7] = np.nan, 0
    expected = (a.astype("f8") @ b.astype("f8")).astype("f4")
    trial.check("matmul", [a, b], expected, functools.partial(assert_matches, ulps=1, slack=1e-4))


def test_matmul_repeats_its_bits_with_an_openblas_that_is_built_on_openmp():
    folders = list(Path("/usr/lib").glob("*/openblas-openmp"))
    require_installed("libopenblas0-openmp", folders)
    a = np.random.default_rng(0).standard_normal((1100, 1100), np.float32)
    products = []
    for threads in "1", "2", "4":
        flags = "--devices", "cpu", "--host-threads", threads
        with (
            Server(*flags, LD_LIBRARY_PATH=str(folders[0]), OMP_NUM_THREADS="8") as server,
            server.connect() as hold,
        ):
            hold.put("a", a)
            products += [hold.get(hold["a"] @ hold["a"]) for _ in range(3)]
            assert "openblas-openmp" in server.mappings()
    for product in products:
        assert_same_bits(product, products[0])


def trimmed_mean(inputs, dropped):
    dtype = inputs[0].dtype
    kept = np.sort(widened(np.stack(inputs)), axis=0)[dropped : len(inputs) - dropped]
    if is_float(dtype):
        wide = kept.astype("f4" if dtype.itemsize == 2 else "f8")
        return rounded(functools.reduce(np.add, wide) / len(kept), dtype)
    totals = np.asarray(kept.astype(object).sum(axis=0))
    means = [round(Fraction(total, len(kept))) for total in totals.ravel().tolist()]
    return np.array(means, dtype).reshape(totals.shape)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_median_and_trimmed_mean(trial, dtype):
    compare = functools.partial(assert_matches, zero_signs=False)
    for n in [1, 2, 3, 4, 7, 8, 9, 16, 31, 32, 33, 101]:
        shape, special = trial.shape([0, 1, 2]) if n < 20 else (150,), trial.pick([0.01, 0.3])
        inputs = [trial.values(dtype, shape, special) for _ in range(n)]
        median = trimmed_mean(inputs, (n - 1) // 2)
        if is_float(dtype):
            median = np.where(np.isnan(np.stack(inputs)).any(0), np.array(np.nan, dtype), median)
        if dtype == np.float64:
            assert_matches(median, np.median(inputs, axis=0), zero_signs=False)
        trial.check("median", inputs, median, compare)
        fraction = trial.pick([0, 0.1, 0.25, 0.49])
        trial.check(
            "trimmed_mean",
            inputs,
            trimmed_mean(inputs, int(fraction * n)),
            compare,
            fraction=fraction,
        )


def test_the_median_of_a_thousand_long_arrays(trial):
    inputs = trial.random.normal(size=(1001, 3000)).astype("f4")
    trial.hold["all"] = inputs
    trial.hold.run("tear", ["all"], ["x/"])
    trial.hold.run("median", [f"x/{i}" for i in range(1001)], ["median"])
    assert_same_bits(trial.hold.get("median"), np.median(inputs, axis=0))


def test_sums_take_views(trial):
    for _ in range(30):
        shape = trial.shape()
        a, b = (np.asarray(trial.random.integers(-99, 99, shape)).astype("f4") for _ in "ab")
        trial.check(
            "average",
            [a, b],
            np.asarray((3 * a + b) / 4),
            functools.partial(assert_matches, zero_signs=False),
            weights=[3, 1],
        )

    hold, m = trial.hold, np.arange(12.0).reshape(3, 4)
    hold["m"] = m
    hold.run("accumulate", [hold["m"][:, 0], hold["m"][:, 1]], [hold["m"][::-1, 1]])
    m[::-1, 1] += m[:, 0] + m[:, 1]
    hold.run("average", [hold["m"][0], hold["m"][2]], propagate=True)
    m[[0, 2]] = m[[0, 2]].mean(0)
    assert_same_bits(hold.get("m"), m)
