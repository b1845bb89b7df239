"""The data directory: what it keeps, and what it does about damage and crashes."""

import contextlib
import json
import random
import re
import resource
import shutil
import socket
import threading
import time

import grpc
import numpy as np
import pytest
import safetensors.numpy
import xxhash

import tensorhold
from arrays import BFLOAT16, DTYPES, assert_same_bits, assert_same_group, random_bits
from servers import (
    IS_LONG,
    ROOT,
    Server,
    fail_to_start,
    require_gpu,
    run_command,
    snippets,
    wait_until,
)
from tensorhold import Op

MIB = 1 << 20
FIXTURE = ROOT / "tests" / "fixtures" / "snapshot-1"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data"


def serve(folder, *flags):
    return Server("--devices", "cpu", "--data-dir", folder, *flags)


def everything(hold):
    return {info.name: hold.get(info.name) for info in hold.list()}


def save(folder, arrays):
    with serve(folder) as server, server.connect() as hold:
        for name, array in arrays.items():
            hold.put(name, array)


def restore(folder):
    with serve(folder) as server, server.connect() as hold:
        return everything(hold)


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def manifest_of(folder):
    return [json.loads(line) for line in (folder / "manifest.jsonl").read_bytes().splitlines()]


def shards_of(folder):
    return [line for line in manifest_of(folder) if "file" in line]


def test_arrays_on_a_gpu_and_spilled_ones_are_restored(folder):
    require_gpu()
    source = np.random.default_rng(1)
    arrays = {f"x{i}": source.random(MIB + i) for i in range(12)}
    flags = ["--devices", "cuda:0", "--device-memory-limit", "64MiB", "--data-dir", folder]
    with Server(*flags) as server, server.connect() as hold:
        for name, array in arrays.items():
            hold.put(name, array)
        assert {info.device for info in hold.list()} == {"cpu", "cuda:0"}
    with Server(*flags) as server, server.connect() as hold:
        assert_same_group(everything(hold), arrays)
        assert {hold.run("abs", [name], [name]).devices for name in arrays} == {("cuda:0",)}


def test_a_stop_saves_every_dtype_shape_and_version(folder):
    source = np.random.default_rng(1)
    shapes = [(), (0, 3), (3, 5), (1,) * 32, (600_000,)]
    arrays = {f"{d}/{s}": random_bits(source, d, s) for d in DTYPES for s in shapes}
    with serve(folder) as server, server.connect() as hold:
        for name, array in arrays.items():
            hold.put(name, array)
        before = hold.list()
    with serve(folder) as server, server.connect() as hold:
        assert hold.list() == before
        assert_same_group(everything(hold), arrays)


def test_any_name_survives_and_none_becomes_a_path(folder):
    names = ["../escape", "/tmp/x", ".", "..", "a", "A", "a/b", "a//b", "__metadata__", '"\\', " "]
    names += ["manifest.jsonl", "é", "e\u0301", "模型\u2028🙂", "n" * 1024, "__metadata__/x"]
    arrays = {name: np.array(i) for i, name in enumerate(names)}
    save(folder, arrays)
    assert list(folder.parent.iterdir()) == [folder]
    assert files_in(folder).keys() == {"manifest.jsonl", shards_of(folder)[0]["file"]}
    assert_same_group(restore(folder), arrays)


def test_other_tools_read_a_snapshot_as_documented(folder):
    arrays = {"m/w": np.ones((2, 3), "f2"), "m/n": np.array(3), "large": np.arange(MIB * 1.0)}
    save(folder, arrays)
    *lines, seal = (folder / "manifest.jsonl").read_bytes().splitlines(keepends=True)
    assert json.loads(seal) == {"xxh128": xxhash.xxh128_hexdigest(b"".join(lines))}
    found = {}
    for shard in shards_of(folder):
        data = (folder / shard["file"]).read_bytes()
        assert (len(data), xxhash.xxh128_hexdigest(data)) == (shard["size_bytes"], shard["xxh128"])
        held = safetensors.numpy.load(data)
        found |= {array["name"]: held[array["name"]] for array in shard["arrays"]}
    assert_same_group(found, arrays)


