"""Every elementwise op against NumPy, or against its formula."""

import functools
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
import scipy.special

import tensorhold
from arrays import DTYPES, FLOATS, INTEGERS, assert_same_bits, random_bits
from trials import (
    assert_matches,
    is_float,
    result_type,
    rounded,
    special_values,
    widened,
    with_bfloat16,
)


def exactly(on_integers, on_floats):
    """Integers go through Python's, which cannot overflow, and are then wrapped."""

    def reference(*operands):
        dtype = operands[0].dtype
        if dtype.kind == "f":
            return on_floats(*operands)
        results = np.frompyfunc(lambda *x: on_integers(*map(int, x)) % 2**64, len(operands), 1)(
            *operands
        )
        return np.asarray(results, "u8").astype(dtype)

    return reference


def whole_power(x, y):
    return pow(x, y, 2**64) if y >= 0 else x ** (y % 2) * (abs(x) == 1)


def ieee_remainder(x, y):
    return math.nan if math.isinf(x) or y == 0 else math.remainder(x, y)


def round_half_away(x):
    if x.dtype.kind != "f":
        return x
    return np.where(abs(x - np.trunc(x)) >= 0.5, np.trunc(x) + np.sign(x), np.trunc(x))


def by_magnitude(compare):
    return exactly(
        lambda x, y: x if compare(abs(x), abs(y)) else y,
        lambda x, y: np.where(compare(abs(x), abs(y)) | np.isnan(x), x, y),
    )


def within_scipy(function):
    """SciPy goes wrong at the very ends of float64, where these functions no longer change."""
    return lambda *given: function(
        *(np.where((x > 0) & (x < np.inf), x.clip(1e-300, 1e300), x) for x in given)
    )


class Rule:
    """An op takes its dtypes as the ufunc `like` does. With `ulps`, its reference runs in float64."""

    def __init__(self, like, reference=None, ulps=0, zero_signs=True):
        self.like, self.reference, self.ulps, self.zero_signs = (
            like,
            reference or like,
            ulps,
            zero_signs,
        )


