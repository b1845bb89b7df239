"""Writes sound inputs for the fuzzers to start from, into the folders of a corpus."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import safetensors.numpy

SNAPSHOT = Path(__file__).parents[1] / "fixtures" / "snapshot-1"
ARRAYS = {"w": np.arange(6, dtype="f4").reshape(2, 3), "é/n": np.array(7), "none": np.ones(0, "?")}


def saved(save, *arguments, **keywords):
    file = io.BytesIO()
    save(file, *arguments, **keywords)
    return file.getvalue()


def files():
    for version in (1, 2, 3):
        yield saved(np.lib.format.write_array, ARRAYS["w"].astype(">f8").T, (version, 0))
    yield saved(np.savez, **ARRAYS)
    yield saved(np.savez_compressed, **ARRAYS)
    yield (shard := safetensors.numpy.save(ARRAYS, {"format": "pt"}))
    yield json.dumps({"weight_map": dict.fromkeys(ARRAYS, "shard")}).encode() + b"<shard>" + shard


def codes():
    one = np.float32(1).view("i4")
    yield np.array([2, 4, one, 0, -2, 4], "i4").tobytes()
    yield np.array([200, 140_000, one, 0, *range(1, 140_000, 700)], "i4").tobytes()
    yield np.array([20, 20, one, 1, 0x50003, 1], "i4").tobytes()


def snapshots():
    head, *lines, _ = (SNAPSHOT / "manifest.jsonl").read_text().splitlines(keepends=True)
    receipts = "".join(line for line in lines if "request_id" in line)
    for line in lines:
        if "file" in (shard := json.loads(line)):
            blanks = {"file": "<file>", "size_bytes": "<size>", "xxh128": "<checksum>"}
            text = json.dumps(shard | blanks).replace('"<size>"', "<size>")
            data = (SNAPSHOT / shard["file"]).read_bytes()
            yield f"{head}{text}\n{receipts}<shard>".encode() + data


if __name__ == "__main__":
    for name, seeds in {"file": files, "compression": codes, "snapshot": snapshots}.items():
        folder = Path(sys.argv[1]) / name
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds()):
            (folder / f"seed-{number}").write_bytes(seed)
