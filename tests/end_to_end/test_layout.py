"""The ops that rearrange elements, against NumPy."""

import itertools
import math

import numpy as np
import pytest

import tensorhold
from arrays import DTYPES, assert_same_bits, random_bits, sub_arrays
from trials import result_type, rounded, widened


def with_extent(shape, axis, extent):
    changed = list(shape)
    changed[axis] = extent
    return tuple(changed)


def any_axis(trial, rank):
    return int(trial.random.integers(-rank, rank))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_concat_and_split_undo_each_other(trial, dtype):
    for _ in range(10):
        shape = trial.shape([1, 2, 2, 3])
        axis = any_axis(trial, len(shape))
        sizes = [trial.pick([0, 1, 3, 4, 16, 130]) for _ in range(trial.pick([1, 2, 5]))]
        parts = [random_bits(trial.random, dtype, with_extent(shape, axis, n)) for n in sizes]
        whole = np.concatenate(parts, axis)
        trial.check("concat", parts, whole, axis=axis)
        trial.check("split", [whole], parts, axis=axis, sizes=sizes)
        doubled = np.concatenate([whole, whole], axis)
        trial.check("split", [doubled], [whole, whole], axis=axis)


@pytest.mark.parametrize("width", [1, 3, 4, 100, 1030])
def test_long_concats_of_any_width(trial, width):
    for dtype in map(np.dtype, ["u1", "f4", "f8"]):
        parts = [random_bits(trial.random, dtype, (60_000 // width, width)) for _ in range(5)]
        trial.check("concat", parts, np.hstack(parts), axis=1)
        trial.check("split", [np.hstack(parts)], parts, axis=1)


def test_stack_vstack_transpose_and_reshape(trial):
    for _ in range(40):
        dtype, shape = trial.dtype(), trial.shape()
        arrays = [random_bits(trial.random, dtype, shape) for _ in range(trial.pick([1, 2, 4]))]
        axis = any_axis(trial, len(shape) + 1)
        trial.check("stack", arrays, np.stack(arrays, axis), axis=axis)
        trial.check("vstack", arrays, np.vstack(arrays))
        x, order = arrays[0], trial.random.permutation(len(shape)).tolist()
        trial.check("transpose", [x], x.transpose(order), axes=order)
        trial.check("transpose", [x], x.T)
        new = trial.pick([shape[::-1], (-1,), (1, x.size, 1)])
        trial.check("reshape", [x], x.reshape(new), shape=new)


def test_joins_promote_their_inputs(trial):
    for _ in range(30):
        parts = [trial.values(trial.dtype(), (2, 3), special=0) for _ in range(3)]
        dtype = result_type(*(part.dtype for part in parts))
        trial.check("concat", parts, np.concatenate([rounded(widened(x), dtype) for x in parts]))


def test_concat_of_more_than_3000_inputs(hold):
    parts = {f"{i:04}": np.full((2, i % 4), i, "i2") for i in range(3500)}
    hold["parts/"] = parts
    hold.run("concat", [f"parts/{name}" for name in parts], ["whole"], axis=1)
    assert_same_bits(hold.get("whole"), np.hstack(list(parts.values())))


def test_concat_skips_an_empty_input_and_takes_rank_0_as_length_1(trial):
    matrix, empty = np.ones((2, 3), "f4"), np.array([])
    trial.check(
        "concat", [empty, matrix, empty, 2 * matrix], np.hstack([matrix, 2 * matrix]), axis=1
    )
    trial.check("concat", [empty, empty], empty)
    trial.check("concat", [np.array(1), np.array([2, 3]), 4], np.array([1, 2, 3, 4]))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_concat_of_column_major_uploads(trial, dtype):
    for shape in [(3, 5), (70, 33), (2, 3, 4), (4, 1), (0, 3)]:
        a, b = (random_bits(trial.random, dtype, shape) for _ in "ab")
        trial.hold.put("g/", {"a": np.asfortranarray(a), "b": b, "c": np.asfortranarray(b)})
        trial.hold.run("concat", ["g/a", "g/b", "g/c"], ["whole"], axis=1)
        assert_same_bits(trial.hold.get("whole"), np.concatenate([a, b, b], 1))


@pytest.mark.parametrize("other", [(3, 3), (2,), (2, 3, 1), (3, 0)])
def test_concat_of_mismatched_shapes_is_an_error(hold, other):
    hold["a"], hold["b"] = np.ones((2, 3)), np.ones(other)
    with pytest.raises(tensorhold.InvalidArgumentError, match=r"'a' of shape \[2, 3\] and 'b' of"):
        hold.run("concat", ["a", "b"], ["a"], axis=1)
    assert hold.stat("a").shape == (2, 3)


def test_tear(trial):
    for _ in range(40):
        x = random_bits(trial.random, trial.dtype(), trial.shape([0, 2, 3, 3]))
        axes = trial.axes(x.ndim)
        parts = [np.asarray(part) for part in sub_arrays(x, axes)[0]]
        if 0 < len(parts) < 10:
            trial.check("tear", [x], parts, axes=axes)
        trial.hold.run("tear", [trial.operand(x)], ["parts/"], axes=axes)
        torn = trial.hold.get("parts/") if "parts/" in trial.hold else {}
        assert torn.keys() == {str(i) for i in range(len(parts))}
        for i, part in enumerate(parts):
            assert_same_bits(torn[str(i)], part)


def test_tear_replaces_the_group_that_holds_its_input(hold):
    hold["g/"] = {"0": np.arange(4).reshape(2, 2), "01": np.ones(1), "2": np.ones(1)}
    hold.run("tear", ["g/0"], ["g/"])
    assert {name: x.tolist() for name, x in hold.get("g/").items()} == {"0": [0, 1], "1": [2, 3]}


def test_take(trial):
    for _ in range(60):
        x = random_bits(trial.random, trial.dtype(), trial.shape([1, 2, 3], allow_empty=False))
        axis = trial.pick([None, any_axis(trial, x.ndim), any_axis(trial, x.ndim)])
        extent = min(x.size if axis is None else x.shape[axis], 127)
        dtype = np.dtype(trial.pick(["i1", "i4", "i8", "u2", "u8"]))
        shape = trial.pick([(), (0,), (7,), (2, 40)])
        indices = np.asarray(trial.random.integers(-extent * (dtype.kind == "i"), extent, shape))
        trial.check("take", [x, indices.astype(dtype)], np.take(x, indices, axis), axis=axis)


@pytest.mark.parametrize(
    "index", [np.int8(3), np.int64(-4), np.uint64(2**64 - 1), np.int64(-(2**63))]
)
def test_an_index_out_of_range_is_an_error(hold, index):
    hold["x"], hold["i"] = np.arange(3), np.array([0, index, 1], index.dtype)
    with pytest.raises(tensorhold.InvalidArgumentError, match=f"index {index} is out of range"):
        hold.run("take", ["x", "i"], ["x"])
    assert hold.get("x").tolist() == [0, 1, 2]


def random_step(trial, shape):
    """Returns a function that takes the same view of a NumPy array and of a handle."""
    if trial.chance(0.25):
        order = trial.random.permutation(len(shape)).tolist()
        return lambda x: x.transpose(order)
    if trial.chance(0.35):
        size = math.prod(shape)
        first = trial.pick([n for n in range(1, 13) if size % n == 0])
        new = trial.pick([(first, size // first), (size // first, 1, first), (size,)])
        return lambda x: x.reshape(new)
    bounds = [None, None, None, 0, 1, 2, -1, -3, 7, -99, 2**70]
    key = [
        int(trial.random.integers(-n, n))
        if n and trial.chance(0.2)
        else slice(
            trial.pick(bounds), trial.pick(bounds), trial.pick([None, None, 2, -1, -2, -(2**70)])
        )
        for n in shape
    ]
    cut = trial.random.integers(len(key) + 1)
    key[cut : cut + trial.pick([0, 1, 2])] = trial.pick([[...], [..., None]])
    return lambda x: x[tuple(key)]


def test_chains_of_views_read_and_write_what_numpy_does(trial):
    for _ in range(200):
        x = random_bits(
            trial.random, trial.dtype(), trial.pick([(4, 6, 6), (12, 8), (24,), (2, 1, 3, 4)])
        )
        trial.hold["x"] = x
        view, handle = x, trial.hold["x"]
        for _ in range(trial.pick([1, 2, 4])):
            step = random_step(trial, view.shape)
            view, handle = step(view), step(handle)
        assert handle.shape == view.shape
        assert_same_bits(np.asarray(handle), view)

        new = random_bits(trial.random, x.dtype, view.shape)
        if np.shares_memory(view, x):
            view[...] = handle[...] = new
        elif view.size:
            with pytest.raises(tensorhold.InvalidArgumentError, match="takes a copy"):
                handle[...] = new
        assert_same_bits(trial.hold.get("x"), x)


def test_the_highest_rank(trial):
    shape = tuple(itertools.islice(itertools.cycle([2, 1, 1]), 32))
    x = random_bits(trial.random, np.dtype("i2"), shape)
    trial.hold["x"] = x
    handle = trial.hold["x"].reshape(shape[::-1])
    actual = trial.hold.apply("where", handle.T, trial.hold["x"][::-1], handle.T[..., ::-1])
    y = x.reshape(shape[::-1]).T
    assert_same_bits(np.asarray(actual), np.where(y, x[::-1], y[..., ::-1]))