RULES = {
    name: Rule(getattr(np, name))
    for name in [
        "add",
        "subtract",
        "multiply",
        "divide",
        "floor_divide",
        "remainder",
        "fmod",
        "equal",
        "not_equal",
        "less",
        "less_equal",
        "greater",
        "greater_equal",
        "logical_and",
        "logical_or",
        "logical_xor",
        "logical_not",
        "bitwise_and",
        "bitwise_or",
        "bitwise_xor",
        "bitwise_invert",
        "bitwise_left_shift",
        "bitwise_right_shift",
        "abs",
        "sign",
        "negative",
        "square",
        "sqrt",
        "isnan",
        "isinf",
        "isfinite",
    ]
}
RULES |= {
    name: Rule(getattr(np, name), ulps=4)
    for name in ["exp", "expm1", "log", "log1p", "sin", "cos", "tan", "tanh", "atan2"]
}
RULES |= {
    "maximum": Rule(np.maximum, zero_signs=False),
    "minimum": Rule(np.minimum, zero_signs=False),
    "abs_maximum": Rule(np.maximum, by_magnitude(lambda x, y: x > y)),
    "abs_minimum": Rule(np.maximum, by_magnitude(lambda x, y: x < y)),
    "replace_nan": Rule(np.maximum, lambda x, y: np.where(np.isnan(x), y, x)),
    "step": Rule(np.maximum, np.greater),
    "safe_divide": Rule(np.divide, lambda x, y: np.where(y == 0, 0, x / y)),
    "trunc_divide": Rule(
        np.fmod, exactly(lambda x, y: y and int(Fraction(x, y)), lambda x, y: np.trunc(x / y))
    ),
    "ieee_remainder": Rule(
        np.fmod,
        exactly(
            lambda x, y: y and x - y * round(Fraction(x, y)), np.vectorize(ieee_remainder, "d")
        ),
    ),
    "pow": Rule(
        np.power,
        exactly(whole_power, lambda x, y: np.power(x, y + 0 * np.zeros(np.broadcast(x, y).shape))),
        3,
    ),
    "pow_derivative": Rule(np.power, exactly(lambda x, y: y * whole_power(x, y - 1), None), 4),
    "squared_difference": Rule(np.fmod, lambda x, y: (x - y) * (x - y)),
    "leaky_relu": Rule(np.fmod, lambda x, y: np.where(x < 0, y * x, x)),
    "leaky_relu_derivative": Rule(np.fmod, lambda x, y: np.where(x < 0, y, 1)),
    "relu6": Rule(np.fmod, lambda x, y: np.minimum(np.maximum(x, y), 6), zero_signs=False),
    "smooth_labels": Rule(np.arctan2, lambda x, y: x * (1 - y) + y / 2),
    "log_base": Rule(np.arctan2, lambda x, y: np.log(x) / np.log(y), 8),
    "elu": Rule(np.arctan2, lambda x, y: np.where(x < 0, y * np.expm1(x), x), 5),
    "elu_derivative": Rule(np.arctan2, None, 5),
    "igamma": Rule(np.arctan2, within_scipy(scipy.special.gammainc), 2000),
    "igammac": Rule(np.arctan2, within_scipy(scipy.special.gammaincc), 2000),
    "round": Rule(np.abs, lambda x: np.rint(x) if x.dtype.kind == "f" else x),
    "round_half_away": Rule(np.abs, round_half_away),
    "ceil": Rule(np.abs, lambda x: np.ceil(x) if x.dtype.kind == "f" else x),
    "floor": Rule(np.abs, lambda x: np.floor(x) if x.dtype.kind == "f" else x),
    "trunc": Rule(np.abs, lambda x: np.trunc(x) if x.dtype.kind == "f" else x),
    "cube": Rule(np.square, lambda x: x * x * x),
    "reciprocal": Rule(np.reciprocal, exactly(lambda x: x and int(Fraction(1, x)), np.reciprocal)),
    "one_minus": Rule(np.square, lambda x: 1 - x),
    "times_one_minus": Rule(np.square, lambda x: x * (1 - x)),
    "rsqrt": Rule(np.sqrt, lambda x: 1 / np.sqrt(x)),
    "erf": Rule(np.sqrt, scipy.special.erf, 4),
    "sigmoid": Rule(np.sqrt, scipy.special.expit, 6),
    "softplus": Rule(np.sqrt, lambda x: np.logaddexp(x, 0), 6),
    # Far below 0, erfc magnifies the rounding of its argument.
    "gelu": Rule(np.sqrt, lambda x: np.where(np.isneginf(x), 0, x * scipy.special.ndtr(x)), 200),
    "copy": Rule(np.abs, np.copy),
    "ones_like": Rule(np.abs, np.ones_like),
}
# These two can overflow or underflow part of the way, so their references keep the op's precision.
IN_OWN_PRECISION = {"pow_derivative", "elu_derivative"}
RULES["pow_derivative"].reference = exactly(
    lambda x, y: y * whole_power(x, y - 1),
    lambda x, y: y * RULES["pow"].reference(x.astype("f8"), (y - 1).astype("f8")).astype(x.dtype),
)
RULES["elu_derivative"].reference = lambda x, y: np.where(
    x < 0, y * np.exp(x.astype("f8")).astype(x.dtype), 1
)


def reference(op, operands):
    """Raises TypeError or OverflowError where NumPy refuses."""
    rule = RULES[op]
    kinds = [np.asarray(x).dtype if isinstance(x, np.ndarray | bool) else type(x) for x in operands]
    *loop, result = with_bfloat16(lambda *given: rule.like.resolve_dtypes((*given, None)), *kinds)
    if result == bool and not any(map(is_float, loop)):
        return np.asarray(
            rule.reference(*(widened(x) if isinstance(x, np.ndarray) else x for x in operands))
        ).astype(bool)
    given = [
        widened(
            rounded(x, dtype)
            if is_float(dtype) or isinstance(x, np.ndarray)
            else np.array(x, dtype)
        )
        for x, dtype in zip(operands, loop, strict=True)
    ]
    if rule.ulps and is_float(result) and op not in IN_OWN_PRECISION:
        given = [x.astype("f8") for x in given]
    return rounded(rule.reference(*given), result)


def check(trial, op, operands):
    rule = RULES[op]
    try:
        expected = reference(op, operands)
    except (TypeError, OverflowError):
        with pytest.raises(tensorhold.InvalidArgumentError, match=r"does not apply|out of range"):
            trial.hold.run(op, [trial.operand(x) for x in operands], ["refused"])
        return
    # One rounding from float32 is off by no more than one unit.
    ulps = min(rule.ulps, 1) if expected.dtype.itemsize == 2 else rule.ulps
    slack = 1e-14 if op.startswith("igamma") else 0
    trial.check(
        op,
        operands,
        expected,
        functools.partial(assert_matches, ulps=ulps, slack=slack, zero_signs=rule.zero_signs),
    )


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
    if is_float(dtype) or not is_float(x.dtype) or dtype == bool:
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
