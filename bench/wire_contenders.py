"""The contenders of the wire benchmark. Each has a server in another process, on loopback."""

import asyncio
import contextlib
import multiprocessing
import os
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeAlias

import grpc
import numpy as np
import numpy.typing as npt
import pyarrow as pa
from pyarrow import flight

import tensorhold

Data: TypeAlias = npt.NDArray[np.uint8]

SPAWN = multiprocessing.get_context("spawn")
SMALL_ELEMENTS = 1024


@dataclass(frozen=True)
class Order:
    """What to time. Each client warms up, repeats the action, and checks its result."""

    action: str
    """put, get (into a buffer) or get-new; or for small ops, op (all in one request), pipeline (a
    request for each), chain (all on one array) or group (one op on them all)."""
    size: int = 1
    """In bytes for a transfer, and otherwise in ops."""
    connections: int = 8
    clients: int = 1
    min_repeats: int = 3
    seconds: float = 0.3


@dataclass(frozen=True)
class Times:
    """In seconds: of all the clients together, and of each repeat."""

    wall: float
    each: list[float]

    @property
    def median(self) -> float:
        """Of the repeats."""
        return statistics.median(self.each)


Contender: TypeAlias = Callable[[Order], Times]


def repeat(order: Order, work: Callable[[], object]) -> Times:
    """Times one client."""
    work()
    start = time.perf_counter()
    each: list[float] = []
    while len(each) < order.min_repeats or time.perf_counter() - start < order.seconds:
        began = time.perf_counter()
        result = work()
        each.append(time.perf_counter() - began)
        del result
    return Times(time.perf_counter() - start, each)


def expect_equal(actual: Data, expected: Data) -> None:
    """Raises unless they are."""
    if not np.array_equal(actual.view(np.uint64), expected.view(np.uint64)):
        raise AssertionError("the data has changed on its way")


@contextlib.contextmanager
def cpp_timer(programs: Path, max_size: int, address: str) -> Iterator[Callable[[str], Contender]]:
    """Gives the contender for each way: one of ours, raw, or grpcio for its raw echo."""
    words = [str(programs / "tensorhold-wire-timer"), str(max_size)]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with contextlib.ExitStack() as stack:
        raw: Any = stack.enter_context(subprocess.Popen(words, **pipes))
        words += [address, raw.stdout.readline().strip()]
        timer: Any = stack.enter_context(subprocess.Popen(words, **pipes))

        def ask(way: str, order: Order) -> Times:
            if way == "grpcio":
                with grpc.insecure_channel(words[-1], [("grpc.enable_http_proxy", 0)]) as channel:
                    echo: Any = channel.unary_unary("/raw/Echo")
                    return repeat(order, lambda: echo(bytes(64)))
            counts = order.size, order.connections, order.clients, order.min_repeats
            print(order.action, way, *counts, order.seconds, file=timer.stdin, flush=True)
            wall, *each = map(float, timer.stdout.readline().split())
            return Times(wall, each)

        yield lambda way: lambda order: ask(way, order)


def python_client(address: str, way: str, data: Data, spare: Data) -> Contender:
    """Returns the contender for a way: tcp, grpc, shared, direct or asyncio. It writes `spare`."""

    def measure(order: Order) -> Times:
        with tensorhold.connect(
            address,
            connections=order.connections,
            shared_memory=way in ("shared", "direct"),
            express=way != "grpc",
        ) as hold:
            if order.action in ("op", "pipeline"):
                return _python_ops(hold, address if way == "asyncio" else None, order)
            source = data[: order.size]
            target = hold.allocate(order.size, np.uint8) if way == "direct" else spare[: order.size]
            if way == "direct":
                target[:], source = source, target
            hold.put("x", source)
            actions = {
                "put": lambda: hold.put("x", source),
                "get": lambda: hold.get("x", out=target),
                "get-new": lambda: hold.get("x"),
            }
            times = repeat(order, actions[order.action])
            target[::4096] ^= 0xFF
            expect_equal(hold.get("x", out=target), data[: order.size])
            hold.delete("x")
            return times

    return measure


def _python_ops(hold: tensorhold.Client, async_address: str | None, order: Order) -> Times:
    hold.put("x/", {str(i): np.zeros(SMALL_ELEMENTS, np.float32) for i in range(order.size)})
    ops = [tensorhold.Op("add", [f"x/{i}", 1], [f"x/{i}"]) for i in range(order.size)]
    if async_address:
        with contextlib.closing(asyncio.new_event_loop()) as loop:
            awaited = tensorhold.connect_async(async_address)
            times = repeat(order, lambda: loop.run_until_complete(awaited.execute(ops)))
            loop.run_until_complete(awaited.close())
    elif order.action == "op":
        times = repeat(order, lambda: hold.execute(ops))
    else:
        with hold.pipeline() as pipeline:
            times = repeat(order, lambda: wait([pipeline.execute([op]) for op in ops][-1:]))
    np.testing.assert_array_equal(list(hold.get("x/").values()), len(times.each) + 1)
    hold.delete("x/")
    return times


