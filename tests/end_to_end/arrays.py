"""Arrays for tests, and comparing them."""

import math

import ml_dtypes
import numpy as np

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
FLOATS = [np.dtype("f2"), BFLOAT16, np.dtype("f4"), np.dtype("f8")]
DTYPES = [np.dtype(bool), *INTEGERS, *FLOATS]


def random_bits(random, dtype, shape):
    """Returns an array in which every bit pattern of the dtype may occur."""
    if dtype == np.dtype(bool):
        return np.asarray(random.random(shape) < 0.5)
    size = int(np.prod(shape, dtype=int)) * dtype.itemsize
    return np.frombuffer(random.bytes(size), dtype, size // dtype.itemsize).reshape(shape).copy()


def assert_same_bits(actual, expected):
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if actual.tobytes() != expected.tobytes():
        np.testing.assert_array_equal(actual, expected)
        raise AssertionError(f"equal values, but other bits:\n{actual}\n{expected}")


def assert_same_group(actual, expected):
    assert actual.keys() == expected.keys()
    for name, array in expected.items():
        assert_same_bits(actual[name], array)


def sub_arrays(x, axes):
    """Returns them along the first axis, and the function that puts such an array back."""
    spanned = sorted(axis % x.ndim for axis in axes)
    order = [axis for axis in range(x.ndim) if axis not in spanned] + spanned
    lined_up = x.transpose(order)
    inner = [x.shape[axis] for axis in spanned]
    count = math.prod(lined_up.shape[: x.ndim - len(inner)])
    return lined_up.reshape(count, *inner), lambda y: y.reshape(lined_up.shape).transpose(
        np.argsort(order)
    )
