"""Sorts and shuffles."""

import collections
import itertools
import math

import numpy as np
import pytest
import scipy.stats

from arrays import DTYPES, FLOATS, assert_same_bits, random_bits, sub_arrays
from tensorhold import Op
from trials import widened


def stable_order(rows, descending):
    if not descending:
        return np.argsort(widened(rows), axis=1, kind="stable")
    # Reversing both the input and the result keeps ties in their order.
    return rows.shape[1] - 1 - stable_order(rows[:, ::-1], False)[:, ::-1]


def check_sorts(trial, keys, axes, descending):
    def as_rows(x):
        parts, put_back = sub_arrays(x, range(x.ndim) if axes is None else axes)
        return parts.reshape(len(parts), math.prod(parts.shape[1:])), put_back

    values = random_bits(trial.random, trial.dtype(), keys.shape)
    rows, put_back = as_rows(keys)
    order = stable_order(rows, descending)
    in_order = [put_back(np.take_along_axis(as_rows(x)[0], order, 1)) for x in (keys, values)]
    trial.check("sort", [keys], in_order[0], axes=axes, descending=descending)
    trial.check("argsort", [keys], put_back(order), axes=axes, descending=descending)
    trial.check("sort_by_key", [keys, values], in_order, axes=axes, descending=descending)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_sorts_of_any_sub_arrays(trial, dtype):
    for _ in range(8):
        keys = trial.values(dtype, trial.shape())
        check_sorts(
            trial,
            keys,
            trial.pick([None, trial.axes(keys.ndim), trial.axes(keys.ndim)]),
            trial.chance(0.5),
        )


@pytest.mark.parametrize(
    "shape", [(300, 31), (5, 1024), (3, 2048), (2, 4096), (3, 4097), (1, 140_001)]
)
def test_sorts_of_long_rows(trial, shape):
    for name, descending in itertools.product(
        ["u1", "f2", "i4", "u4", "f4", "i8", "f8"], [False, True]
    ):
        if shape[1] < 100_000 or trial.chance(0.5):
            check_sorts(
                trial, trial.values(np.dtype(name), shape, trial.pick([0, 0.3])), [1], descending
            )


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("length", [40, 5000, 140_000])
def test_sorts_keep_nans_of_both_signs_last_with_their_bits(trial, dtype, length):
    x = trial.values(dtype, (length,), special=0.6)
    x[[5, 9]] = np.copysign(np.nan, [1, -1])
    bits = x.view(f"u{dtype.itemsize}")
    bits |= (np.isnan(x) * trial.random.integers(32, size=length)).astype(bits.dtype)
    assert {(True, True), (True, False)} <= set(zip(np.isnan(x), np.signbit(x), strict=True))
    for descending in [False, True]:
        trial.check("sort", [x], x[stable_order(x[None], descending)[0]], descending=descending)


def test_top_k(trial):
    for _ in range(50):
        x = trial.values(trial.dtype(), trial.shape([1, 2, 3]))
        axis = int(trial.random.integers(-x.ndim, x.ndim))
        k, largest = int(trial.random.integers(x.shape[axis] + 1)), trial.pick([None, False])
        rows, put_back = sub_arrays(x, [axis])
        indices = put_back(stable_order(rows, largest is None)).take(np.arange(k), axis)
        trial.check(
            "top_k",
            [x],
            [np.take_along_axis(x, indices, axis), indices],
            k=k,
            axis=axis,
            largest=largest,
        )


def permutation(hold, count, seed, device="cpu"):
    hold.run("shuffle", [np.arange(count)], ["order"], seed=seed, device=device)
    return hold.get("order")


def test_shuffle_moves_the_sub_arrays_of_all_inputs_alike(trial):
    for seed in range(40):
        x = random_bits(trial.random, trial.dtype(), trial.shape())
        axes = trial.axes(x.ndim)
        parts, put_back = sub_arrays(x, axes)
        labels = random_bits(trial.random, trial.dtype(), (2, len(parts)))
        order = permutation(trial.hold, len(parts), seed)
        assert sorted(order) == list(range(len(parts)))
        trial.check(
            "shuffle",
            [x, labels],
            [put_back(parts[order]), labels[:, order]],
            seed=seed,
            axes=[axes, [0]],
        )
        trial.check("shuffle", [parts, labels.T], [parts[order], labels.T[order]], seed=seed)


@pytest.mark.parametrize("count", [2, 257, 100_003])
def test_one_seed_gives_one_order_on_every_device(trial, count):
    orders = [permutation(trial.hold, count, 7, device) for device in trial.devices]
    assert_same_bits(np.sort(orders[0]), np.arange(count))
    for order in orders:
        assert_same_bits(order, orders[0])


def test_the_order_of_a_seed_never_changes(hold):
    assert permutation(hold, 10, 0).tolist()[:6] == [7, 8, 0, 6, 3, 2]


def shuffles(hold, count, seeds):
    hold["x"] = np.arange(count, dtype="i2")
    names = [f"tmp/{seed}" for seed in seeds]
    ops = [Op("shuffle", ["x"], [f"tmp/{seed}"], {"seed": seed}) for seed in seeds]
    hold.execute([*ops, Op("stack", names, ["orders"])], temporaries=["tmp/"])
    return hold.get("orders")


def test_all_24_orders_of_4_elements_are_equally_likely(hold):
    counts = collections.Counter(map(tuple, shuffles(hold, 4, range(12_000)).tolist()))
    assert counts.keys() == set(itertools.permutations(range(4)))
    assert scipy.stats.chisquare(list(counts.values())).pvalue > 1e-3


def test_orders_of_a_power_of_two_have_no_bias_of_place_or_parity(hold):
    orders = shuffles(hold, 256, range(4000))
    places = np.stack([np.bincount(column, minlength=256) for column in orders.T])
    assert 1e-3 < scipy.stats.chi2_contingency(places).pvalue < 1 - 1e-3
    assert scipy.stats.chisquare(np.bincount((orders[:, 1] - orders[:, 0]) % 256)[1:]).pvalue > 1e-3
    odd = sum(np.triu(order[:, None] > order).sum() % 2 for order in orders[:400])
    assert scipy.stats.binomtest(int(odd), 400).pvalue > 1e-3


def test_without_a_seed_each_shuffle_differs_but_a_group_moves_alike(hold):
    hold["data/"] = {"x": np.arange(100), "y": -np.arange(100)}
    first, second = (hold.get(hold["data/"].apply("shuffle")) for _ in range(2))
    assert_same_bits(first["y"], -first["x"])
    assert first["x"].tolist() != second["x"].tolist()