class _FlightServer(flight.FlightServerBase):  # type: ignore[misc]
    """Keeps what it receives where it is, in host memory."""

    def __init__(self) -> None:
        super().__init__("grpc://127.0.0.1:0")
        self._tables: dict[bytes, Any] = {}

    def do_put(self, _context: Any, descriptor: Any, reader: Any, _writer: Any) -> None:  # noqa: ANN401
        self._tables[descriptor.command] = reader.read_all()

    def do_get(self, _context: Any, ticket: Any) -> Any:  # noqa: ANN401
        return flight.RecordBatchStream(self._tables[ticket.ticket])


def _serve_flight(pipe: Connection) -> None:
    with _FlightServer() as server:
        pipe.send(server.port)
        pipe.recv()


@contextlib.contextmanager
def arrow_flight(data: Data) -> Iterator[Contender]:
    """Each connection moves an equal part, in batches of 1 MiB that are never joined."""
    pipe, far_end = SPAWN.Pipe()
    server = SPAWN.Process(target=_serve_flight, args=[far_end], daemon=True)
    server.start()
    address = f"grpc://127.0.0.1:{pipe.recv()}"
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]

    def measure(order: Order) -> Times:
        parts = np.split(data[: order.size], order.connections)
        clients = [flight.connect(address, generic_options=options) for _ in parts]

        def put(i: int) -> None:
            table = pa.table([parts[i]], ["data"])
            descriptor = flight.FlightDescriptor.for_command(str(i))
            with clients[i].do_put(descriptor, table.schema)[0] as writer:
                writer.write_table(table, max_chunksize=1 << 20)

        def get(i: int) -> Any:  # noqa: ANN401
            return clients[i].do_get(flight.Ticket(str(i))).read_all()

        with ThreadPoolExecutor(len(parts)) as pool:

            def on_all(action: Callable[[int], Any]) -> list[Any]:
                return list(pool.map(action, range(len(parts)))) if parts[1:] else [action(0)]

            # A get follows the put of the same size.
            times = repeat(order, lambda: on_all(put if order.action == "put" else get))
            if order.action != "put":
                last = get(len(parts) - 1)["data"].chunks[-1].to_numpy()
                expect_equal(last, parts[-1][-last.size :])
        return times

    try:
        yield measure
    finally:
        pipe.send(None)
        server.join()


_held: dict[str, Any] = {}


def _rpc_put(tensor: Any, device: str) -> None:  # noqa: ANN401
    _held["x"] = tensor.to(device)


def _rpc_get() -> Any:  # noqa: ANN401
    return _held["x"].cpu()


def _rpc_op() -> None:
    import torch  # noqa: PLC0415

    if _held["x"].add_(1).is_cuda:
        torch.cuda.synchronize()


def _join_rpc(rank: int, port: int) -> Any:  # noqa: ANN401
    from torch.distributed import rpc  # noqa: PLC0415 (Flight's server does without it)

    os.environ["TP_SOCKET_IFNAME"] = os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    # TCP alone, on as many connections as TensorPipe likes.
    options = rpc.TensorPipeRpcBackendOptions(
        init_method=f"tcp://127.0.0.1:{port}", _transports=["uv"], _channels=["mpt_uv", "basic"]
    )
    rpc.init_rpc(f"rank{rank}", rank=rank, world_size=2, rpc_backend_options=options)
    return rpc


def _serve_rpc(port: int) -> None:
    _join_rpc(1, port).shutdown()


@contextlib.contextmanager
def torch_rpc(data: Data, device: str) -> Iterator[Contender]:
    """Its server holds the tensor on `device`."""
    import torch  # noqa: PLC0415

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = SPAWN.Process(target=_serve_rpc, args=[port], daemon=True)
    server.start()
    rpc = _join_rpc(0, port)

    def measure(order: Order) -> Times:
        if order.action == "op":
            rpc.rpc_sync(1, _rpc_put, (torch.zeros(SMALL_ELEMENTS), device))
            times = repeat(order, lambda: rpc.rpc_sync(1, _rpc_op))
            np.testing.assert_array_equal(rpc.rpc_sync(1, _rpc_get), len(times.each) + 1)
            return times
        tensor = torch.from_numpy(data[: order.size])
        if order.action == "put":
            return repeat(order, lambda: rpc.rpc_sync(1, _rpc_put, (tensor, device)))
        # A get follows the put of the same size.
        received: list[Any] = [None]
        times = repeat(order, lambda: received.__setitem__(0, rpc.rpc_sync(1, _rpc_get)))
        expect_equal(received[0].numpy(), tensor.numpy())
        return times

    try:
        yield measure
    finally:
        rpc.shutdown()
        server.join()


def local_torch(device: str) -> Contender:
    """PyTorch in this process: copies from and to pinned memory, and a loop of eager ops."""
    import torch  # noqa: PLC0415

    def measure(order: Order) -> Times:
        if order.action == "op":
            tensors = [torch.zeros(SMALL_ELEMENTS, device=device) for _ in range(order.size)]

            def work() -> object:
                for tensor in tensors:
                    tensor.add_(1)
                return tensors
        else:
            pinned = torch.randint(256, [order.size], dtype=torch.uint8)
            pinned = pinned if device == "cpu" else pinned.pin_memory()
            held = pinned.to(device, copy=True)

            def work() -> object:
                return held.copy_(pinned) if order.action == "put" else pinned.copy_(held)

        return repeat(order, lambda: (work(), device == "cpu" or torch.cuda.synchronize()))

    return measure
