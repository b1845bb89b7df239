"""Every elementwise op against NumPy, or against its formula."""

import functools
import itertools
import math

import numpy as np
import pytest
import scipy.special

import tensorhold
from arrays import DTYPES, FLOATS, INTEGERS, assert_same_bits, random_bits
from elementwise_rules import RULES, reference
from trials import (
    assert_matches,
    is_float,
    result_type,
    rounded,
    special_values,
    widened,
)


def comparison_for(op, expected):
    rule = RULES[op]
    # One rounding from float32 is off by no more than one unit.
    ulps = min(rule.ulps, 1) if expected.dtype.itemsize == 2 else rule.ulps
    slack = 1e-14 if op.startswith("igamma") else 0
    return functools.partial(assert_matches, ulps=ulps, slack=slack, zero_signs=rule.zero_signs)


def check(trial, op, operands):
    try:
        expected = reference(op, operands)
    except (TypeError, OverflowError):
        with pytest.raises(tensorhold.InvalidArgumentError, match=r"does not apply|out of range"):
            trial.hold.run(op, [trial.operand(x) for x in operands], ["refused"])
        return
    trial.check(op, operands, expected, comparison_for(op, expected))


def test_every_op_of_the_table_has_a_rule(hold):
    listed = {op.name for op in hold.ops() if op.category.startswith("Elementwise")}
    assert listed == RULES.keys() - {"copy", "ones_like"}


@pytest.mark.parametrize("op", RULES)
def test_op_on_the_special_values_of_every_dtype(trial, op):
    for dtype in DTYPES:
        values = np.concatenate([special_values(dtype), trial.values(dtype, (9,), special=0)])
        check(trial, op, [values] if RULES[op].like.nin == 1 else [values[:, None], values])


def broadcasting_part(trial, shape):
    kept = shape[trial.random.integers(len(shape) + 1) :] if trial.chance(0.3) else shape
    return tuple(1 if trial.chance(0.2) else extent for extent in kept)


def any_operand(trial, shape):
    if trial.chance(0.3):
        return trial.pick(
            [True, 0, 2, 3, -1, 200, 70_000, 2**63 - 1, 0.1, -0.0, 2.5, 1e30, math.nan]
        )
    return trial.values(trial.dtype(), broadcasting_part(trial, shape))


@pytest.mark.parametrize("op", RULES)
def test_op_on_mixed_dtypes_shapes_and_views(trial, op):
    for _ in range(12):
        shape = trial.shape()
        operands = [trial.values(trial.dtype(), shape)]
        if RULES[op].like.nin == 2:
            operands.insert(trial.pick([0, 1]), any_operand(trial, shape))
        check(trial, op, operands)


def test_every_pair_of_dtypes_promotes_and_compares_as_in_numpy(trial):
    for a in DTYPES:
        for b in DTYPES:
            for op in ["add", "less", "atan2"]:
                check(trial, op, [special_values(a)[:, None], special_values(b)])


def test_integers_compare_exactly_with_any_python_integer(trial):
    for dtype in INTEGERS:
        values = special_values(dtype)
        for scalar in [-(2**63), -1, 300, 2**63 - 1, 2**64 - 1]:
            trial.check("less", [values, scalar], np.array([int(x) < scalar for x in values]))
            trial.check("equal", [scalar, values], np.array([int(x) == scalar for x in values]))


@pytest.mark.parametrize("a", [0.01, 0.7, 19.5, 20, 300, 49_999, 50_000, 1e9])
def test_the_incomplete_gamma_is_accurate_around_its_step(hold, a):
    x = np.maximum(a + np.linspace(-6, 6, 49) * math.sqrt(a), 1e-3)
    # SciPy's own error grows in the far tails of a large shape.
    close = functools.partial(
        np.testing.assert_allclose, rtol=1e-11, atol=1e-14 if a < 1e6 else 3e-6
    )
    close(hold.apply("igamma", a, x), scipy.special.gammainc(a, x))
    close(hold.apply("igammac", a, x), scipy.special.gammaincc(a, x))


def test_the_second_operand_may_hold_a_scalar_for_each_sub_array(trial):
    for _ in range(40):
        x = trial.values(trial.dtype(), trial.shape())
        axes = trial.axes(x.ndim)
        outer = [1 if {i, i - x.ndim} & set(axes) else n for i, n in enumerate(x.shape)]
        scalars = trial.values(x.dtype, (math.prod(outer),))
        expected = reference("multiply", [x, scalars.reshape(outer)])
        trial.check("multiply", [x, scalars], expected, assert_matches, axes=axes)


