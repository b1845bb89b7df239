"""Requests of several ops: whatever fuses or is done in place, they act one after another."""

import numpy as np
import pytest

import tensorhold
from arrays import DTYPES, assert_same_bits
from servers import Server
from tensorhold import Op
from trials import assert_matches

UNARY = ["abs", "square", "exp", "tanh", "sin", "sqrt", "floor", "isnan", "one_minus", "sigmoid"]
BINARY = [
    "add",
    "multiply",
    "divide",
    "maximum",
    "less",
    "floor_divide",
    "squared_difference",
    "pow",
]


def random_op(trial, names, output):
    def operand():
        return trial.pick(names[-3:] if trial.chance(0.6) else names)

    kind = trial.random.random()
    if kind < 0.3:
        return Op(trial.pick(UNARY), [operand()], [output])
    if kind < 0.8:
        return Op(
            trial.pick(BINARY), [operand(), trial.pick([operand(), operand(), 3, 0.3])], [output]
        )
    if kind < 0.9:
        return Op("where", [operand(), operand(), operand()], [output])
    return Op("cast", [operand()], [output], {"dtype": trial.pick(DTYPES)})


@pytest.mark.parametrize("width", [67, 128])
@pytest.mark.parametrize("length", [3, 8, 30, 150])
def test_fusing_changes_no_result(trial, length, width):
    hold = trial.hold
    for _ in range(300 // length + 1):
        shapes = [(5, width), (5, width), (width,), (5, 1)]
        arrays = {
            f"x{i}": trial.values(trial.dtype(), shape, 0.05) for i, shape in enumerate(shapes)
        }
        names, ops = list(arrays), []
        for i in range(length):
            output = (
                trial.pick(names)
                if trial.chance(0.25)
                else f"{trial.pick(['y', 'tmp/', 'tmp/'])}{i}"
            )
            ops.append(random_op(trial, names, output))
            names += [output] * (output not in names)
        kept = [name for name in names if not name.startswith("tmp/")]

        def outcome(requests, arrays=arrays, kept=kept, **options):
            for name, array in arrays.items():
                hold.put(name, array, device=trial.devices[-1])
            for request in requests:
                hold.execute(request, **options)
            return hold.execute([], fetch=kept).fetched

        one_by_one = outcome([[op] for op in ops])
        hold.delete(*names)
        for name, fused in outcome([ops], temporaries=["tmp/"]).items():
            assert_matches(fused, one_by_one[name])
        assert [info.name for info in hold.list()] == sorted(kept)
        hold.delete(*kept)


def random_window(trial, shape):
    """Returns a function that takes a view of `shape` from a 12 by 12 array."""
    flips = trial.chance(0.3)
    key = []
    for extent in shape[::-1] if flips else shape:
        step = trial.pick([1, 1, 2])
        start = int(trial.random.integers(12 - (extent - 1) * step))
        key.append(
            (slice(start, start + extent * step, step), slice(None, None, trial.pick([1, 1, -1])))
        )
    first, second = zip(*key, strict=True)
    return lambda array: array[first][second].T if flips else array[first][second]


def test_overlapping_operands_act_as_if_the_inputs_were_copied(trial):
    hold = trial.hold
    for _ in range(60):
        model = {name: trial.random.integers(-99, 99, (12, 12)) for name in "ab"}
        for name, array in model.items():
            hold.put(name, array, device=trial.pick(trial.devices))
        ops = []
        for _ in range(trial.pick([1, 2, 6])):
            shape = trial.pick([(6, 6), (1, 5), (4, 2)])
            (x, of_x), (y, of_y), (z, of_z) = (
                (trial.pick("ab"), random_window(trial, shape)) for _ in "xyz"
            )
            kind = trial.pick(["subtract", "subtract", "sort", "whole", "turned"])
            if kind == "subtract":
                ops.append(Op(kind, [of_x(hold[x]), of_y(hold[y])], [of_z(hold[z])]))
                of_z(model[z])[...] = of_x(model[x]) - of_y(model[y])
            elif kind == "sort":
                ops.append(Op(kind, [of_x(hold[x])], [of_z(hold[z])], {"axes": [0]}))
                of_z(model[z])[...] = np.sort(of_x(model[x]), axis=0)
            elif kind == "whole":
                ops.append(Op("add", [x, y], [z]))
                model[z] = model[x] + model[y]
            else:
                ops.append(Op("add", [hold[x].T, hold[y][3]], [z]))
                model[z] = model[x].T + model[y][3]
        hold.execute(ops)
        for name, array in model.items():
            assert_same_bits(hold.get(name), array)


def test_a_result_does_not_depend_on_where_an_element_lies(trial):
    x = trial.values(np.dtype("f4"), (1500,), special=0)
    trial.hold["x"] = x
    for op in ["exp", "tanh", "sin", "erf", "gelu"]:
        whole = np.asarray(trial.hold["x"].apply(op))
        for key in [np.s_[1:], np.s_[7:10], np.s_[::-3]]:
            assert_same_bits(np.asarray(trial.hold["x"][key].apply(op)), whole[key])


@pytest.mark.parametrize("start", [0, 1, 16])
def test_a_result_does_not_depend_on_where_it_is_stored(trial, start):
    hold, key = trial.hold, np.s_[start : start + 1100]
    x = trial.values(np.dtype("f4"), (1200,), special=0)
    for op in ["exp", "tanh", "sin", "erf", "gelu"]:
        hold["x"] = hold["y"] = x
        expected = x.copy()
        expected[key] = np.asarray(hold["x"][key].apply(op))
        for name in "yx":
            hold.execute([Op(op, [hold["x"][key]], [hold[name][key]])])
            assert_same_bits(hold.get(name), expected)


@pytest.mark.parametrize("count", [1100, 2**22 + 77], ids=["in the cache", "past the cache"])
def test_results_beside_and_in_place_of_their_inputs(trial, count):
    hold = trial.hold
    x, y = trial.random.integers(-99, 99, (2, count)).astype("f4")
    hold["x"], hold["y"] = x, y
    for output in "zx":
        hold.run("multiply", ["x", "y"], [output])
        assert_same_bits(hold.get(output), x * y)
    for output in "zx":
        hold.run("average", ["x", "y"], [output])
        np.testing.assert_array_equal(hold.get(output), (x * y + y) / 2)
    for output in "zy":
        hold.run("encode_bitmap", ["y"], ["code", output], threshold=1)
        np.testing.assert_array_equal(hold.get(output), y - np.sign(y))


def test_ops_on_groups_take_views_arrays_and_scalars(hold):
    model = {"w": np.arange(6, dtype="f4").reshape(3, 2), "b": np.arange(4, dtype="f2")}
    hold["model/"], hold["scale"] = model, np.float16(3)
    hold["next/"] = {"stale": np.ones(1)}
    hold["next/"] = hold["model/"][1:] * hold["scale"] + 1
    hold["model/"][0] = 9
    for name, member in model.items():
        assert_same_bits(hold.get("next/")[name], member[1:] * np.float16(3) + 1)
        member[0] = 9
        assert_same_bits(hold.get("model/")[name], member)
        assert_same_bits(hold.get(hold["model/"].max())[name], member.max())
    assert hold.get("next/").keys() == model.keys()


@pytest.mark.parametrize(
    "late",
    [
        Op("require_finite", ["x"]),
        Op("take", ["x", np.array([3])], ["y"]),
        Op("decode_threshold", [np.array([1, 3, 1065353216, 0, 4], "i4")], ["x"]),
        Op("require_finite", ["g/"]),
    ],
    ids=lambda op: op.name,
)
def test_a_request_that_fails_on_a_value_changes_nothing(hold, late):
    x = np.array([1, 0, 2], "f4")
    hold["x"], hold["g/a"] = x, x
    before = hold.list()
    ops = [
        Op("divide", [1, "x"], ["x"]),
        Op("copy", [np.inf], [hold["g/a"][1]]),
        late,
        Op("abs", ["x"], ["x"]),
    ]
    with pytest.raises(tensorhold.InvalidArgumentError, match=f"op 2 \\('{late.name}'\\)"):
        hold.execute(ops)
    assert hold.list() == before
    assert_same_bits(hold.get("x"), x)
    assert_same_bits(hold.get("g/a"), x)


def test_a_long_request_reuses_the_memory_of_its_intermediates():
    x = np.linspace(1, 2, 2**17)
    with (
        Server("--devices", "cpu", "--host-memory-limit", "12MiB") as server,
        tensorhold.connect(server.address) as hold,
    ):
        hold["x"] = x
        y = hold["x"]
        for _ in range(40):
            y = (y / y.max())[::-1] + 1
            x = (x / x.max())[::-1] + 1
        assert_same_bits(np.asarray(y), x)
        hold.execute(
            [
                Op("sort", ["x"], ["x"]),
                Op("reshape", ["x"], ["t"], {"shape": -1}),
                Op("delete", ["t"]),
            ]
            * 40
        )
