"""What each elementwise op gives: NumPy's function, or else the op's formula."""

import math
from fractions import Fraction

import numpy as np
import scipy.special

from trials import is_float, rounded, widened, with_bfloat16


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
    """An op takes its dtypes as the ufunc `like` does. With `ulps`, it is compared in float64."""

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
    if result.kind == "b" and not any(map(is_float, loop)):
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