def cast(x, dtype):
    if is_float(dtype) or not is_float(x.dtype) or dtype.kind == "b":
        return rounded(widened(x), dtype)
    info = np.iinfo(dtype)
    values = [
        0 if math.isnan(v) else int(min(max(v, info.min), info.max))
        for v in widened(x).ravel().tolist()
    ]
    return np.array(values, dtype).reshape(x.shape)


@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_casts_round_once_saturate_and_wrap(trial, source):
    # Each of these rounds differently if it goes through float32, or float64, on the way.
    traps = [
        1 + 2**-11 + 2**-30,
        1 + 2**-8 + 2**-30,
        2**62 + 2**54 + 1,
        2**30 + 2**22 + 1,
        2**31,
        2**63,
    ]
    x = np.concatenate(
        [
            special_values(source),
            np.array(traps, np.longdouble)
            .astype("f8" if is_float(source) else "u8")
            .astype(source),
            trial.values(source, (50,)),
            random_bits(trial.random, source, (200,)),
        ]
    )
    for dtype in DTYPES:
        trial.check("cast", [x], cast(x, dtype), assert_matches, dtype=dtype)


def test_copy_and_where_keep_the_bits_of_nans(trial):
    for dtype in FLOATS:
        a, b = (random_bits(trial.random, dtype, (3000,)) for _ in "ab")
        condition = trial.random.random(3000) < 0.5
        trial.check("copy", [a], a)
        trial.check("where", [condition, a, b], np.where(condition, a, b))


def promoted(*operands):
    dtype = result_type(*(x.dtype if isinstance(x, np.ndarray) else x for x in operands))
    return [rounded(x, dtype) for x in operands]


def test_where_and_clip(trial):
    for _ in range(60):
        shape = trial.shape()
        x, a, b = (trial.values(trial.dtype(), broadcasting_part(trial, shape)) for _ in range(3))
        b = trial.pick([b, b, 5, 2.5])
        trial.check("where", [x, a, b], np.where(widened(x), *promoted(a, b)), assert_matches)
        given = promoted(x, a, b)
        clipped = np.minimum(np.maximum(widened(given[0]), widened(given[1])), widened(given[2]))
        trial.check(
            "clip",
            [x, a, b],
            clipped.astype(given[0].dtype),
            functools.partial(assert_matches, zero_signs=False),
        )


def test_clip_takes_bounds_beyond_the_dtype(trial):
    x = np.array([0, 7, 255], "u1")
    trial.check("clip", [x, -5, 1000], x)
    trial.check("clip", [x, -5, 100], np.array([0, 7, 100], "u1"))


CONDITIONS = {
    "close": lambda x, s: x == s or abs(x - s) <= 1.5,
    "not_close": lambda x, s: not (x == s or abs(x - s) <= 1.5),
    "less": lambda x, s: x < s,
    "greater": lambda x, s: x > s,
    "less_equal": lambda x, s: x <= s,
    "greater_equal": lambda x, s: x >= s,
    "equal": lambda x, s: x == s,
    "not_equal": lambda x, s: x != s,
    "abs_less": lambda x, s: abs(x) < s,
    "abs_greater": lambda x, s: abs(x) > s,
    "abs_less_equal": lambda x, s: abs(x) <= s,
    "abs_greater_equal": lambda x, s: abs(x) >= s,
    "infinite": lambda x, _: math.isinf(x),
    "nan": lambda x, _: math.isnan(x),
}


@pytest.mark.parametrize("condition", CONDITIONS)
def test_compare_and_set(trial, condition):
    for dtype in DTYPES:
        values = special_values(dtype)
        if is_float(dtype):  # Their distances from the others would have to be rounded.
            values = values[~((abs(widened(values)) < 0.1) & (values != 0))]
        numbers = widened(values).tolist()
        holds = np.array([[CONDITIONS[condition](x, s) for s in numbers] for x in numbers])
        if condition in ("infinite", "nan"):
            assert holds.any() == is_float(dtype)
        expected = np.where(holds, np.ones((), dtype), values[:, None])
        trial.check(
            "compare_and_set",
            [values[:, None], values, True],
            expected,
            assert_matches,
            condition=condition,
            epsilon=1.5,
        )


