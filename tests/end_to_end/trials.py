"""Running an op on operands in random forms, for comparing it with a reference.

An input is stored whole, hidden as a view in a larger array, or sent by value, on any device. An
output is new, replaces an array, or is a view whose neighbours must stay as they are.
"""

import itertools

import ml_dtypes
import numpy as np

from arrays import BFLOAT16, DTYPES, FLOATS, assert_same_bits, random_bits


def is_float(dtype):
    return dtype in FLOATS


def result_type(*operands):
    """NumPy's promotion, with bfloat16 as a second 16-bit float."""
    return with_bfloat16(lambda *given: [np.result_type(*given)], *operands)[0]


def with_bfloat16(rule, *operands):
    """Applies one of NumPy's rules for dtypes, with float16 standing in for bfloat16."""
    dtypes = [x for x in operands if isinstance(x, np.dtype)]
    if not any(x == BFLOAT16 for x in dtypes):
        return rule(*operands)
    stand_in = np.dtype("f4" if any(x == np.float16 for x in dtypes) else "f2")
    given = [stand_in if isinstance(x, np.dtype) and x == BFLOAT16 else x for x in operands]
    return [BFLOAT16 if x == np.float16 else x for x in rule(*given)]


def widened(array):
    """Returns it in a dtype that all of NumPy takes, with the same values."""
    array = np.asarray(array)
    return array.astype("f4") if array.dtype in (BFLOAT16, np.float16) else array


def rounded(values, dtype):
    """Rounds once, where ml_dtypes would go through float32."""
    values = np.asarray(values)
    if dtype != BFLOAT16 or values.dtype == BFLOAT16:
        return values.astype(dtype)
    wide = values.astype(np.longdouble)
    exponent = np.maximum(np.frexp(wide)[1], -125) - 8
    return np.asarray(
        np.ldexp(np.rint(np.ldexp(wide, -exponent)), exponent).astype("f4").astype(dtype)
    )


def assert_matches(actual, expected, ulps=0, slack=0, zero_signs=True):
    """Any NaN matches any other. With `ulps`, floats may differ by so many units, plus `slack`."""
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if not is_float(expected.dtype):
        np.testing.assert_array_equal(actual, expected)
        return
    got, wanted = actual.astype("f8"), expected.astype("f8")
    info = ml_dtypes.finfo(expected.dtype)
    allowed = ulps * (float(info.eps) * abs(wanted) + float(info.smallest_subnormal)) + slack
    is_same = (got == wanted) & (
        ulps > 0 or not zero_signs or np.signbit(got) == np.signbit(wanted)
    )
    is_near = (ulps > 0) & np.isfinite(wanted) & (abs(got - wanted) <= allowed)
    wrong = ~(is_same | is_near | (np.isnan(got) & np.isnan(wanted)))
    assert not wrong.any(), (
        f"at {np.argwhere(wrong)[:3].tolist()}: {got[wrong][:3]} != {wanted[wrong][:3]}"
    )


def special_values(dtype):
    if dtype == np.dtype(bool):
        return np.array([False, True])
    if not is_float(dtype):
        info = np.iinfo(dtype)
        small = [0, 1, 2, 3, 7, info.bits - 1, info.bits, *([-1, -2, -7] if info.min else [])]
        return np.array([*small, info.min, info.min + 1, info.max, info.max - 1], dtype)
    info = ml_dtypes.finfo(dtype)
    sizes = [
        0,
        0.5,
        1,
        1.5,
        2,
        2.5,
        6,
        info.smallest_subnormal,
        info.tiny,
        info.max,
        np.inf,
        np.nan,
    ]
    return np.array([np.copysign(float(x), sign) for x in sizes for sign in (1, -1)]).astype(dtype)


