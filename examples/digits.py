"""Federated averaging: eight workers learn to read handwritten digits without sharing any.

Each round, every worker trains the latest model on its own shard and uploads the result. The
server averages the eight models, weighted by shard size, into the next one. The workers also hand
their models to this process, which repeats the averaging in NumPy to check the server's.

The images are scikit-learn's copy of the UCI "Optical Recognition of Handwritten Digits" set, by
E. Alpaydin and C. Kaynak.

Usage: python examples/digits.py [HOST:PORT]
"""

import multiprocessing
import sys
from multiprocessing.connection import Connection
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

import tensorhold

WORKERS = 8
ROUNDS = 20
HIDDEN = 64

Array: TypeAlias = npt.NDArray[Any]
Model: TypeAlias = dict[str, Array]


def new_model(random: np.random.Generator) -> Model:
    """Returns a network with one hidden layer."""
    return {
        "hidden.weight": random.standard_normal((64, HIDDEN), np.float32) / 6,
        "hidden.bias": np.zeros(HIDDEN, np.float32),
        "output.weight": random.standard_normal((HIDDEN, 10), np.float32) / 6,
        "output.bias": np.zeros(10, np.float32),
    }


def forward(model: Model, images: Array) -> tuple[Array, Array]:
    """Returns the hidden layer, and the score of each digit."""
    hidden = np.maximum(images @ model["hidden.weight"] + model["hidden.bias"], 0)
    return hidden, hidden @ model["output.weight"] + model["output.bias"]


def train(model: Model, images: Array, labels: Array, random: np.random.Generator) -> None:
    """Takes three passes of gradient descent over a shard."""
    rate = 0.3
    for _ in range(3):
        for batch in np.array_split(random.permutation(len(labels)), len(labels) // 16):
            hidden, scores = forward(model, images[batch])
            error = np.exp(scores - scores.max(axis=1, keepdims=True))
            error /= error.sum(axis=1, keepdims=True)
            error[np.arange(len(batch)), labels[batch]] -= 1
            error *= rate / len(batch)
            hidden_error = (error @ model["output.weight"].T) * (hidden > 0)
            model["output.weight"] -= hidden.T @ error
            model["output.bias"] -= error.sum(axis=0)
            model["hidden.weight"] -= images[batch].T @ hidden_error
            model["hidden.bias"] -= hidden_error.sum(axis=0)


def work(address: str, index: int, images: Array, labels: Array, coordinator: Connection) -> None:
    """Is one worker process."""
    random = np.random.default_rng(index)
    with tensorhold.connect(address) as hold:
        for _ in range(ROUNDS):
            coordinator.recv()
            model = hold.get("digits/model/")
            train(model, images, labels, random)
            hold.put(f"digits/worker{index}/", model)
            coordinator.send(model)


def difference_from_numpy(mean: Model, models: list[Model], weights: list[int]) -> float:
    """Returns the largest difference between `mean` and NumPy's, summed in float64."""
    largest = 0.0
    for name, array in mean.items():
        stacked = np.array([model[name] for model in models], np.float64)
        expected = np.average(stacked, axis=0, weights=weights).astype(np.float32)
        largest = max(largest, float(np.abs(array - expected).max()))
    return largest


def main(address: str = "127.0.0.1:50051") -> int:
    """Coordinates the rounds, and returns 0 if the server's averages were NumPy's."""
    from sklearn.datasets import load_digits  # noqa: PLC0415 (slow, and workers do not need it)

    images, labels = load_digits(return_X_y=True)
    images = (images / 16).astype(np.float32)
    random = np.random.default_rng(0)
    held_out, training = np.split(random.permutation(len(labels)), [360])
    # Shards are of unequal size, so that the weights matter.
    cuts = np.cumsum(np.linspace(110, 230, WORKERS - 1, dtype=int))
    shards = np.split(training, cuts)
    sizes = [len(shard) for shard in shards]

    context = multiprocessing.get_context("spawn")  # A gRPC channel does not survive fork.
    pipes = []
    for index, shard in enumerate(shards):
        ours, theirs = context.Pipe()
        arguments = (address, index, images[shard], labels[shard], theirs)
        context.Process(target=work, args=arguments, daemon=True).start()
        theirs.close()
        pipes.append(ours)
    print(f"{WORKERS} workers hold {len(training)} images; {len(held_out)} are held out")

    difference = 0.0
    with tensorhold.connect(address) as hold:
        hold.put("digits/model/", new_model(random))
        for number in range(1, ROUNDS + 1):
            for pipe in pipes:
                pipe.send("train")
            models = [pipe.recv() for pipe in pipes]

            groups = [f"digits/worker{index}/" for index in range(WORKERS)]
            report = hold.run("average", groups, ["digits/model/"], weights=sizes)

            mean = hold.get("digits/model/")
            difference = max(difference, difference_from_numpy(mean, models, sizes))
            accuracy = np.mean(forward(mean, images[held_out])[1].argmax(1) == labels[held_out])
            if number == 1 or number % 5 == 0:
                print(f"round {number:2}: accuracy {accuracy:.1%}", flush=True)
        hardware = {device.name: device.description for device in hold.info().devices}
        hold.delete("digits/")

    print(f"accuracy: {accuracy:.1%}")
    print("device:", ", ".join(f"{name} ({hardware[name]})" for name in report.devices))
    print("route:", report.route)
    print(f"largest difference from NumPy in any round: {difference:g}")
    return 0 if difference == 0 else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