def test_a_snapshot_of_format_version_1_opens(folder):
    shutil.copytree(FIXTURE, folder)
    expected = {f"dtypes/{d}": np.arange(6).reshape(2, 3).astype(d) for d in DTYPES}
    expected |= {"__metadata__": np.array(1), "../模型": np.ones((0, 2)), "lasts": np.array(2)}
    expected |= {"dtypes/int8": np.array([-1], "i1"), "count": np.array(1)}
    with serve(folder) as server, server.connect() as hold:
        hold.contribute("sum/", {"w": np.array([8.0])}, contributor="second")
        assert hold.get(hold.apply("running_mean", hold["sum/"]))["w"] == [5]
        hold.delete("sum/")
        assert_same_group(everything(hold), expected)
        assert hold.stat("lasts").ttl > 0
        assert hold.stat("count").version == manifest_of(FIXTURE)[0]["version"]


def test_only_what_has_changed_is_written_again(folder):
    with serve(folder) as server, server.connect() as hold:
        hold.put("large/", {name: np.zeros(MIB) for name in "abc"})
        hold.put("small/", {str(i): np.zeros(100) for i in range(50)})
        assert hold.snapshot().written_array_count == 53
        before = files_in(folder)
        assert hold.snapshot().written_bytes == 0
        assert files_in(folder) == before

        hold["large/b"][5] = 1
        hold.delete("large/c", "small/8")
        version = hold.put("small/7", np.ones(3))
        expected = tensorhold.SnapshotInfo(version, 51, 16 * MIB + 38424, 2, 8 * MIB + 24)
        assert hold.snapshot() == expected
        assert len(files_in(folder).keys() & before.keys()) == 3
        arrays = everything(hold)
        server.kill()
    assert_same_group(restore(folder), arrays)


def test_replaced_arrays_do_not_pile_up(folder):
    with serve(folder) as server, server.connect() as hold:
        for first in range(40):
            hold.execute([Op("copy", [np.ones(1000)], [str(i)]) for i in range(first, 40)])
            size = hold.snapshot().size_bytes
            assert sum(map(len, files_in(folder).values())) < 2.2 * size


def test_the_timer_saves_and_a_kill_loses_only_what_came_later(folder):
    with serve(folder, "--snapshot-interval", "1") as server, server.connect() as hold:
        hold.put("x", np.ones(3))
        wait_until(lambda: shards_of(folder))
        server.kill()
    with serve(folder, "--snapshot-interval", "0") as server, server.connect() as hold:
        lost = hold.put("x", np.zeros(3))
        server.kill()
    with serve(folder) as server, server.connect() as hold:
        assert_same_bits(hold.get("x"), np.ones(3))
        assert hold.put("y", np.ones(1)) > lost


def test_lifetimes_go_on_across_a_restart(folder):
    with serve(folder) as server, server.connect() as hold:
        hold.put("scratch", np.ones(1), scratch=True)
        hold.put("long", np.ones(1), ttl=1000)
        hold.put("short", np.ones(1), ttl=0.5)
        hold.snapshot()
        server.kill()
    time.sleep(0.5)
    with serve(folder) as server, server.connect() as hold:
        (info,) = hold.list()
        assert info.name == "long"
        assert 900 < info.ttl < 999.5


def test_a_write_counts_once_across_a_crash(folder):
    with serve(folder) as server, server.connect() as hold:
        hold.put("n", np.array(0))
        hold.run("add", ["n", 1], ["n"], request_id="saved")
        hold.snapshot()
        hold.run("add", ["n", 10], ["n"], request_id="lost")
        server.kill()
    with serve(folder) as server, server.connect() as hold:
        with pytest.raises(tensorhold.AlreadyExistsError):
            hold.run("add", ["n", 1], ["n"], request_id="saved")
        hold.run("add", ["n", 10], ["n"], request_id="lost")
        assert hold.get("n") == 11


