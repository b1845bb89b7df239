"""Handles behave like NumPy arrays."""

import copy
import operator
import subprocess
import sys

import numpy as np
import pytest

import tensorhold
from arrays import assert_same_bits
from servers import ROOT
from tensorhold._channel import Channel
from tensorhold._express import Line

X = np.arange(1, 13).reshape(3, 4)

EXPRESSIONS = [
    lambda x: abs(x[::2] * 2 - 9),
    lambda x: (-x, +x, ~x, 1 - x, 2**x, 7 // x, 7 % x, 1 / x, 1 << x, 99 >> x, 5 & x, 5 | x, 5 ^ x),
    lambda x: (x < 5, x <= 5, x > 5, x >= 5, x == 5, x != 5, 5 < x),  # noqa: SIM300
    lambda x: (x @ x.T, X.T @ x, X + x, x + X[0], x * [1, 2, 3, 4], np.float32(2) * x),
    lambda x: (x[1], x[-1, 2], x[:, None, ::-2], x[..., 1], x[[2, 0]], x[x[0, :2]], x[np.int8(1)]),
    lambda x: (x.T.reshape(2, -1), x.reshape((6, 2)).transpose(1, 0), x.T.ravel(), (x * 2)[1:].T),
    lambda x: (
        x.sum(),
        x.mean(0),
        x.max(axis=(0, 1), keepdims=True),
        x.argmin(1),
        x.var(1, ddof=1),
    ),
    lambda x: (np.sum(x, axis=1), np.mean(x), np.std(x, 0), np.any(x), np.argmax(x), np.prod(x, 0)),
    lambda x: (np.sqrt(x), np.maximum(x, 4), np.clip(x, 3, 7), x.clip(None, 5), np.transpose(x)),
    lambda x: (x.astype("f2"), x.astype(float), x.take([1, 1], axis=1), np.reshape(x, (4, 3))),
    lambda x: (x - x.mean(0)) / x.std(0),
]


@pytest.fixture
def calls(hold, monkeypatch):
    """The names of the methods that clients have called, on either kind of connection."""
    hold.execute([])  # Its first op takes further calls, to connect.
    made = []
    execute = Line.execute
    monkeypatch.setattr(Line, "execute", lambda *given: made.append("Execute") or execute(*given))
    for name in ["unary", "start"]:
        original = getattr(Channel, name)

        def counted(self, method, *arguments, original=original):
            made.append(method)
            return original(self, method, *arguments)

        monkeypatch.setattr(Channel, name, counted)
    return made


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_an_expression_matches_numpy_and_is_one_request(hold, calls, expression):
    hold["x"] = X
    calls.clear()
    handles, arrays = expression(hold["x"]), expression(X)
    pairs = zip(handles, arrays, strict=True) if isinstance(arrays, tuple) else [(handles, arrays)]
    for handle, array in pairs:
        assert calls == []
        hold["y"] = handle
        read = np.asarray(handle)
        assert calls == ["Execute", "Get"]
        assert_same_bits(read, array)
        assert_same_bits(hold.get("y"), array)
        assert (handle.shape, handle.dtype, handle.ndim, handle.size) == (
            array.shape,
            array.dtype,
            array.ndim,
            array.size,
        )
        assert [info.name for info in hold.list()] == ["x", "y"]
        calls.clear()


def test_slices_are_assigned_and_updated_in_place(hold, calls):
    x = X.astype("f4")
    hold["x"] = x
    calls.clear()
    for array in x, hold["x"]:
        array[0] = 2.5
        array[1:, ::2] = [7, 8]
        array[:, 1] = array[:, 0] * array[::-1, 3]
        array.T[2] += np.arange(3)
        alias = array
        alias /= 2
    hold["x"] -= 1
    assert calls == ["Execute"] * 6
    assert_same_bits(hold.get("x"), x - 1)


def test_assignment_casts_and_an_update_keeps_the_kind(hold):
    hold["x"] = np.zeros(3, "u1")
    hold["x"][:2] = np.array([1.9, 7.2])
    assert hold.get("x").tolist() == [1, 7, 0]
    with pytest.raises(tensorhold.InvalidArgumentError, match="cast it first"):
        hold["x"] /= 2


def test_operands_and_results_may_be_larger_than_a_message(hold):
    big = np.arange(1_000_000.0)
    hold["x"] = np.ones(1_000_000)
    assert_same_bits(np.asarray(hold["x"] + big), big + 1)
    hold["x"][::-1] = big
    with pytest.raises(tensorhold.InvalidArgumentError):
        hold["x"][1:] = big
    assert_same_bits(hold.get("x"), big[::-1])
    assert [info.name for info in hold.list()] == ["x"]


def test_a_write_succeeds_even_if_its_large_operands_cannot_be_deleted(hold, monkeypatch):
    original = Channel.call

    def refuse_deletes(channel, method, *arguments):
        if method == "Delete":
            raise tensorhold.ResourceExhaustedError("there are too many calls")
        return original(channel, method, *arguments)

    big = np.arange(1_000_000.0)
    with monkeypatch.context() as patch:
        patch.setattr(Channel, "call", refuse_deletes)
        hold.run("accumulate", [big], ["sum"])
    assert_same_bits(hold.get("sum"), big)
    assert [info.ttl > 0 for info in hold.list() if info.name != "sum"] == [True]


def test_long_and_much_shared_expressions(hold):
    hold["x"] = np.ones(3)
    total = doubled = hold["x"]
    for _ in range(3000):
        total = total + 1
    for _ in range(100):
        doubled = doubled + doubled
    assert (float(total[0]), float(doubled[0])) == (3001, 2.0**100)
    assert len(repr(doubled)) < 400


def test_an_expression_keeps_the_values_of_its_numpy_operands(hold):
    hold["x"], offsets = np.zeros(2), np.ones(2)
    expression = hold["x"] + offsets
    offsets += 1
    assert np.asarray(expression).tolist() == [1, 1]


def test_python_protocols(hold):
    hold["x"] = X
    x = hold["x"]
    assert (len(x), int(x[1, 1]), float(x.mean()), bool((x > 0).all())) == (3, 6, 6.5, True)
    assert [np.asarray(row).tolist() for row in x] == X.tolist()
    assert_same_bits(np.hypot(x, 1), np.hypot(X, 1))  # No op has it, so NumPy does the work.
    assert (6 in x, 0 in x, f"{x.mean():.2f}") == (True, False, "6.50")
    assert np.add(X, 1, where=x > 11, out=np.zeros((3, 4))).sum() == 13
    for copied in [copy.copy(x), x.copy(), x.clip()]:
        assert_same_bits(np.asarray(operator.iadd(copied, 1)), X + 1)
    assert_same_bits(hold.get("x"), X)
    with pytest.raises(ValueError, match="ambiguous"):
        bool(x > 0)
    for mistake in [
        lambda: x + "x",
        lambda: x[1.5],
        lambda: np.add(x, 1, out=x),
        lambda: operator.setitem(x, x > 0, 1),
    ]:
        with pytest.raises(tensorhold.InvalidArgumentError):
            mistake()
    del hold["x"]
    assert "x" not in hold


def test_handles_of_two_clients_do_not_mix(server, hold):
    with tensorhold.connect(server.address) as other:
        for mistake in [
            lambda: hold["x"] + other["x"],
            lambda: hold.get(other["x"]),
            lambda: hold.run("abs", [other["x"]], ["y"]),
        ]:
            with pytest.raises(tensorhold.InvalidArgumentError, match="another client"):
                mistake()


def test_repr(hold):
    hold.put("x", X, device="cpu")
    assert repr(hold["x"][1, ::2]) == "<Handle 'x'[1, ::2]: int64[2] on cpu\n[5 7]>"
    assert repr(abs(hold["x"].T - 1).sum(0)) == "<Handle sum(abs(subtract('x'.T, 1)), axes=0)>"
    assert repr(hold["y"]) == "<Handle 'y': there is no array 'y'>"


def test_the_page_of_ops_is_current(server):
    script = [sys.executable, ROOT / "scripts/lib/ops_page.py", server.address]
    page = subprocess.check_output(script, text=True)
    assert page == (ROOT / "docs/ops.md").read_text(), "run scripts/generate"
