"""Averages DistilBERT with its SST-2 fine-tune through the command, and checks that with NumPy.

It downloads 540 MB from the Hugging Face Hub, and needs: pip install huggingface_hub safetensors

Usage: python examples/checkpoints.py [HOST:PORT] [the tensorhold command]
"""

import subprocess
import sys
import tempfile

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from safetensors.numpy import load_file

MODELS = [
    "distilbert/distilbert-base-uncased",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
]


def main(address: str = "127.0.0.1:50051", command: str = "build/bin/tensorhold") -> int:
    """Returns 0 if the average has NumPy's very bits."""
    paths = [hf_hub_download(model, "model.safetensors") for model in MODELS]
    with tempfile.TemporaryDirectory() as folder:
        output = f"{folder}/model.safetensors"
        options = ["--weights", "1,3", "--common", "-o", output]
        subprocess.run([command, "--server", address, "average", *paths, *options], check=True)
        average = load_file(output)
        with safe_open(output, "numpy") as file:
            print("metadata:", file.metadata())

    base, tuned = map(load_file, paths)
    expected = {
        name: np.average(np.array([base[name], tuned[name]], np.float64), 0, [1, 3]).astype(
            np.float32
        )
        for name in base.keys() & tuned.keys()
    }
    is_equal = average.keys() == expected.keys() and all(
        np.array_equal(average[name], expected[name]) for name in expected
    )
    count = sum(array.size for array in average.values())
    print(f"{len(average)} arrays of {count:,} values; equal to NumPy's: {is_equal}")
    return 0 if is_equal else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