@pytest.mark.parametrize(
    ("op", "is_refused", "expected"),
    [
        (Op("add", ["n", 1], ["n"]), True, {"n": 1}),
        (Op("delete", ["n"]), True, {}),
        (Op("add", ["n", 1], ["m"]), False, {"n": 0, "m": 1, "t": 7}),
    ],
)
def test_a_scratch_write_runs_again_after_a_restart_only_if_all_of_it_is_gone(
    folder, op, is_refused, expected
):
    def write():
        hold.execute([op, Op("copy", [7], ["t"])], scratch=True, request_id="once")

    with serve(folder) as server, server.connect() as hold:
        hold.put("n", np.array(0))
        write()
    with serve(folder) as server, server.connect() as hold:
        refusal = pytest.raises(tensorhold.Error, match="another session")
        with refusal if is_refused else contextlib.nullcontext():
            write()
        assert {info.name: hold.get(info.name) for info in hold.list()} == expected


def flip(offset):
    def damage(path):
        data = bytearray(path.read_bytes())
        data[offset] ^= 1
        path.write_bytes(data)

    return damage


DAMAGES = {
    "first_byte": flip(0),
    "header": flip(30),
    "last_byte": flip(-1),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-1]),
    "longer": lambda path: path.write_bytes(path.read_bytes() + b"\n"),
    "empty": lambda path: path.write_bytes(b""),
    "missing": lambda path: path.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("pattern", ["manifest.jsonl", "*.safetensors"])
def test_damage_is_named_and_nothing_is_overwritten(folder, pattern, damage):
    save(folder, {"weights": np.arange(100)})
    (path,) = folder.glob(pattern)
    DAMAGES[damage](path)
    before = files_in(folder)
    log = fail_to_start("--devices", "cpu", "--data-dir", folder)
    assert path.name in log
    assert ("'weights'" in log) == (path.suffix == ".safetensors")
    assert files_in(folder) == before


def test_every_damaged_shard_is_named_and_the_documented_reader_skips_them(folder, monkeypatch):
    sound = {"__metadata__": np.ones(2, BFLOAT16), "sound": np.ones(2)}
    save(folder, sound | {"a": np.ones(MIB), "b": np.ones(MIB)})
    first, second = (folder / s["file"] for s in shards_of(folder) if s["size_bytes"] > MIB)
    DAMAGES["last_byte"](first)
    DAMAGES["missing"](second)
    assert re.search("'a'.*checksum.*'b'.*missing", fail_to_start("--data-dir", folder))
    monkeypatch.chdir(folder.parent)
    exec(snippets("snapshot-format.md", "python")[0], found := {})
    assert_same_group(found["arrays"], sound)


def test_an_older_manifest_does_not_cost_the_newer_shards(folder):
    save(folder, {"old": np.ones(1)})
    manifest = (folder / "manifest.jsonl").read_bytes()
    save(folder, {"new": np.ones(1)})
    (folder / "manifest.jsonl").write_bytes(manifest)
    with serve(folder) as server:
        assert "unlisted" in server.log
    (shard,) = (folder / "unlisted").iterdir()
    assert safetensors.numpy.load_file(shard).keys() == {"new"}


def test_a_directory_may_be_renamed_under_its_server(folder, tmp_path):
    with serve(folder) as server, server.connect() as hold:
        hold.put("x", np.ones(1))
        folder.rename(tmp_path / "moved")
    assert restore(tmp_path / "moved").keys() == {"x"}


def test_arrays_that_expire_together_are_saved_so(folder):
    with serve(folder) as server, server.connect() as hold:
        hold.put("g/", dict.fromkeys(map(str, range(500)), np.ones(1)), ttl=1000)
    assert len({array["expires_at"] for array in shards_of(folder)[0]["arrays"]}) == 1


def test_a_silent_connection_does_not_put_off_the_last_snapshot(folder):
    with (
        serve(folder, "--grace-period", "600") as server,
        socket.create_connection(server.address.split(":")),
        server.connect() as hold,
    ):
        hold.put("x", np.ones(1))
        server.process.terminate()
        assert server.process.wait(60) == 0


def test_a_later_format_is_refused_as_such(folder):
    folder.mkdir()
    head = b'{"format":"tensorhold-snapshot","format_version":2}\n'
    seal = b'{"xxh128":"%s"}\n' % xxhash.xxh128_hexdigest(head).encode()
    (folder / "manifest.jsonl").write_bytes(head + seal)
    assert "format version 2" in fail_to_start("--devices", "cpu", "--data-dir", folder)