class Trial:
    """A seeded source of operands, and a client to run ops on them."""

    def __init__(self, hold, seed):
        self.hold = hold
        self.random = np.random.default_rng(seed)
        self.devices = [device.name for device in hold.info().devices]
        self._names = (f"t/{i}" for i in itertools.count())

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def chance(self, probability):
        return bool(self.random.random() < probability)

    def dtype(self):
        return self.pick(DTYPES)

    def shape(self, ranks=(0, 1, 1, 2, 2, 3, 4), allow_empty=True):
        rank = self.pick(ranks)
        extents = [
            1,
            2,
            3,
            4,
            5,
            *([8, 17, 32, 67] if rank < 3 else []),
            *([700, 2051] * (rank == 1)),
        ]
        shape = [self.pick(extents) for _ in range(rank)]
        if rank and allow_empty and self.chance(0.08):
            shape[self.random.integers(rank)] = 0
        return tuple(shape)

    def axes(self, rank):
        """Some axes, in any order, counted from either end."""
        chosen = self.random.permutation(rank)[: self.random.integers(rank + 1)]
        return [int(axis) - self.pick([0, rank]) for axis in chosen]

    def values(self, dtype, shape, special=0.3):
        """Ordinary values, with the dtype's special ones among them."""
        if is_float(dtype):
            ordinary = np.asarray(self.random.normal(0, 3, shape)).astype(dtype)
        elif self.chance(0.5):
            ordinary = random_bits(self.random, dtype, shape)
        else:
            ordinary = np.asarray(self.random.integers(-9 * (dtype.kind == "i"), 10, shape)).astype(
                dtype
            )
        rare = special_values(dtype)
        is_rare = self.random.random(shape) < special
        return np.where(is_rare, rare[self.random.integers(len(rare), size=shape)], ordinary)

    def store(self, array):
        """Returns the new name of an array, which is mostly on a GPU if there is one."""
        name = next(self._names)
        self.hold.put(name, array, device=self.pick(self.devices + self.devices[1:] * 4))
        return name

    def operand(self, value):
        if not isinstance(value, np.ndarray):
            return value
        if self.chance(0.1) and value.nbytes < 4096:
            return value
        if self.chance(0.45):
            return self.store(value)
        whole, view = self._surround(value)
        return view(self.hold[self.store(whole)])

    def _surround(self, array):
        """Returns a larger array, and the function that gives `array` as a view of it."""
        order = self.random.permutation(array.ndim) if self.chance(0.5) else np.arange(array.ndim)
        is_gapless = array.size > 50_000 or self.chance(0.3)
        key, shape = [self.pick([0, 1]), ...], [2]
        for extent in array.transpose(order).shape:
            step, start = (
                (1, 0) if is_gapless else (self.pick([1, 1, 1, 2, -1, -3]), self.pick([0, 1, 4]))
            )
            shape.append(start + extent * abs(step))
            key.append(
                slice(start, None, step)
                if step > 0
                else slice(-1, start - 1 if start else None, step)
            )

        def view(whole):
            return whole[tuple(key)].transpose(np.argsort(order).tolist())

        whole = random_bits(self.random, array.dtype, shape)
        view(whole)[...] = array
        return whole, view

    def check(self, op, inputs, expected, compare=assert_same_bits, **attributes):
        """Runs an op, and compares its outputs with an array or a list of them."""
        results = [np.asarray(x) for x in (expected if isinstance(expected, list) else [expected])]
        operands = [self.operand(value) for value in inputs]
        replaceable = [x for x in operands if isinstance(x, str)]
        outputs, readers = zip(*(self._output(x, replaceable) for x in results), strict=True)
        try:
            self.hold.run(op, operands, outputs, **attributes)
            for read, wanted in zip(readers, results, strict=True):
                compare(read(), wanted)
        except Exception as error:
            given = [
                f"{x.dtype}{list(x.shape)}" if isinstance(x, np.ndarray) else x for x in inputs
            ]
            raise AssertionError(f"{op} of {given[:8]} with {attributes}: {error}") from error
        self.hold.delete("t/")

    def _output(self, like, replaceable):
        old = random_bits(self.random, like.dtype, like.shape)
        if self.chance(0.7):
            if replaceable and self.chance(0.3):
                name = replaceable.pop(self.random.integers(len(replaceable)))
            else:
                name = self.store(old) if self.chance(0.2) else next(self._names)
            return name, lambda: self.hold.get(name)

        before, view = self._surround(old)
        name = self.store(before)

        def read():
            after = self.hold.get(name)
            view(before)[...] = view(after)
            assert_same_bits(after, before)
            return view(after).copy()

        return view(self.hold[name]), read
