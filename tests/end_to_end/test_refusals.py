"""Mistakes in ops are named, and change nothing."""

import operator

import numpy as np
import pytest

import tensorhold

CASES = {
    r"shapes \[2, 3\] and \[4\] do not broadcast": lambda h: h.run("add", ["m", "v"], ["m"]),
    "300 is out of range for uint8": lambda h: h.run("add", ["v", 300], ["v"]),
    "does not apply to float32": lambda h: h.run("bitwise_and", ["m", 1], ["m"]),
    "does not apply to bool": lambda h: h.run("negative", [h["m"] > 0], ["m"]),
    "has 2 sub-arrays, but 'v' holds 4": lambda h: h.run("add", ["m", "v"], ["m"], axes=[1]),
    "axis 2 is out of range for rank 2": lambda h: h.run("add", ["m", 1], ["m"], axes=[2]),
    "axis 1 is listed twice": lambda h: h.run("sum", ["m"], ["m"], axes=[1, -1]),
    "the view of 'm': index 2 is out of range": lambda h: h.run("copy", [1], [h["m"][2]]),
    "3 indices are too many": lambda h: h.get(h["m"][0, 0, 0]),
    "more than one ellipsis": lambda h: h.get(h["m"][..., ...]),
    "step of a slice must not be 0": lambda h: h.get(h["m"][::0]),
    "rank 33": lambda h: h.get(h["m"][(None,) * 31]),
    r"cannot reshape \[2, 3\] to \[4, -1\]": lambda h: h.get(h["m"].reshape(4, -1)),
    "more than one -1": lambda h: h.run("reshape", ["m"], ["m"], shape=[-1, -1]),
    "each axis of": lambda h: h.get(h["m"].transpose(0, 0)),
    r"\[4\] does not broadcast to \[3\]": lambda h: h.run("copy", ["v"], [h["m"][0]]),
    "the result is float32, and the view": lambda h: h.run(
        "add", [h["v"][:3], h["m"][0]], [h["v"][:3]]
    ),
    "the result is float64, and the view": lambda h: h.run("mean", ["v"], [h["v"][0]]),
    "whole arrays, but input 0 is a view": lambda h: h.run("delete", [h["m"][0]]),
    "no dtype 'float'": lambda h: h.run("cast", ["m"], ["m"], dtype="float"),
    "needs the attribute 'dtype'": lambda h: h.run("cast", ["m"], ["m"]),
    "no condition 'near'": lambda h: h.run("compare_and_set", ["m", 0, 1], ["m"], condition="near"),
    "epsilon is nan": lambda h: h.run("compare_and_set", ["m", 0, 1], ["m"], epsilon=np.nan),
    "extent of 4 into 3 equal": lambda h: h.run("split", ["v"], ["a", "b", "v"]),
    "add up to the extent, 4": lambda h: h.run("split", ["v"], ["a", "v"], sizes=[5, -1]),
    "'a' as an output twice": lambda h: h.run("split", ["v"], ["a", "a"]),
    "both replaces 'v' and writes": lambda h: h.run("split", ["v"], [h["v"][:2], "v"]),
    "both replaces 'm' and writes": lambda h: h.run("average", [h["m"][0]], ["m"], propagate=True),
    "outside the range of int64": lambda h: h.run("full", [], ["m"], shape=1, fill_value=2**63 + 1),
    "has no @=": lambda h: operator.imatmul(h["m"], np.ones(3, "f4")),
    "makes 2 sub-arrays": lambda h: h.run("tear", ["m"], ["a"]),
    "cannot join 'm'": lambda h: h.run("stack", ["m", h["m"].T], ["m"]),
    "indices must be integers": lambda h: h.run("take", ["v", "m"], ["v"]),
    "for a mask, use the op 'where'": lambda h: h.get(h["v"][h["v"] > 1]),
    "'m' has 2 and 'v' has 4": lambda h: h.run("shuffle", ["m", "v"], ["m", "v"]),
    "an output for each": lambda h: h.run("shuffle", ["m", "m"], ["m"]),
    "one for each of its 1 inputs": lambda h: h.run("shuffle", ["m"], ["m"], axes=[[0], [1]]),
    r"the values have \[4\]": lambda h: h.run("sort_by_key", ["m", "v"], ["m", "v"]),
    "k is 4": lambda h: h.run("top_k", ["m"], ["m", "v"], k=4),
    "fraction must be": lambda h: h.run("trimmed_mean", ["m", "m"], ["m"], fraction=0.5),
    r"cannot multiply shape \[2, 3\]": lambda h: h.run("matmul", ["m", "m"], ["m"]),
    "rank 0; use multiply": lambda h: h.run("matmul", ["m", 2], ["m"]),
    "negative extent": lambda h: h.run("full", [], ["m"], shape=[-1], fill_value=0),
    "too large": lambda h: h.run("full", [], ["m"], shape=[2**40, 2**40], fill_value=0),
    "but got 0.5": lambda h: h.run("full", [], ["m"], shape=1, fill_value=0.5, dtype="int8"),
    "step must not be 0": lambda h: h.run("arange", [], ["m"], stop=3, step=0),
    "299 is out of range for int8": lambda h: h.run("arange", [], ["m"], stop=300, dtype="int8"),
    "range is not finite": lambda h: h.run("arange", [], ["m"], stop=np.nan),
    "needs a finite range": lambda h: h.run("random_uniform", [], ["m"], shape=1, low=1),
    "makes floats": lambda h: h.run("random_normal", [], ["m"], shape=1, dtype="int8"),
    "threshold is -1": lambda h: h.run("encode_bitmap", ["m"], ["v", "m"], threshold=-1),
    "finite in float16": lambda h: h.run(
        "encode_bitmap", [h["m"].astype("f2")], ["v"], threshold=1e6
    ),
    "floats, not uint8": lambda h: h.run("encode_threshold", ["v"], ["m"], threshold=1),
    "outputs must end in '/'": lambda h: h.run("add", ["g/", 1], ["m"]),
    "must not lie in the output": lambda h: h.run("divide", ["g/", "g/a"], ["g/"]),
    "output must be a name": lambda h: h.run("copy", ["m"], [h["m"] + 1]),
    "must fit in 64 bits": lambda h: h.run("add", ["m", 2**64], ["m"]),
}


@pytest.mark.parametrize("cause", CASES)
def test_a_mistake_is_named_and_changes_nothing(hold, cause):
    hold["m"], hold["v"], hold["g/a"] = np.ones((2, 3), "f4"), np.ones(4, "u1"), np.ones(2)
    before = hold.list()
    with pytest.raises(tensorhold.InvalidArgumentError, match=cause):
        CASES[cause](hold)
    assert hold.list() == before


def test_a_view_is_written_only_in_an_array_that_exists(hold):
    for op in ["copy", "sort", "average"]:
        with pytest.raises(tensorhold.NotFoundError, match="'missing'"):
            hold.run(op, [np.ones(2)], [hold["missing"][:2]])


def test_a_result_that_fits_nowhere_is_refused(hold):
    with pytest.raises(tensorhold.ResourceExhaustedError, match=r"storing 'x': .* bytes"):
        hold.run("full", [], ["x"], shape=[2**50], fill_value=0)
    hold["empty"] = np.empty((2**40, 0))
    with pytest.raises(tensorhold.ResourceExhaustedError, match="limit of 1000000"):
        hold.run("tear", ["empty"], ["parts/"])
