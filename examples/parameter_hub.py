"""A parameter hub: workers push compressed gradients, and wait for newer weights.

One of the four is killed early on. Its scratch array goes with it, and the others carry on.

Usage: python examples/parameter_hub.py [HOST:PORT]
"""

import multiprocessing
import sys

import numpy as np

import tensorhold
from tensorhold import Op

WORKERS, SIZE = 4, 1000
THRESHOLD = np.float32(0.01)
TARGET = np.random.default_rng(0).standard_normal(SIZE, np.float32)


def work(address: str, worker: int) -> None:
    """Is one worker, which pulls the weights toward TARGET until it is stopped."""
    with tensorhold.connect(address) as hold:
        hold.put(f"hub/workers/{worker}", worker, scratch=True)
        residual = np.zeros(SIZE, np.float32)
        version = 0
        while True:
            version = hold.wait("hub/weights", newer_than=version).version
            step = 0.05 * (TARGET - hold.get("hub/weights"))
            residual = np.clip(residual + step, -2 * THRESHOLD, 2 * THRESHOLD)
            # The threshold code of docs/compression.md: a header, and then signed indices.
            sent = np.flatnonzero(abs(residual) >= THRESHOLD)
            signs = np.sign(residual[sent])
            residual[sent] -= signs * THRESHOLD
            code = np.r_[
                len(sent), SIZE, THRESHOLD.view(np.int32), 0, signs.astype(int) * (sent + 1)
            ]
            hold.run("decode_threshold", [code.astype(np.int32)], ["hub/update"])


def apply_updates(hold: tensorhold.Client, until_error: float) -> None:
    """Adds the workers' updates to the weights as they come."""
    while (error := float(abs(hold["hub/weights"] - TARGET).max())) > until_error:
        hold.wait("hub/update")
        hold.execute(
            [Op("accumulate", ["hub/update"], ["hub/weights"]), Op("delete", ["hub/update"])]
        )
    print(f"{len(hold.list('hub/workers/'))} workers; the largest error is {error:.2f}")


def main(address: str = "127.0.0.1:50051") -> None:
    """Is the hub."""
    context = multiprocessing.get_context("spawn")
    workers = [context.Process(target=work, args=(address, i), daemon=True) for i in range(WORKERS)]
    with tensorhold.connect(address, timeout=60) as hold:
        hold.delete("hub/", missing_ok=True)
        for worker in workers:
            worker.start()
        hold.wait("hub/workers/", arrays=WORKERS)
        hold.put("hub/weights", np.zeros(SIZE, np.float32))
        apply_updates(hold, until_error=3)

        print("killing worker 0")
        workers[0].kill()
        apply_updates(hold, until_error=0.05)
        for worker in workers:
            worker.kill()
            worker.join()
        hold.delete("hub/")


if __name__ == "__main__":
    main(*sys.argv[1:])
