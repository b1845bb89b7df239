import io
import subprocess

import numpy as np
import pytest

from arrays import BFLOAT16, DTYPES, assert_same_bits, random_bits
from servers import BIN, clean_environment


@pytest.fixture
def command(server, hold, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        words = [BIN / "tensorhold", "--server", server.address, *arguments]
        result = subprocess.run(
            words, env=clean_environment(), capture_output=True, text=True, check=False
        )
        assert result.returncode == status, result.stderr
        return result.stderr if status else result.stdout

    return run


def saved(array, **options):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, **options)
    return file.getvalue()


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


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_npy_files_round_trip(command, hold, tmp_path, dtype):
    random = np.random.default_rng(0)
    for shape, version in [((), (1, 0)), ((0, 2), (2, 0)), ((3, 100_001), (3, 0))]:
        array = random_bits(random, dtype, shape)
        swaps = version == (3, 0) and dtype != BFLOAT16
        stored = array.byteswap().view(dtype.newbyteorder()) if swaps else array
        (tmp_path / "in.npy").write_bytes(saved(stored, version=version))
        command("put", "x", "in.npy")
        assert_same_bits(hold.get("x"), array)
        command("get", "x", "out.npy")
        assert (tmp_path / "out.npy").read_bytes()[-array.nbytes or 999 :] == array.tobytes()
        assert_same_bits(np.load("out.npy").view(dtype), array)


BAD_FILES = {
    "not a .npy file": b"1,2,3",
    "inside its header": saved(np.ones(3))[:40],
    "cut short": saved(np.ones(300_000))[:-1],
    "more follows": saved(np.ones(3)) * 2,
    "pickled": saved(np.array([{}])),
    "several fields": saved(np.zeros(1, "i4,f4")),
    "'<c16' is not one of": saved(np.ones(1, complex)),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_named_and_stores_nothing(command, hold, tmp_path, cause):
    (tmp_path / "bad.npy").write_bytes(BAD_FILES[cause])
    message = command("put", "x", "bad.npy", status=1)
    assert "'bad.npy'" in message
    assert cause in message
    assert hold.list() == []


def test_a_failed_get_leaves_the_old_file(command, tmp_path):
    (tmp_path / "out.npy").write_text("old")
    assert "no array 'x' (NOT_FOUND)" in command("get", "x", "out.npy", status=1)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.npy", "old")]


def test_mistakes_in_run_are_named(command):
    assert "no op 'avrage'" in command("run", "avrage", status=1)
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
    assert "put name: before it" in command("run", "abs", "m[x]", "-o", "y", status=1)
