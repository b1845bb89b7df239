"""Staging between a simulation and training: the trainer reads nothing but finished batches.

Usage: python examples/staging.py [HOST:PORT]
"""

import multiprocessing
import sys

import numpy as np

import tensorhold
from tensorhold import Op

RANKS, SAMPLES, BATCHES = 4, 64, 8


def simulate(address: str, rank: int) -> None:
    """Is one rank. Each of its fields is labelled with its own mean."""
    random = np.random.default_rng(rank)
    fields = random.normal(300 + 5 * rank, 10, (SAMPLES, 32, 32)).astype(np.float32)
    with tensorhold.connect(address) as hold:
        hold.put(f"sim/ranks/{rank}/", {"fields": fields, "labels": fields.mean((1, 2))}, ttl=600)


def main(address: str = "127.0.0.1:50051") -> int:
    """Is the trainer, and returns 0 if every sample still has its label."""
    for rank in range(RANKS):
        multiprocessing.get_context("spawn").Process(target=simulate, args=(address, rank)).start()

    with tensorhold.connect(address, timeout=60) as hold:
        ranks = hold.wait("sim/ranks/", groups=RANKS).names
        fields, samples = hold["all/fields"], ["all/fields", "all/labels"]
        batches = [f"sim/batches/{i}/" for i in range(BATCHES)]
        hold.execute(
            [
                Op("concat", ranks, ["all/"]),
                Op("divide", [fields - fields.mean(), fields.std()], ["all/fields"]),
                Op("shuffle", samples, samples, seed=1),
                Op("split", ["all/"], batches),
                Op("delete", ranks),
            ],
            temporaries=["all/"],
            scratch=True,  # The batches go when the trainer does.
        )
        least = 1.0
        for name in batches:
            batch = hold.get(name)
            match = np.corrcoef(batch["fields"].mean((1, 2)), batch["labels"])[0, 1]
            least = min(least, match)
            print(name, batch["fields"].shape, f"correlation with the labels: {match:.4f}")
    return 0 if least > 0.9999 else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
