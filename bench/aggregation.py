"""Times one round of federated aggregation, transfers included, beside Flower's own.

Every row has a fresh coordinator process and a fresh server, so that their peaks are its own.
"""

import argparse
import contextlib
import logging
import multiprocessing
import resource
import statistics
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.synchronize import Barrier
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

import tensorhold
from serving import Server, start_server

MODELS, LAYERS, WIDTH = 16, 50, 706  # 100 arrays, and 100 MB, to a model.
ROUNDS = 4  # The first is not timed.
SPAWN = multiprocessing.get_context("spawn")

Model: TypeAlias = dict[str, npt.NDArray[Any]]
Rounds: TypeAlias = Iterator[tuple[float, Model]]


def make_model(worker: int, layers: int = LAYERS) -> Model:
    """Returns the model of a worker, whose weight is its number plus 1."""
    random = np.random.default_rng(worker)
    shapes = {"weight": (WIDTH, WIDTH), "bias": (WIDTH,)}
    return {
        f"{i}.{part}": random.random(shape, np.float32)
        for i in range(layers)
        for part, shape in shapes.items()
    }


def check(result: Model, method: str) -> None:
    """Compares the first matrix with NumPy's."""
    stacked = np.array([make_model(worker, 1)["0.weight"] for worker in range(MODELS)])
    expected = (
        np.median(stacked, 0)
        if method == "median"
        else np.average(stacked, 0, range(1, MODELS + 1))
    )
    np.testing.assert_allclose(result["0.weight"], expected, rtol=1e-5)
    assert len(result) == 2 * LAYERS


def flower_rounds(method: str, address: str | None) -> Rounds:
    """Flower has received the models. With an address, its strategy is ours."""
    from flwr import app, serverapp  # noqa: PLC0415 (the other rows do without its memory)

    from tensorhold import flower  # noqa: PLC0415

    def reply(worker: int) -> Any:  # noqa: ANN401
        arrays = app.ArrayRecord({key: app.Array(x) for key, x in make_model(worker).items()})
        content = app.RecordDict(
            {"arrays": arrays, "metrics": app.MetricRecord({"num-examples": worker + 1})}
        )
        metadata = app.Metadata(1, "", worker, 0, "", "", 0, 60, "train")
        return app.Message(content, metadata=metadata)  # type: ignore[call-overload]

    logging.getLogger("flwr").setLevel(logging.ERROR)
    name = "FedMedian" if method == "median" else "FedAvg"
    strategy = (
        getattr(flower, name)(tensorhold.connect(address))
        if address
        else getattr(serverapp.strategy, name)()
    )
    for _ in range(ROUNDS):
        replies = [reply(worker) for worker in range(MODELS)]
        start = time.perf_counter()
        arrays, _metrics = strategy.aggregate_train(1, replies)
        seconds = time.perf_counter() - start
        del replies
        yield seconds, {key: arrays.pop(key).numpy() for key in list(arrays)}


def work(method: str, address: str, worker: int, together: Barrier) -> None:
    """Is a worker that sends its model straight to the server."""
    model = make_model(worker)
    with tensorhold.connect(address) as hold:
        for _ in range(ROUNDS):
            together.wait(600)
            if method == "running sum":
                hold.contribute("round/", model, weight=worker + 1)
            else:
                hold.put(f"round/{worker:02}/", model)


def direct_rounds(method: str, address: str) -> Rounds:
    """The clock starts as the workers do."""
    together = SPAWN.Barrier(MODELS + 1)
    for worker in range(MODELS):
        SPAWN.Process(target=work, args=(method, address, worker, together)).start()
    with tensorhold.connect(address, timeout=600) as hold:
        for _ in range(ROUNDS):
            together.wait(600)
            start = time.perf_counter()
            if method == "running sum":
                hold.wait("round/", contributions=MODELS)
                hold.run("running_mean", ["round/"], ["model/"])
            else:
                names = hold.wait("round/", groups=MODELS).names
                weights = None if method == "median" else range(1, MODELS + 1)
                hold.run(
                    "median" if method == "median" else "average",
                    names,
                    ["model/"],
                    weights=weights,
                )
            model = hold.get("model/")
            yield time.perf_counter() - start, model
            del model
            hold.delete("round/")


def coordinate(way: str, method: str, address: str) -> tuple[float, int]:
    """Returns the median time of a round, and this process's peak memory in bytes."""
    if way == "direct":
        rounds = direct_rounds(method, address)
    else:
        rounds = flower_rounds(method, address or None)
    times = []
    for seconds, result in rounds:
        check(result, method)
        result.clear()
        times.append(seconds)
    return statistics.median(times[1:]), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


@contextlib.contextmanager
def sample_gpu_memory(address: str) -> Iterator[list[int]]:
    """Collects the use of a server's GPUs, if there is a server."""
    samples = [0]
    stop = threading.Event()

    def sample() -> None:
        with tensorhold.connect(address) as hold:
            while address and not stop.wait(0.005):
                samples.append(sum(gpu.memory_used_bytes for gpu in hold.info().devices[1:]))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield samples
    finally:
        stop.set()
        sampler.join()


def main() -> None:
    """Prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--programs", type=Path, default=Path("build/bin"), help="where the server is"
    )
    parser.add_argument("--devices", default="auto", help="the server's flag")
    options = parser.parse_args()

    print("| Aggregate | Way | Seconds | Coordinator, MB | Server, MB | GPU, MB |")
    print("|---|---|--:|--:|--:|--:|")
    for method, way, label in [
        ("mean", "flower", "Flower's own"),
        ("mean", "strategy", "`tensorhold.flower`"),
        ("mean", "direct", "Workers `put`"),
        ("running sum", "direct", "Workers `contribute`, 1 GiB limit"),
        ("median", "flower", "Flower's own"),
        ("median", "strategy", "`tensorhold.flower`"),
        ("median", "direct", "Workers `put`"),
    ]:
        flags = ["--devices", options.devices]
        if method == "running sum":
            flags += ["--host-memory-limit", "1GiB", "--device-memory-limit", "1GiB"]
        serving = (
            contextlib.nullcontext(Server())
            if way == "flower"
            else start_server(options.programs, flags)
        )
        with (
            serving as server,
            sample_gpu_memory(server.address) as gpu_bytes,
            ProcessPoolExecutor(1, SPAWN) as pool,
        ):
            seconds, peak = pool.submit(coordinate, way, method, server.address).result()
        sizes = [
            f"{size / 1e6:,.0f}" if size else ""
            for size in (peak, server.host_bytes, max(gpu_bytes))
        ]
        aggregate = "Median" if method == "median" else "Mean"
        print(f"| {aggregate} | {label} | {seconds:.2f} | {' | '.join(sizes)} |", flush=True)


if __name__ == "__main__":
    main()
