"""The two formats of compressed gradients."""

import numpy as np
import pytest

import tensorhold
from arrays import FLOATS, assert_same_bits
from tensorhold import Op
from trials import assert_matches

ONE = 1065353216  # The bits of 1.0f.


def header(entries, elements, threshold, kind):
    return [entries, elements, int(np.float32(threshold).view("i4")), kind]


def bitmap(x, threshold):
    """Returns the code, and what it stands for."""
    v, t = x.ravel(), np.float32(threshold).astype(x.dtype)
    half = (t / 2).astype(x.dtype)
    sent, negative = (v >= t) | (v <= -t), v <= -half
    words = np.zeros(v.size // 16 + 1, "u4")
    places = np.arange(v.size)
    np.bitwise_or.at(words, places // 16, ((sent + (negative << 16)) << places % 16).astype("u4"))
    amounts = np.where(sent, t, half * negative) * np.where(negative, -1, 1).astype(x.dtype)
    code = np.array([*header(v.size, v.size, threshold, 1), *words.view("i4")], "i4")
    return code, amounts.astype(x.dtype).reshape(x.shape)


def entries(x, threshold, most=None):
    v, t = x.ravel(), np.float32(threshold).astype(x.dtype)
    places = np.flatnonzero(abs(v) >= t)[:most]
    signs = np.sign(v[places].astype("f8")).astype(int)
    amounts = np.zeros_like(v)
    amounts[places] = signs.astype(x.dtype) * t
    code = np.array([*header(len(places), v.size, threshold, 0), *((places + 1) * signs)], "i4")
    return code, amounts.reshape(x.shape)


def shifted(x, amounts):
    return np.where(amounts != 0, x + amounts, x)


def test_the_documented_examples(trial):
    x, residual = np.zeros((2, 17), "f4")
    x[[0, 1, 15, 16]], residual[:2] = [0.75, 3, -1, -0.5], [0.75, 2]
    trial.check(
        "encode_bitmap",
        [x],
        [np.array([17, 17, ONE, 1, -2147450878, 65536], "i4"), residual],
        threshold=1,
    )
    x, residual = np.array([[0.25, -2, 0, 1], [0.25, -1, 0, 0]], "f4")
    trial.check(
        "encode_threshold", [x], [np.array([2, 4, ONE, 0, -2, 4], "i4"), residual], threshold=1
    )
    trial.check("encode_threshold", [x], np.array([1, 4, ONE + 2**23, 0, -2], "i4"), threshold=2)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("kind", ["bitmap", "threshold"])
def test_codes_match_their_definition_and_decode(trial, dtype, kind):
    hold = trial.hold
    for shape in [(), (0,), (15,), (16,), (4, 8), (513,), (32_768,), (3, 70_001)] + [
        trial.shape() for _ in range(8)
    ]:
        x, threshold = trial.values(dtype, shape), trial.pick([0.1, 1, 2, 7.3])
        options = (
            {"max_entries": trial.pick([None, None, 0, 3, 40_000])} if kind == "threshold" else {}
        )
        code, amounts = (entries if options else bitmap)(x, threshold, *options.values())
        trial.check(
            f"encode_{kind}",
            [x],
            [code, shifted(x, -amounts)],
            assert_matches,
            threshold=threshold,
            **options,
        )

        if options:
            trial.random.shuffle(code[4:])
        base = trial.values(dtype, (2, *shape))
        hold["whole"], hold["part"] = base[0], base
        hold.execute(
            [
                Op(f"decode_{kind}", [trial.operand(code)], [to])
                for to in ["whole", hold["part"][1], "new"]
            ]
        )
        assert_matches(hold.get("whole"), shifted(base[0], amounts))
        assert_matches(hold.get("part"), np.stack([base[0], shifted(base[1], amounts)]))
        steps = np.where(
            amounts != 0, amounts.astype("f8") / float(np.float32(threshold).astype(dtype)), 0
        )
        assert_same_bits(hold.get("new"), steps.ravel().astype("f4") * np.float32(threshold))
        hold.delete("new")


MALFORMED = [
    ("bitmap", [17, 17, ONE, 0, 0, 0], "format word is 0"),
    ("bitmap", [16, 17, ONE, 1, 0, 0], "16 entries for 17"),
    ("bitmap", [-1, -1, ONE, 1, 0], "-1 entries"),
    ("bitmap", [17, 17, ONE, 1, 0], "has 5 words"),
    ("bitmap", [17, 17, ONE, 1, 0, 0, 0], "has 7 words"),
    ("bitmap", [17, 17, 0, 1, 1, 0], "threshold is 0"),
    ("bitmap", [17, 17, 0x7FC00000, 1, 1, 0], "threshold is nan"),
    ("bitmap", [17, 17, ONE - 2**31, 1, 1, 0], "threshold is -1"),
    ("bitmap", [17, 17, ONE, 1, 1, 2], "bits set past"),
    ("bitmap", [17, 17, ONE, 1, 1, 2 << 16], "bits set past"),
    ("bitmap", [18, 18, ONE, 1, 1, 0], "for 18 elements"),
    ("bitmap", [17, 17, ONE], "at least 4 words"),
    ("threshold", [1, 17, ONE, 1, 1], "format word is 1"),
    ("threshold", [2, 17, ONE, 0, 1], "has 5 words"),
    ("threshold", [-1, 17, ONE, 0], "-1 entries"),
    ("threshold", [0, -1, ONE, 0], "for -1 elements"),
    ("threshold", [1, 17, 0x7F800000, 0, 1], "threshold is inf"),
    ("threshold", [2, 17, ONE, 0, 1, 0], "that is 0"),
    ("threshold", [2, 17, ONE, 0, 1, 18], "beyond its 17"),
    ("threshold", [2, 17, ONE, 0, 1, -(2**31)], "beyond its 17"),
    ("threshold", [3, 17, ONE, 0, 5, 1, -5], "two entries"),
    ("threshold", [1, 16, ONE, 0, 1], "for 16 elements"),
]


@pytest.mark.parametrize(("kind", "words", "cause"), MALFORMED)
def test_a_malformed_code_is_refused_with_the_target_untouched(hold, kind, words, cause):
    target = np.arange(17, dtype="f4")
    version = hold.put("target", target)
    hold["code"] = np.array(words, "i4")
    with pytest.raises(tensorhold.InvalidArgumentError, match=cause):
        hold.run(f"decode_{kind}", ["code"], ["target"])
    assert hold.stat("target").version == version
    assert_same_bits(hold.get("target"), target)


def test_one_malformed_member_leaves_a_whole_group_untouched(hold):
    hold["model/"] = {"a": np.zeros(3, "f4"), "b": np.zeros(3, "f4")}
    hold["code/"] = {
        name: np.array([1, 3, ONE, 0, entry], "i4") for name, entry in [("a", 1), ("b", 4)]
    }
    with pytest.raises(tensorhold.InvalidArgumentError, match="beyond its 3"):
        hold.run("decode_threshold", ["code/"], ["model/"])
    assert not hold.get("model/a").any()
