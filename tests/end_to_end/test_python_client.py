import socket
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

import tensorhold
from arrays import DTYPES, assert_same_bits, random_bits
from servers import memory_used
from tensorhold import Op


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_arrays_come_back_bit_for_bit(hold, dtype):
    random = np.random.default_rng(0)
    for shape in [(), (0,), (3, 0, 2), (5, 7), (1,) * 32, (3, 400_001)]:
        array = random_bits(random, dtype, shape)
        version = hold.put("x", array)
        assert_same_bits(hold.get("x"), array)
        info = hold.stat("x")
        assert (info.dtype, info.shape, info.version) == (dtype, shape, version)


def test_any_memory_layout_goes_up_by_value(hold):
    array = np.arange(24.0).reshape(4, 6)
    for given in [array.T, array[::-2, 1::2], array.astype(">f8"), array.tolist()]:
        hold.put("x", given)
        assert_same_bits(hold.get("x"), np.asarray(given, "<f8"))


def test_a_weighted_average_is_numpys(hold):
    arrays = np.random.default_rng(0).standard_normal((5, 300_000), np.float32)
    devices = [device.name for device in hold.info().devices]
    for i, array in enumerate(arrays):
        hold.put(f"x{i}", array, device=devices[i % len(devices)])
    weights = np.array([3, 1, 0.1, 40, 7])
    hold.run("average", [f"x{i}" for i in range(5)], ["mean"], weights=weights, propagate=True)
    expected = np.average(arrays.astype("f8"), axis=0, weights=weights).astype("f4")
    for name in ["mean", "x0", "x4"]:
        assert_same_bits(hold.get(name), expected)


def test_a_group_is_replaced_whole_and_listed_over_many_messages(hold):
    hold.put("g/", {"stale": np.ones(1)})
    hold.put("g/", {f"{i:04}": np.full(i % 3, i) for i in range(2500)})
    assert [info.name for info in hold.list("g/")] == [f"g/{i:04}" for i in range(2500)]
    assert hold.get("g/")["2498"].tolist() == [2498, 2498]
    assert "g/" in hold
    assert "g/stale" not in hold


def test_a_client_is_not_iterable(hold):
    with pytest.raises(TypeError, match="not iterable"):
        list(hold)


def test_execute_is_all_or_nothing(hold):
    version = hold.put("a", np.ones(2))
    double = Op("accumulate", ["a"], ["a"])
    with pytest.raises(tensorhold.NotFoundError, match=r"op 1 .* no array 'b'"):
        hold.execute([double, Op("delete", ["b"])])
    response = hold.execute([double], preconditions={"a": version}, fetch=["a"])
    assert response.fetched["a"].tolist() == [2, 2]
    with pytest.raises(tensorhold.AbortedError):
        hold.execute([double], preconditions={"a": version})


def test_threads_lose_no_update(hold):
    hold.put("one", np.ones(1000, np.int64))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: hold.run("accumulate", ["one"], ["total"]), range(400)))
    assert (hold.get("total") == 400).all()


def test_delete_is_all_or_nothing_and_frees_the_memory(hold):
    hold.put("a", np.ones(1000))
    with pytest.raises(tensorhold.Error, match="no array 'b'") as caught:
        hold.delete("a", "b")
    assert caught.value.code == grpc.StatusCode.NOT_FOUND
    assert hold.delete("a", "b", missing_ok=True) == 1
    assert memory_used(hold) == 0


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("", 1, "empty"),
        ("a\0", 1, "control character"),
        ("\ud800", 1, "not valid Unicode"),
        ("a" * 5000, 1, "limit of 1024"),
        ("a", np.ones(2, complex), "dtype complex128"),
        ("a", [[1], [2, 3]], "not an array"),
        ("a", np.ma.array([1], mask=[True]), "masked"),
        ("a", {"w": 1}, "must end in '/'"),
        ("a/", np.ones(1), "must be a mapping"),
        ("a/", {}, "no arrays"),
    ],
    ids=range(10),
)
def test_a_bad_put_names_its_cause(hold, name, value, cause):
    with pytest.raises(tensorhold.InvalidArgumentError, match=cause):
        hold.put(name, value)
    assert hold.list() == []


def test_a_fetch_that_no_reply_could_carry_changes_nothing(hold):
    hold.put("a", np.ones(1 << 20))
    with pytest.raises(tensorhold.ResourceExhaustedError, match="get them instead"):
        hold.execute([Op("average", ["a"], ["b"])], fetch=["b"])
    assert "b" not in hold


def test_ops_are_listed_with_their_attributes(hold):
    average = next(op for op in hold.ops() if op.name == "average")
    assert (average.inputs, average.outputs) == ((1, None), (0, 1))
    assert {a.name: a.type for a in average.attributes} == {"weights": "reals", "propagate": "flag"}


def test_a_missing_server_is_named():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with (
            tensorhold.connect(address) as hold,
            pytest.raises(tensorhold.UnavailableError, match=address),
        ):
            hold.get("x")
