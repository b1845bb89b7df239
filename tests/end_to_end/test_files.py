"""The command's readers and writers, against NumPy and the safetensors library."""

import contextlib
import gzip
import io
import json
import os
import pickle
import pty
import signal
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy

from arrays import BFLOAT16, DTYPES, assert_same_bits, assert_same_group, random_bits
from servers import BIN, clean_environment, memory_used, wait_until

on_host = pytest.mark.parametrize("server", ["host"], indirect=True)


def saved(array, **options):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, **options)
    return file.getvalue()


def zipped(entries, method=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, data in entries.items():
            archive.writestr(name, data)
    return file.getvalue()


def with_header(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def entry(begin, end, dtype="U8", shape=None):
    return {
        "dtype": dtype,
        "shape": [end - begin] if shape is None else shape,
        "data_offsets": [begin, end],
    }


def mixed_model():
    random = np.random.default_rng(0)
    shapes = {"0": (), "empty": (0, 2), "größe/odd": (3,), "large": (3, 50_001)}
    return {
        f"{dtype}.{name}": random_bits(random, dtype, shape)
        for dtype in DTYPES
        for name, shape in shapes.items()
    }


def load_safetensors(path):
    """The library's NumPy loader has no bfloat16 in older releases."""
    dtypes = {"BOOL": "?", "BF16": BFLOAT16} | {
        f"{k.upper()}{8 * n}": f"{k}{n}" for k in "iuf" for n in (1, 2, 4, 8)
    }
    return {
        name: np.frombuffer(array["data"], dtypes[array["dtype"]]).reshape(array["shape"])
        for name, array in safetensors.deserialize(Path(path).read_bytes())
    }


def metadata_of(path):
    with safetensors.safe_open(path, "numpy") as file:
        return file.metadata()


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


@pytest.mark.parametrize("compresses", [False, True])
def test_npz_files_round_trip(command, hold, compresses):
    model = mixed_model()
    stored = {
        name: array
        if array.dtype == BFLOAT16
        else array.byteswap().view(array.dtype.newbyteorder()).copy("F")
        for name, array in model.items()
    }
    (np.savez_compressed if compresses else np.savez)("in.npz", **stored)
    hold.put("g/stale", 1)
    command("put", "g/", "in.npz")
    assert_same_group(hold.get("g/"), model)

    command("get", "g/", "out.npz", *["--compress"] * compresses)
    with np.load("out.npz") as file:
        assert_same_group({name: file[name].view(model[name].dtype) for name in file}, model)
        assert {info.compress_type for info in file.zip.infolist()} == {8 * compresses}


def test_safetensors_files_round_trip_aligned(command, hold):
    model = mixed_model()
    safetensors.numpy.save_file(model, "in.safetensors")
    command("put", "g", "in.safetensors")
    assert_same_group(hold.get("g/"), model)

    command("get", "g", "out.safetensors", "--metadata", "format=pt", "--metadata", "note=a=b")
    assert_same_group(load_safetensors("out.safetensors"), model)
    assert metadata_of("out.safetensors") == {"format": "pt", "note": "a=b"}
    data = Path("out.safetensors").read_bytes()
    size = int.from_bytes(data[:8], "little")
    header = json.loads(data[8 : 8 + size])
    assert all(
        (8 + size + header[name]["data_offsets"][0]) % array.itemsize == 0
        for name, array in model.items()
    )


@on_host
def test_safetensors_may_be_unaligned_padded_and_in_any_order(command, hold):
    header = {
        "b": entry(1, 5, "F32", []),
        "__metadata__": None,
        "none": entry(1, 1),
        "z": entry(0, 1),
    }
    # A length of 0x280 starts as a pickle does.
    Path("odd.bin").write_bytes(
        with_header(json.dumps(header).encode().ljust(0x280), b"\7\0\0\xc0?")
    )
    command("put", "g/", "odd.bin")
    assert_same_group(
        hold.get("g/"), {"b": np.float32(1.5), "none": np.zeros(0, "u1"), "z": np.uint8([7])}
    )


def test_sharded_models_round_trip(command, hold):
    model = mixed_model()
    hold.put("g/", model)
    Path("model").mkdir()
    command("get", "g/", "model/model.safetensors.index.json", "--shard-size", "2MB")
    index = json.loads(Path("model/model.safetensors.index.json").read_text())
    assert index["metadata"]["total_size"] == sum(array.nbytes for array in model.values())
    shards = {name: load_safetensors(f"model/{name}") for name in set(index["weight_map"].values())}
    assert len(shards) > 3
    assert all(sum(array.nbytes for array in shard.values()) <= 2e6 for shard in shards.values())
    assert_same_group(
        {name: shards[shard][name] for name, shard in index["weight_map"].items()}, model
    )

    command("put", "again/", "model")
    assert_same_group(hold.get("again/"), model)


GOOD = safetensors.numpy.save({"w": np.ones(300_000)})
GOOD_ZIP = zipped({"w.npy": saved(np.arange(300_000.0))})

BAD_FILES = [
    ("it is empty", b""),
    ("not a .npy, .npz or safetensors file", b"1,2,3"),
    ("cut short inside its header", saved(np.ones(3))[:40]),
    ("cut short inside its header", GOOD[:40]),
    ("cut short: it has", saved(np.ones(300_000))[:-1]),
    ("cut short: it has", GOOD[:-1]),
    ("cut short or damaged", GOOD_ZIP[:-30]),
    ("more follows", saved(np.ones(3)) * 2),
    ("more follows", GOOD + b"\0"),
    ("entry 'w.npy': it is damaged: CRC error", GOOD_ZIP[:5000] + b"\1" + GOOD_ZIP[5001:]),
    ("entry 'w.npy': it has 151 bytes", zipped({"w.npy": saved(np.ones(3))[:-1]})),
    ("entry 'notes.txt': it is not a .npy", zipped({"notes.txt": b"hello"})),
    ("entry 'w.npy': it holds pickled", zipped({"w.npy": saved(np.array([{}]))})),
    ("holds no arrays", zipped({})),
    ("holds no arrays", with_header({})),
    ("pickled", saved(np.array([{}]))),
    ("pickled", pickle.dumps(np.ones(3))),
    ("torch.save", zipped({"archive/data.pkl": b"", "archive/data/0": b""})),
    ("several fields", saved(np.zeros(1, "i4,f4"))),
    ("'<c16' is not one of", saved(np.ones(1, complex))),
    ("git lfs pull", b"version https://git-lfs.github.com/spec/v1\n"),
    ("web page", b"<!DOCTYPE html>"),
    ("gzip", gzip.compress(GOOD)),
    ("not valid JSON at byte 2", with_header(b"{]")),
    ("array 'w': its dtype 'F8_E4M3'", with_header({"w": entry(0, 1, "F8_E4M3")}, b"\0")),
    ("array 'w': it has no dtype", with_header({"w": 3})),
    ("shape is not a list of sizes", with_header({"w": entry(0, 1, shape=[-1])}, b"\0")),
    ("do not span the 2 bytes", with_header({"w": entry(0, 1, shape=[2])}, b"\0")),
    ("'b' overlaps", with_header({"a": entry(0, 2), "b": entry(1, 3)}, b"123")),
    ("'a' follows a gap", with_header({"a": entry(1, 2)}, b"12")),
    ("metadata does not map text to text", with_header({"__metadata__": {"step": 1}})),
    ("control character", with_header({"a\n": entry(0, 1)}, b"1")),
    ("no weight_map", b'{"hidden_size": 768}'),
    ("shard 'gone': No such file", b'{"weight_map": {"w": "gone"}}'),
    ("outside the folder", b'{"weight_map": {"w": "../good"}}'),
    ("puts 'v' in shard 'good', which has no", b'{"weight_map": {"v": "good"}}'),
]


@on_host
@pytest.mark.parametrize(("cause", "data"), BAD_FILES, ids=[cause for cause, _ in BAD_FILES])
def test_a_bad_file_is_named_and_stores_nothing(command, hold, cause, data):
    Path("good").write_bytes(GOOD)
    Path("bad").write_bytes(data)
    message = command("put", "x", "bad", status=1)
    assert "cannot read 'bad'" in message
    assert cause in message
    assert hold.list() == []


@on_host
@pytest.mark.parametrize("data", [GOOD, saved(np.ones(300_000)), saved(np.int8(1))], ids=len)
def test_pipes_are_read_and_checked(command, hold, data):
    assert "cut short" in command("put", "x", "/dev/stdin", input=data[:-1], status=1)
    assert "more follows" in command("put", "x", "/dev/stdin", input=data + b"\0", status=1)
    assert hold.list() == []
    command("put", "x", "/dev/stdin", input=data)
    assert (hold.get(hold.list()[0].name) == 1).all()


@on_host
@pytest.mark.parametrize("path", ["-", "/dev/stdout"])
@pytest.mark.parametrize("mode", ["wb", "ab"])
def test_standard_output_keeps_what_its_file_has(server, hold, tmp_path, path, mode):
    hold.put("x", np.arange(3))
    with (tmp_path / "all").open(mode, buffering=0) as output:
        for _ in range(2):
            output.write(b"text")
            words = [BIN / "tensorhold", "--server", server.address, "get", "x", path]
            subprocess.run(words, env=clean_environment(), stdout=output, timeout=120, check=True)
    with (tmp_path / "all").open("rb") as written:
        for _ in range(2):
            assert written.read(4) == b"text"
            assert_same_bits(np.load(written), np.arange(3))
        assert written.read() == b""


@pytest.mark.parametrize("name", ["out.npy", "out.npz", "out.safetensors"])
def test_a_failed_get_leaves_the_old_file(command, tmp_path, name):
    (tmp_path / name).write_text("old")
    assert "no array 'x' (NOT_FOUND)" in command("get", "x", name, status=1)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


@on_host
def test_a_terminal_gets_a_progress_bar(server, hold, tmp_path):
    (tmp_path / "in.safetensors").write_bytes(GOOD)
    ours, theirs = pty.openpty()
    words = [
        BIN / "tensorhold",
        "--server",
        server.address,
        "put",
        "g/",
        tmp_path / "in.safetensors",
    ]
    subprocess.run(words, stderr=theirs, env=clean_environment(), check=True)
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while piece := terminal.read(4096):
            shown += piece
    assert b"[####################] 100% of 2.3 MiB" in shown
    assert shown.endswith(b"\r\x1b[K")


def test_average_does_the_whole_job_and_keeps_the_metadata(command, hold):
    random = np.random.default_rng(0)
    a, b = (
        {"w": random.standard_normal((300, 1000), np.float32), "steps": np.array(n)} for n in (2, 6)
    )
    safetensors.numpy.save_file(a, "a.safetensors", {"format": "pt", "run": "a"})
    safetensors.numpy.save_file(b, "b.safetensors", {"run": "b", "licence": "MIT"})
    command("average", "a.safetensors", "b.safetensors", "--weights", "1,3", "-o", "a.safetensors")
    mean = ((a["w"].astype("f8") + 3 * b["w"].astype("f8")) / 4).astype("f4")
    assert_same_group(
        safetensors.numpy.load_file("a.safetensors"), {"w": mean, "steps": np.array(5)}
    )
    assert metadata_of("a.safetensors") == {"format": "pt", "run": "a", "licence": "MIT"}
    assert (hold.list(), memory_used(hold)) == ([], 0)


def test_average_takes_medians_of_lone_arrays(command):
    files = [f"{value}.npy" for value in (1, 2, 4, 9, 100)]
    for file in files:
        np.save(file, np.float32([file.removesuffix(".npy")]))
    command("average", *files, "--median", "-o", "median.npy")
    command("average", *files, "--trim", "0.2", "-o", "trimmed.npy")
    assert (np.load("median.npy"), np.load("trimmed.npy")) == (4, 5)


@on_host
def test_average_names_what_the_files_do_not_share(command, hold):
    np.savez("a.npz", w=np.ones(2), head=np.ones(2))
    np.savez("b.npz", w=np.zeros(2), head=np.ones(3), extra=1)
    np.savez("half.npz", w=np.zeros(2, "f2"))

    def refusal(*arguments):
        return command("average", "a.npz", *arguments, status=1)

    assert "'head' is float64[2] in 'a.npz', but float64[3] in 'b.npz'; --common" in refusal(
        "b.npz", "-o", "out.npz"
    )
    assert "but float16[2] in 'half.npz'" in refusal("half.npz", "--common", "-o", "out.npz")
    assert "each of its 2 inputs, but got 1" in refusal("a.npz", "--weights", "1", "-o", "out.npz")
    assert "must end in .safetensors" in refusal("a.npz", "-o", "out.pt")
    command("average", "a.npz", "b.npz", "--common", "-o", "out.npz")
    assert_same_group(dict(np.load("out.npz")), {"w": np.full(2, 0.5)})


@on_host
def test_a_folder_with_two_models_is_refused(command, hold):
    hold.put("m/w", np.ones(2))
    Path("both").mkdir()
    command("get", "m/", "both/model.safetensors.index.json")
    command("get", "m/", "both/model.safetensors")
    assert "name the one to read" in command("put", "back/", "both", status=1)


@on_host
def test_a_header_may_start_with_a_space(command, hold):
    header = b" " + json.dumps({"w": entry(0, 2)}).encode()
    command("put", "m/", "-", input=with_header(header, b"\1\2"))
    assert hold.get("m/w").tolist() == [1, 2]


@on_host
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["x.safetensors", "--compress"], "only for .npz"),
        (["x.npz", "--metadata", "a=b"], "only for safetensors"),
        (["x.safetensors", "--shard-size", "1MB"], "only for .safetensors.index.json"),
        (["missing/x.npz"], "folder does not exist"),
    ],
)
def test_an_output_that_cannot_be_as_asked_is_refused(command, hold, arguments, cause):
    hold.put("m/w", np.ones(2))
    assert cause in command("get", "m/", *arguments, status=1)
    assert not any(Path().iterdir())


@on_host
def test_a_signal_leaves_no_draft(server, hold, tmp_path):
    hold.put("m/w", np.random.default_rng(0).random(20_000_000))
    words = [BIN / "tensorhold", "--server", server.address, "get", "m/", "m.npz", "--compress"]
    with subprocess.Popen(words, cwd=tmp_path, env=clean_environment()) as process:
        wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
        process.terminate()
    assert (process.returncode, list(tmp_path.iterdir())) == (-signal.SIGTERM, [])
