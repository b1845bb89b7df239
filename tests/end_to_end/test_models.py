"""Groups as whole models: their errors, norms, and running sums."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tensorhold
from arrays import BFLOAT16, DTYPES, assert_same_bits, assert_same_group
from conftest import LAYOUTS
from servers import Server, memory_used


def mixed_model(seed):
    random = np.random.default_rng(seed)
    shapes = [(), (0, 2), (3, 5), (70_001,)]
    return {
        f"{dtype}/{i}": np.asarray(
            random.uniform(0, 100, shape) * random.integers(0, 2, shape)
        ).astype(dtype)
        for dtype in DTYPES
        for i, shape in enumerate(shapes)
    }


def norm_of(model):
    return np.sqrt(sum(np.square(array.astype("f8")).sum() for array in model.values()))


@pytest.mark.parametrize("op", ["average", "median", "accumulate", "subtract"])
@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"w": np.ones(3)}, "'b/' has no member 'bias', which 'a/' has"),
        ({"w": np.ones(3), "bias": 1.0, "more": 1.0}, "'a/' has no member 'more', which 'b/' has"),
        ({"w": np.ones(4), "bias": 1.0}, "member 'w': "),
    ],
)
def test_a_member_that_differs_is_named_and_changes_nothing(hold, op, members, cause):
    model = {"w": np.ones(3), "bias": np.array(2.0)}
    hold.put("a/", model)
    hold.put("b/", members)
    version = hold.put("out/", model)
    with pytest.raises(tensorhold.InvalidArgumentError, match=cause):
        hold.run(op, ["a/", "b/"], ["out/"])
    assert hold.stat("out/").version == version
    assert_same_group(hold.get("out/"), model)


def test_a_group_is_renamed_and_described_whole(hold):
    hold.put("model/", {"old": 1})
    hold.put("next/", mixed_model(0))
    version = hold.rename("next/", "model/")
    assert "next/" not in hold
    assert_same_group(hold.get("model/"), mixed_model(0))
    size = sum(array.nbytes for array in mixed_model(0).values())
    assert hold.stat("model/") == tensorhold.GroupInfo("model/", 4 * len(DTYPES), size, version)


def test_a_long_list_shows_one_moment(hold):
    members = dict.fromkeys(map(str, range(3000)), np.zeros(0))
    hold.put("g/", members)
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(
            lambda: [hold.rename(a, b) for a, b in [("g/", "h/"), ("h/", "g/")] * 40]
        )
        while not writing.done():
            listed = hold.list()
            assert (len(listed), len({info.version for info in listed})) == (3000, 1)
        writing.result()


def test_the_norm_of_a_group_covers_every_member_on_every_device(hold):
    model = mixed_model(0)
    devices = [device.name for device in hold.info().devices]
    for i, (name, array) in enumerate(model.items()):
        hold.put(f"g/{name}", array, device=devices[i % len(devices)])
    hold.run("norm", ["g/"], ["norm"])
    assert hold.get("norm").dtype == np.float64
    assert hold.get("norm") == pytest.approx(norm_of(model), rel=1e-12)
    assert float(hold["g/"].norm()) == hold.get("norm")
    hold.run("norm", ["g/"], ["norms/"])
    assert hold.get("norms/float64/2") == pytest.approx(np.linalg.norm(model["float64/2"]))


def test_clipping_scales_a_model_in_its_own_dtypes(hold):
    model = {
        "w": np.float32([3, 0]),
        "b": np.array(4, BFLOAT16),
        "n": np.array([-12]),
        "on": np.array(False),
    }
    hold.put("g/", model)
    hold.run("clip_by_norm", ["g/"], ["g/"], max_norm=13)
    assert_same_group(hold.get("g/"), model)
    hold.run("clip_by_norm", ["g/"], ["g/"], max_norm=13 / 8)
    assert_same_group(
        hold.get("g/"),
        {
            "w": np.float32([0.375, 0]),
            "b": np.array(0.5, BFLOAT16),
            "n": np.array([-1]),
            "on": np.array(False),
        },
    )


def test_clipping_at_the_edges(hold):
    def clipped(array, max_norm):
        return hold.get(hold.apply("clip_by_norm", array, max_norm=max_norm))

    assert_same_bits(clipped(np.zeros(2), 0), np.zeros(2))
    assert_same_bits(clipped(np.array([2**62 + 1]), np.inf), np.array([2**62 + 1]))
    assert_same_bits(clipped(np.array([True, True]), 1), np.array([False, False]))
    assert np.isnan(clipped(np.array([1, np.nan]), 1)).all()
    with pytest.raises(tensorhold.InvalidArgumentError, match="max_norm is -1"):
        clipped(np.zeros(2), -1)


def test_a_running_mean_is_the_mean_in_float64_rounded_once(hold):
    models, weights = [mixed_model(seed) for seed in range(3)], [3, 0.5, 1.25]
    for model, weight in zip(models, weights, strict=True):
        version = hold.contribute("sum/", model, weight=weight)
    assert {info.version for info in hold.list()} == {version}
    assert (hold.get("sum/total"), len(hold.get("sum/weights/"))) == (4.75, 3)

    hold.run("running_mean", ["sum/"], ["mean/"])
    for name, actual in hold.get("mean/").items():
        mean = sum(w * m[name].astype("f8") for m, w in zip(models, weights, strict=True)) / 4.75
        dtype = models[0][name].dtype
        if dtype == BFLOAT16:  # ml_dtypes rounds a float64 twice.
            np.testing.assert_allclose(actual.astype("f8"), mean, rtol=2**-8)
        else:
            assert_same_bits(
                actual, np.asarray(mean if dtype.kind == "f" else np.round(mean)).astype(dtype)
            )


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({"z": np.float32([1, np.nan])}, {}, "/z' is not finite in 1 of"),
        ({"z": np.float32([np.inf, -np.inf])}, {}, "/z' is not finite in 2 of"),
        ({"z": np.float32([1])}, {}, "member 'z'.* has shape"),
        ({"z": np.ones(2)}, {}, "/z' is float64, but was float32"),
        ({"y": 1}, {}, "no member 'y'"),
        ({}, {"weight": 0}, "must be positive"),
        ({}, {"weight": np.nan}, "must be positive"),
        ({}, {"contributor": "first"}, "'first' has contributed already"),
    ],
)
def test_a_refused_contribution_leaves_the_sum_as_it_was(hold, changes, options, cause):
    model = {"a": np.ones(300_000), "z": np.float32([1, 2])}
    hold.contribute("sum/", model, contributor="first")
    before, listed, used = hold.get("sum/"), hold.list(), memory_used(hold)
    with pytest.raises(tensorhold.Error, match=cause):
        hold.contribute("sum/", model | changes, **options)
    assert_same_group(hold.get("sum/"), before)
    assert (hold.list(), memory_used(hold)) == (listed, used)


def test_a_model_is_not_taken_for_a_running_sum(hold):
    hold.put("model/", {"w": 1.0})
    with pytest.raises(tensorhold.InvalidArgumentError, match="'model/' is not a running sum"):
        hold.contribute("model/", {"w": 1.0})
    with pytest.raises(tensorhold.InvalidArgumentError, match="'model/' is not a running sum"):
        hold.run("running_mean", ["model/"], ["mean/"])
    with pytest.raises(tensorhold.NotFoundError, match="no group 'sum/'"):
        hold.run("running_mean", ["sum/"], ["mean/"])


@pytest.mark.parametrize("server", ["host", "gpu"], indirect=True)
def test_50_workers_of_100_mib_finish_within_1_gib(server, request):
    layout = LAYOUTS[request.node.callspec.params["server"]]
    part = np.random.default_rng(0).integers(0, 1000, 1 << 20).astype("f4")
    together = threading.Barrier(50)

    def work(worker):
        with tensorhold.connect(limited.address, timeout=600) as own:
            together.wait()
            own.contribute("sum/", dict.fromkeys(map(str, range(25)), part + worker))

    limits = ["--host-memory-limit", "1GiB", "--device-memory-limit", "1GiB"]
    with Server(*layout, *limits) as limited, tensorhold.connect(limited.address) as hold:
        with ThreadPoolExecutor(50) as pool:
            list(pool.map(work, range(50)))
        hold.run("running_mean", ["sum/"], ["mean/"])
        assert_same_bits(hold.get("mean/24"), part + np.float32(24.5))
        assert hold.stat("sum/sum/24").device == hold.info().devices[-1].name
        status = Path(f"/proc/{limited.process.pid}/status").read_text()
        if "VmHWM" in status:
            assert int(status.split("VmHWM:")[1].split()[0]) < 1 << 20


@pytest.mark.parametrize(
    ("value", "weight", "cause"),
    [(1e308, 120, "could overflow"), (1.0, 1e308, "weight is"), (1.0, 5e-324, "weight is")],
)
def test_a_contribution_that_could_overflow_the_sum_is_refused(hold, value, weight, cause):
    hold.contribute("sum/", {"w": np.ones(2)})
    with pytest.raises(tensorhold.InvalidArgumentError, match=cause):
        hold.contribute("sum/", {"w": np.array([value, -value])}, weight=weight)
    assert hold.get(hold.apply("running_mean", "sum/"))["w"].tolist() == [1, 1]


def test_an_unnamed_contributor_gets_a_free_name(hold):
    hold.contribute("sum/", {"w": 1.0}, contributor="#1")
    hold.contribute("sum/", {"w": 1.0})
    assert list(hold.get("sum/weights/")) == ["#1", "#2"]


def test_narrow_models_that_arrive_together_leave_room_for_their_sum():
    model = {"w": np.ones(8 << 20, np.int8)}
    with (
        Server("--devices", "cpu", "--host-memory-limit", "76MiB") as server,
        tensorhold.connect(server.address, timeout=120) as hold,
        ThreadPoolExecutor(8) as pool,
    ):
        list(pool.map(lambda _: hold.contribute("sum/", model), range(8)))
        assert hold.get("sum/total") == 8
