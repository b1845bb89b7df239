import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from arrays import BFLOAT16, assert_same_bits


def test_files_are_averaged(command):
    np.save("a.npy", np.ones(3))
    np.save("b.npy", np.zeros(3))
    command("put", "a", "a.npy")
    command("put", "b", "b.npy")
    assert "route: " in command("run", "average", "--weights", "3,1", "a", "b", "-o", "mean")
    command("get", "mean", "mean.npy")
    assert np.load("mean.npy").tolist() == [0.75] * 3

    command("rm", "a", "b")
    assert command("ls").splitlines()[1].split()[:3] == ["mean", "float64", "[3]"]
    assert "holding 1 array\n" in command("info")
    assert "accumulate" in command("ops")
    assert "--propagate" in command("run", "average", "--help")


def test_ls_gives_json(command, hold):
    assert json.loads(command("ls", "--json")) == []
    np.save("a.npy", np.ones((2, 3), "i2"))
    command("put", 'é"', "a.npy", "--ttl", "3600", "--precondition", 'é"=0')
    assert "ABORTED" in command("put", 'é"', "a.npy", "--precondition", 'é"=0', status=1)
    info = hold.stat('é"')
    (listed,) = json.loads(command("ls", "--json"))
    assert 3000 < listed.pop("ttl_seconds") <= 3600
    assert listed == {
        "name": 'é"',
        "dtype": "int16",
        "shape": [2, 3],
        "size_bytes": 12,
        "device": info.device,
        "version": info.version,
        "scratch": False,
    }


def test_get_prints_small_arrays(command, hold):
    hold.put("m", np.arange(-1, 11, dtype="i1").reshape(3, 4))
    hold.put(
        "g/", {"b": True, "h": np.array([0.5, np.nan], BFLOAT16), "none": [], "x": np.float32(0.1)}
    )
    hold.put("large", np.arange(1001))
    assert command("get", "m") == "[[-1  0  1  2]\n [ 3  4  5  6]\n [ 7  8  9 10]]\n"
    assert (
        command("get", "g/")
        == "b: bool[]\ntrue\nh: bfloat16[2]\n[0.5 nan]\nnone: float64[0]\n[]\nx: float32[]\n0.1\n"
    )
    assert "--view" in command("get", "large", status=1)
    assert command("get", "large", "--view", "[-2:]") == "[ 999 1000]\n"


def test_a_round_needs_only_the_command(command, hold):
    np.savez("a.npz", w=np.float32([1]))
    np.savez("b.npz", w=np.float32([5]))
    assert "DEADLINE_EXCEEDED" in command("wait", "sum/", "--timeout", "0.05", status=1)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(command, "wait", "sum/", "--contributions", "2", "--timeout", "60")
        command("contribute", "sum/", "a.npz", "--weight", "3", "--contributor", "a")
        command("contribute", "sum/", "b.npz", "--contributor", "b")
        assert waiting.result() == "sum/weights/a\nsum/weights/b\n"
    command("run", "running_mean", "sum/", "-o", "next/")
    command("mv", "next/", "model/")
    assert command("wait", "model/") == f"{hold.stat('model/').version}\n"
    assert command("get", "model/w") == "[2]\n"


def test_help_has_examples(command):
    for words in [[], ["put"], ["get"], ["ls"], ["wait"], ["average"], ["contribute"]]:
        assert f"Examples:\n  tensorhold {' '.join(words)}" in command(*words, "--help")


def test_mistakes_in_run_are_named(command):
    assert "no op 'avrage'" in command("run", "avrage", status=2)
    assert "--weights" in command("run", "average", "a", "--weights", "heavy", status=2)


def test_run_takes_numbers_views_and_lists(command, hold):
    m = np.arange(12, dtype="i2").reshape(3, 4)
    np.save("m.npy", np.asfortranarray(m))
    command("put", "m", "m.npy")
    command("run", "multiply", "m[1:, ::-2].T", "-3", "-o", "m[:2, 1:3]")
    m[:2, 1:3] = m[1:, ::-2].T * -3
    assert_same_bits(hold.get("m"), m)

    command("run", "full", "--shape", "", "--fill-value", "9007199254740993", "-o", "name:7")
    assert_same_bits(hold.get("7"), np.array(2**53 + 1))
    command("run", "top_k", "m", "--k", "1", "--largest=false", "-o", "low", "-o", "where")
    assert_same_bits(hold.get("low"), m.min(1, keepdims=True))
    command("run", "shuffle", "m", "m.T", "--axes", "1", "--axes", "0", "-o", "a", "-o", "b")
    assert_same_bits(hold.get("a"), hold.get("b").T)
    assert "put name: before it" in command("run", "abs", "m[x]", "-o", "y", status=2)


def test_every_write_takes_an_id_and_preconditions(command, hold, request):
    version = hold.put("g/x", 1)
    for _ in range(2):
        command(
            "run", "accumulate", "g/x", "-o", "n", "--ttl", "99", "--request-id", request.node.name
        )
    assert (hold.get("n"), hold.stat("n").ttl > 90) == (1, True)
    for write in [["run", "copy", "1", "-o", "n"], ["mv", "g/", "h/"], ["rm", "g/"]]:
        assert "ABORTED" in command(*write, "--precondition", f"g/={version - 1}", status=1)
        assert "NAME=VERSION" in command(*write, "--precondition", "g/=new", status=2)
    assert "there is a group 'g/'" in command("rm", "g", status=1)
    command("rm", "g/", "--precondition", f"g/={version}")
    assert "g/" not in hold


def test_it_has_the_verbs_of_the_other_clients(command, hold):
    version = hold.put("g/", {"a": np.ones(2), "b": np.ones(2)})
    assert command("stat", "g/").split()[4:] == ["g/", "2", "32", "B", str(version)]
    assert command("stat", "g/a").split() == command("list", "g/a").split()
    command("rename", "g/a", "a")
    command("delete", "g/")
    assert [info.name for info in hold.list()] == ["a"]


@pytest.mark.parametrize(
    "words",
    [
        ["run"],
        ["run", "abs", "x", "-o", "y[z]"],
        ["get", "x", "--view", "junk"],
        ["get", "x", "x.npy", "--shard-size", "junk"],
        ["doctor", "--size", "junk"],
        ["cluster", "--servers", "unix:none", "accumulate", "x", "-o", ""],
    ],
)
def test_a_mistake_on_the_command_line_has_a_status_of_its_own(command, words):
    assert "--help" in command(*words, status=2)