def test_a_snapshot_that_does_not_fit_in_memory_is_left_alone(folder):
    save(folder, {"x": np.ones(MIB)})
    before = files_in(folder)
    log = fail_to_start("--devices", "cpu", "--data-dir", folder, "--host-memory-limit", "1MiB")
    assert "cannot restore" in log
    assert files_in(folder) == before


@pytest.mark.parametrize("damage", ["cut", "missing"])
def test_files_that_are_disturbed_under_a_server_are_written_again(folder, damage):
    with serve(folder) as server, server.connect() as hold:
        hold.put("x", np.ones(3))
        hold.snapshot()
        for path in list(folder.iterdir()):
            DAMAGES[damage](path)
    assert_same_group(restore(folder), {"x": np.ones(3)})


@pytest.mark.parametrize("room", [0, 100, 2000, MIB])
def test_a_full_disk_leaves_the_snapshot_before(folder, room):
    save(folder, {"x": np.ones(3)})
    before = files_in(folder)
    with serve(folder) as server, server.connect() as hold:
        hold.put("x", np.zeros(3))
        hold.put("z", np.zeros(MIB))
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, -1))
        with pytest.raises(tensorhold.ResourceExhaustedError, match="the one before stays"):
            hold.snapshot()
        assert files_in(folder) == before
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
        assert hold.snapshot().written_array_count == 2


def test_a_stop_that_cannot_save_fails(folder):
    with serve(folder) as server, server.connect() as hold:
        hold.put("x", np.zeros(MIB))
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (MIB, -1))
        server.expected_status = 1
    assert restore(folder) == {}


def test_two_servers_cannot_share_a_directory(folder, tmp_path):
    (tmp_path / "link").symlink_to(folder)
    with serve(folder):
        assert "another server is using" in fail_to_start("--data-dir", tmp_path / "link")


def test_files_of_others_stay(folder):
    folder.mkdir()
    (folder / "arrays-mine.safetensors").write_text("mine")
    save(folder, {"x": np.ones(1)})
    assert (folder / "arrays-mine.safetensors").read_text() == "mine"


def test_the_command_asks_for_a_snapshot(folder):
    with serve(folder) as server, server.connect() as hold:
        hold.put("x", np.ones(3))
        assert "24 B" in run_command(server.address, "snapshot")
        assert shards_of(folder)


def test_a_server_without_a_directory_says_so(hold):
    with pytest.raises(tensorhold.Error, match="--data-dir") as caught:
        hold.snapshot()
    assert caught.value.code == grpc.StatusCode.FAILED_PRECONDITION


class Generations:
    """Arrays that tell of one moment. Every k-th step adds 1 to array k, in place."""

    SIZES = (1, 600_000, 100, 5000, 700_000, 3)

    @classmethod
    def expected(cls, step):
        return {f"g/{k}": np.full(size, step // k) for k, size in enumerate(cls.SIZES, 1)}

    @classmethod
    def advance(cls, hold, step):
        names = [f"g/{k}" for k in range(1, len(cls.SIZES) + 1) if step % k == 0]
        hold.execute([Op("add", [name, 1], [name]) for name in names])


def test_every_kill_during_a_snapshot_leaves_a_whole_one(folder):
    source = random.Random(1)
    save(folder, Generations.expected(0))
    kills = promised = 0

    def write(hold, progress):
        with pytest.raises(tensorhold.UnavailableError):  # noqa: PT012
            while True:
                Generations.advance(hold, progress[-1] + 1)
                progress.append(progress[-1] + 1)

    while True:
        with serve(folder) as server, server.connect(retry_for=0) as hold:
            found = everything(hold)
            progress = [int(found["g/1"][0])]
            assert progress[0] >= promised
            assert_same_group(found, Generations.expected(progress[0]))
            assert len(list(folder.iterdir())) == len(shards_of(folder)) + 1
            if kills == (200 if IS_LONG else 20):
                return
            writer = threading.Thread(target=write, args=(hold, progress))
            writer.start()
            threading.Timer(source.uniform(0, 0.1), server.kill).start()
            with pytest.raises(tensorhold.UnavailableError):  # noqa: PT012
                while True:
                    answered = progress[-1]
                    hold.snapshot()
                    promised = answered
            writer.join()
        # A kill counts if it has struck while files were being changed.
        kills += (folder / "snapshot-in-progress").exists()
