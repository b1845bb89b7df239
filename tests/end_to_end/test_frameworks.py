"""Arrays of other libraries."""

import subprocess
import sys

import numpy as np
import pytest

import tensorhold
from arrays import BFLOAT16, DTYPES, assert_same_bits, random_bits


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["cpu", "cuda"], ids=["on_host", "on_gpu"])
def place(request, torch):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return request.param


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_tensors_of_every_dtype_keep_their_bits(hold, torch, place):
    for dtype in DTYPES:
        array = random_bits(np.random.default_rng(0), dtype, (3, 4))
        hold.put("x", array)
        tensor = hold.get("x", framework="torch")
        assert tensor.dtype == getattr(torch, dtype.name)
        for given in [tensor.to(place).T, OnlyDlpack(tensor.to(place).T)]:
            hold.put("y", given)
            assert_same_bits(hold.get("y"), array.T)
        hold.put("y", tensor.to(place)[1, 2])
        assert_same_bits(hold.get("y"), array[1, 2])


def test_state_dicts_are_averaged_and_load_again(hold, torch, place):
    def network():
        layers = torch.nn.Linear(3, 4).to(torch.bfloat16), torch.nn.BatchNorm1d(4)
        return torch.nn.Sequential(*layers).to(place)

    a, b, mean = network(), network(), network()
    hold.contribute("sum/", a.state_dict())
    hold.contribute("sum/", b.state_dict(keep_vars=True))
    mean.load_state_dict(hold.get(hold.apply("running_mean", "sum/"), framework="torch"))
    assert torch.equal(
        mean[0].weight, ((a[0].weight.double() + b[0].weight.double()) / 2).bfloat16()
    )
    assert hold.get(hold.apply("add", a[0].bias, 0)).dtype == BFLOAT16


def test_tensors_that_hold_no_plain_numbers_are_named(hold, torch):
    ones = torch.ones(2)
    for tensor in [ones.to_sparse(), ones.to("meta"), ones.cfloat(), ones.to(torch.float8_e5m2)]:
        with pytest.raises(tensorhold.InvalidArgumentError, match="'g/odd'"):
            hold.put("g/", {"fine": ones, "odd": tensor})
    assert "g/" not in hold


def test_dlpack_alone_is_enough(hold):
    array = np.arange(12).reshape(3, 4)[::-1, ::2]
    hold.put("x", OnlyDlpack(array))
    assert_same_bits(hold.get("x"), array)


@pytest.mark.parametrize("server", ["gpu"], indirect=True)
def test_cupy_arrays_go_up(hold):
    cupy = pytest.importorskip("cupy")
    for given in [cupy.arange(6.0)[::2], OnlyDlpack(cupy.arange(6.0)[::2])]:
        hold.put("x", given)
        assert hold.get("x").tolist() == [0, 2, 4]


def test_pytorch_and_flower_are_optional(server, hold):
    program = """
import sys, tensorhold
sys.modules["torch"] = sys.modules["flwr"] = None
hold = tensorhold.connect(sys.argv[1])
hold.put("x", [1, 2])
assert hold.get("x").tolist() == [1, 2]
hold.get("x", framework="torch")
"""
    result = subprocess.run(
        [sys.executable, "-c", program, server.address], capture_output=True, text=True, check=False
    )
    assert result.stderr.endswith("framework is 'torch', which is not installed\n")
