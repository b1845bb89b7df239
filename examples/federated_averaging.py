"""Federated averaging: each round goes on as soon as 4 of 5 workers have reported.

The workers fit a line to data that they keep to themselves. With `mean`, each adds its model to a
running sum. With `median`, each uploads its model, and one of them lies.

Usage: python examples/federated_averaging.py [HOST:PORT] [mean|median]
"""

import multiprocessing
import sys

import numpy as np

import tensorhold

WORKERS, ENOUGH, ROUNDS = 5, 4, 12
SLOPES, OFFSET = np.array([2.0, -1.0, 0.5]), 3.0


def work(address: str, method: str, worker: int) -> None:
    """Is one worker."""
    x = np.random.default_rng(worker).standard_normal((100 * (worker + 1), 3))
    y = x @ SLOPES + OFFSET
    with tensorhold.connect(address) as hold:
        for n in range(ROUNDS):
            hold.wait(f"fed/{n}/model/")
            model = hold.get(f"fed/{n}/model/")
            error = x @ model["slopes"] + model["offset"] - y
            model["slopes"] -= 0.8 * error @ x / len(x)
            model["offset"] -= 0.8 * error.mean()
            if method == "mean":
                hold.contribute(f"fed/{n}/round/", model, weight=len(x))
            else:
                model["offset"] += 1000 * (worker == 0)
                hold.put(f"fed/{n}/round/{worker}/", model)


def main(address: str = "127.0.0.1:50051", method: str = "mean") -> int:
    """Coordinates the rounds, and returns 0 if the line was found."""
    with (
        tensorhold.connect(address, timeout=60) as hold,
        multiprocessing.get_context("spawn").Pool(WORKERS) as pool,
    ):
        hold.delete("fed/", missing_ok=True)
        hold.put("fed/0/model/", {"slopes": np.zeros(3), "offset": 0.0})
        workers = pool.starmap_async(work, [(address, method, i) for i in range(WORKERS)])
        for n in range(ROUNDS):
            if method == "mean":
                hold.wait(f"fed/{n}/round/", contributions=ENOUGH)
                hold.run("running_mean", [f"fed/{n}/round/"], [f"fed/{n + 1}/model/"])
            else:
                arrived = hold.wait(f"fed/{n}/round/", groups=ENOUGH).names
                hold.run("median", arrived, [f"fed/{n + 1}/model/"])
        model = hold.get(f"fed/{ROUNDS}/model/")
        workers.get()
        hold.delete("fed/")
    print("slopes:", model["slopes"].round(3), "offset:", model["offset"].round(3))
    return (
        0 if np.allclose([*model["slopes"], model["offset"]], [*SLOPES, OFFSET], atol=1e-3) else 1
    )


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
