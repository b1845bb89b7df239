"""The ops that make arrays from nothing."""

import numpy as np
import pytest
import scipy.stats

from arrays import DTYPES, FLOATS, INTEGERS, assert_same_bits
from trials import rounded, widened


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_full(trial, dtype):
    values = [0, 1, *([-0.0, 0.1, np.inf] if dtype in FLOATS else [])]
    for value in [*values, *([min(np.iinfo(dtype).max, 2**63 - 1)] if dtype in INTEGERS else [])]:
        shape = trial.shape()
        trial.check(
            "full",
            [],
            np.full(shape, rounded(value, dtype)),
            shape=shape,
            fill_value=value,
            dtype=dtype,
        )


WHOLE = [(0, 5, 1), (3, 3, 1), (5, 0, 1), (10, -7, -3), (0, 5000, 1)]
EXTREME = [(2**62, 2**62 + 3, 1), (-(2**63), 2**63 - 1, 2**62), (1.7e308, 1.75e308, 1e308)]
REAL = [(0.0, 1.0, 0.1), (1, 2, 0.3), (1.5, -2.2, -0.7)]


@pytest.mark.parametrize(("start", "stop", "step"), WHOLE + EXTREME + REAL)
def test_arange(trial, start, stop, step):
    is_whole = isinstance(step, int)
    expected = (
        np.array(range(start, stop, step), "i8") if is_whole else np.arange(start, stop, step)
    )
    trial.check("arange", [], expected, start=start, stop=stop, step=step)
    trial.check(
        "arange", [], expected.astype("f4"), start=start, stop=stop, step=step, dtype="float32"
    )


def philox(counter, key):
    """Philox4x32-10, from its definition."""
    for _ in range(10):
        first, second = (
            divmod(0xD2511F53 * counter[0], 2**32),
            divmod(0xCD9E8D57 * counter[2], 2**32),
        )
        counter = [
            second[0] ^ counter[1] ^ key[0],
            second[1],
            first[0] ^ counter[3] ^ key[1],
            first[1],
        ]
        key = [(key[0] + 0x9E3779B9) % 2**32, (key[1] + 0xBB67AE85) % 2**32]
    return counter


def test_random_numbers_follow_from_philox(trial):
    assert philox([0] * 4, [0, 0]) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    blocks = np.array([philox([i, 0, 0, 0], [5, 9]) for i in range(3000)], "u8")
    first, second = ((blocks[:, i] | blocks[:, i + 1] << 32) >> 11 for i in (0, 2))
    seed = 5 + (9 << 32)
    trial.check("random_uniform", [], (first / 2**53).reshape(30, 100), shape=[30, 100], seed=seed)
    normal = np.sqrt(-2 * np.log(1 - first / 2**53)) * np.sin((second / 2**53 - 0.5) * np.pi)
    np.testing.assert_allclose(
        trial.hold.apply("random_normal", shape=3000, seed=seed), normal, rtol=1e-14
    )


@pytest.mark.parametrize("op", ["random_uniform", "random_normal"])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_seed_gives_the_same_bits_on_every_device(trial, op, dtype):
    for device in trial.devices:
        trial.hold.run(op, [], [f"on/{device}"], shape=100_001, seed=3, dtype=dtype, device=device)
    drawn = trial.hold.get("on/")
    for values in drawn.values():
        assert_same_bits(values, drawn["cpu"])
    distribution = "uniform" if op == "random_uniform" else "norm"
    assert scipy.stats.kstest(widened(drawn["cpu"]), distribution).statistic < 0.008


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_rounding_never_leaves_the_range(hold, dtype):
    for low, high in [(0, 1), (0.1, 0.11), (-3, -1), (-0.01, 0)]:
        values = np.asarray(
            hold.apply("random_uniform", shape=20_000, low=low, high=high, dtype=dtype, seed=1),
            "f8",
        )
        assert low <= values.min() < values.max() < high


def test_random_integers_and_scaled_normals(hold):
    dice = np.asarray(
        hold.apply("random_uniform", shape=60_000, low=-2, high=4, dtype="int8", seed=1)
    )
    assert np.unique(dice).tolist() == [-2, -1, 0, 1, 2, 3]
    assert scipy.stats.chisquare(np.bincount(dice + 2)).pvalue > 1e-3
    normal = np.asarray(hold.apply("random_normal", shape=60_000, loc=5, scale=2, seed=1))
    assert scipy.stats.kstest((normal - 5) / 2, "norm").pvalue > 1e-3


def test_without_a_seed_each_draw_differs(hold):
    draw = hold.apply("random_normal", shape=4)
    assert np.asarray(draw).tolist() != np.asarray(draw).tolist()