def test_integers_of_any_two_dtypes_are_close_exactly(trial):
    for a, b in itertools.product(INTEGERS, repeat=2):
        x, s = (
            np.append(special_values(t), np.array([2**62, 2**62 + 2]).astype(t)) for t in (a, b)
        )
        holds = np.array([[abs(i - j) <= 1 for j in s.tolist()] for i in x.tolist()])
        expected = np.where(holds, np.array(99, a), x[:, None])
        trial.check("compare_and_set", [x[:, None], s, np.full(len(s), 99, a)], expected, epsilon=1)
    trial.check(
        "compare_and_set", [np.array([2**64 - 1], "u8"), -1, 0], np.array([2**64 - 1], "u8")
    )


def test_a_scalar_op_on_a_column_slice_leaves_its_neighbours(hold):
    matrix = np.arange(35, dtype="f4").reshape(5, 7)
    hold["m"] = matrix
    hold.run("add", [hold["m"][:, 2:4], 100], [hold["m"][:, 2:4]])
    matrix[:, 2:4] += 100
    assert_same_bits(hold.get("m"), matrix)


@pytest.mark.parametrize(
    "shape", [(256, 192), (130, 67), (3, 64, 80), (5000, 3), (2, 70_000), (2,) * 12]
)
def test_large_transposed_and_broadcast_operands(trial, shape):
    for dtype in map(np.dtype, ["u1", "f2", "f4", "i8"]):
        x, y = trial.values(dtype, shape[::-1]), trial.values(dtype, shape)
        rows = trial.values(dtype, (*shape[:-1], 1))
        trial.hold.put("g/", {"x": x, "y": y, "rows": rows, "columns": y[0]})
        g = [trial.hold[f"g/{name}"] for name in ["x", "y", "rows", "columns"]]
        assert_matches(np.asarray((g[0].T - g[1]) * g[2] + g[3]), (x.T - y) * rows + y[0])


# Between them they take each of a GPU's kernels. The first two end within a thread's elements.
FLOAT32_LAYOUTS = {
    "dense": ((1032,), np.s_[:1027]),
    "short": ((8,), np.s_[:2]),
    "rows with gaps": ((32, 36), np.s_[:, :32]),
    "unaligned": ((1032,), np.s_[1:1028]),
}


def float32_pairs(trial):
    """Returns x and y, in which every pair of special values occurs."""
    dtype = np.dtype("f4")
    special = special_values(dtype)
    return {
        name: np.concatenate([pairs.ravel(), trial.values(dtype, (1027 - pairs.size,), special=0)])
        for name, pairs in zip("xy", np.meshgrid(special, special), strict=True)
    }


def run_in_every_layout(trial, op, form, values, expected, **attributes):
    """Returns the result. It must have the same bits in each, and leave its neighbours alone."""
    hold, results = trial.hold, []
    outputs = ["out", "x"] if expected.dtype == values["x"].dtype else ["out"]
    for (shape, key), output in itertools.product(FLOAT32_LAYOUTS.values(), outputs):
        arrays = {name: random_bits(trial.random, x.dtype, shape) for name, x in values.items()}
        for name, array in arrays.items():
            array[key].flat = values[name]
        arrays["out"] = random_bits(trial.random, expected.dtype, shape)
        hold.put("g/", arrays)
        inputs = [hold[f"g/{x}"][key] if x in values else x for x in form]
        hold.run(op, inputs, [hold[f"g/{output}"][key]], **attributes)
        after = hold.get(f"g/{output}")
        results.append(after[key].ravel())
        arrays[output][key] = after[key]
        assert_same_bits(after, arrays[output])
        assert_same_bits(results[-1], results[0][: results[-1].size])
    return results[0]


@pytest.mark.parametrize("op", RULES)
def test_op_on_float32_in_every_layout(trial, op):
    values = float32_pairs(trial)
    forms = [["x", "y"], ["x", "x"], ["x", 2.5], [2.5, "x"]] if RULES[op].like.nin == 2 else [["x"]]
    for form in forms:
        operands = [values.get(x, x) for x in form]
        try:
            expected = reference(op, operands)
        except TypeError:
            check(trial, op, operands)  # That it is refused.
            continue
        result = run_in_every_layout(trial, op, form, values, expected)
        comparison_for(op, expected)(result, expected)


def test_casts_from_float32_in_every_layout(trial):
    values = float32_pairs(trial)
    for dtype in DTYPES:
        expected = cast(values["x"], dtype)
        result = run_in_every_layout(trial, "cast", ["x"], values, expected, dtype=dtype)
        assert_matches(result, expected)
