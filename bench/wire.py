"""Times transfers and small requests on loopback, beside raw gRPC, Arrow Flight and torch RPC."""

import argparse
import contextlib
import functools
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

import chart
import tensorhold
import wire_contenders as contenders
from serving import start_server
from wire_contenders import Contender, Data, Order, Times

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
SIZES = {"1 KiB": KIB, "1 MiB": MIB, "32 MiB": 32 * MIB, "512 MiB": 512 * MIB, "4 GiB": 4 * GIB}
TARGET_SIZE = 512 * MIB
CONNECTIONS = {1: "1 connection", 4: "4 connections", 8: "8 connections"}
CLIENTS = 1, 4, 16, 64
CLIENT_BYTES = 8 * MIB
MANY_OPS = 1000
TURNS = 7
TABLES = "latency", "connections", "sizes", "clients", "targets"

CPP, PYTHON = "C++, TCP", "Python, TCP"
CPP_GRPC, PYTHON_GRPC = "C++, gRPC alone", "Python, gRPC alone"
RAW, FLIGHT, RPC, LOCAL = "Raw gRPC", "Arrow Flight", "torch RPC", "PyTorch, in process"
WAYS = {
    "tcp": "TCP",
    "grpc": "gRPC alone",
    "shared": "shared memory",
    "direct": "`allocate`d array",
}


def number(value: float) -> str:
    """Shows three digits."""
    return f"{value:.3g}" if value < 999.5 else f"{value:,.0f}"


def print_table(title: str, headings: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    """Prints each row as soon as it is there."""
    headings = list(headings)
    print(f"\n{title}\n\n| {' | '.join(headings)} |\n|---|{'--:|' * (len(headings) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


class Race:
    """The contenders. Each thing is measured once, when it is first asked for."""

    def __init__(self, everyone: dict[str, Contender], address: str, data: Data) -> None:
        self._address = address
        self._data = data
        self._everyone = everyone
        self.times = functools.cache(lambda name, order: everyone[name](order))

    def speeds(
        self, name: str, size: int, connections: int = 0, get: str = "get"
    ) -> tuple[float, ...]:
        """Returns the GB/s of a put and of a get. Flight's default is one stream."""
        connections = connections or (1 if name == FLIGHT else 8)
        repeats = 1 if size > GIB else 3
        orders = (Order(action, size, connections, min_repeats=repeats) for action in ("put", get))
        return tuple(size / self.times(name, order).median / 1e9 for order in orders)

    def latency(self, name: str, action: str = "op") -> Times:
        """Of one small op at a time."""
        return self.times(name, Order(action, min_repeats=1000))

    def op_seconds(self, name: str, action: str = "op") -> float:
        """Of each of many small ops."""
        return self.times(name, Order(action, MANY_OPS)).median / MANY_OPS

    def _cell(self, name: str, size: int, connections: int = 0, get: str = "get") -> str:
        return " / ".join(map(number, self.speeds(name, size, connections, get)))

    def print_sizes(self, sizes: dict[str, int]) -> None:
        """Everyone with its defaults."""
        ours = [f"{language}, {way}" for way in WAYS.values() for language in ("C++", "Python")]
        rows = [
            [name, *(self._cell(name, size) for size in sizes.values())]
            for name in [RAW, FLIGHT, RPC, *ours]
        ]
        print_table("GB/s, put / get", ["", *sizes], rows)
        print_table(
            "GB/s at 512 MiB, put / get into a new array",
            ["", "512 MiB"],
            ([name, self._cell(name, TARGET_SIZE, get="get-new")] for name in ours[:-2]),
        )

    def print_connections(self) -> None:
        """TCP against TCP."""
        rows = (
            [name, *(self._cell(name, TARGET_SIZE, count) for count in CONNECTIONS)]
            for name in [RAW, FLIGHT, CPP, CPP_GRPC, PYTHON, PYTHON_GRPC]
        )
        print_table("GB/s at 512 MiB, put / get", ["Connections", *map(str, CONNECTIONS)], rows)

    def print_latencies(self) -> None:
        """Of one small op, and of many."""
        cases = {
            "Raw gRPC, unary echo": (RAW, "op"),
            "C++, `execute`": (CPP, "op"),
            "Raw gRPC, echo on a stream": (RAW, "pipeline"),
            "C++, pipeline": (CPP, "pipeline"),
            "torch RPC": (RPC, "op"),
            "Raw gRPC, unary echo from Python": ("grpcio", "op"),
            "Python, `execute`": (PYTHON, "op"),
            "Python, `execute` by gRPC alone": (PYTHON_GRPC, "op"),
            "Python, asyncio": ("asyncio", "op"),
            "Python, pipeline": (PYTHON, "pipeline"),
        }
        times = {label: self.latency(*case) for label, case in cases.items()}
        with self._bulk_upload():
            for label, name in [("C++", CPP), ("Python", PYTHON)]:
                busy = self._everyone[name](Order("op", seconds=1))
                times[f"{label}, `execute` beside a bulk `put`"] = busy
        rows = (
            [label, *(number(x * 1e6) for x in np.percentile(taken.each, [50, 99]))]
            for label, taken in times.items()
        )
        print_table("One small op, in µs", ["", "p50", "p99"], rows)

        many = {
            "PyTorch, an eager loop in process": (LOCAL, "op"),
            "C++, one request": (CPP, "op"),
            "C++, one request, all on one array": (CPP, "chain"),
            "C++, one op on the group": (CPP, "group"),
            "C++, pipeline": (CPP, "pipeline"),
            "Python, one request": (PYTHON, "op"),
            "Python, pipeline": (PYTHON, "pipeline"),
        }
        rows = ([label, number(self.op_seconds(*case) * 1e6)] for label, case in many.items())
        print_table(f"{MANY_OPS} small ops", ["", "µs for each"], rows)

    @contextlib.contextmanager
    def _bulk_upload(self) -> Iterator[None]:
        stop = threading.Event()

        def upload() -> None:
            with tensorhold.connect(self._address, shared_memory=False) as hold:
                while not stop.is_set():
                    hold.put("bulk", self._data[:TARGET_SIZE])
                hold.delete("bulk")

        (thread := threading.Thread(target=upload)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def print_clients(self) -> None:
        """All clients together."""

        def rate(name: str, action: str, size: int, clients: int) -> float:
            times = self.times(name, Order(action, size, 1 if name == RAW else 8, clients))
            return len(times.each) * size / times.wall

        def transfers(name: str, clients: int) -> str:
            if name == FLIGHT:
                return self._cell(FLIGHT, clients * CLIENT_BYTES, clients)
            return " / ".join(
                number(rate(name, x, CLIENT_BYTES, clients) / 1e9) for x in ("put", "get")
            )

        rows = [
            [f"{name}: GB/s, put / get", *(transfers(name, count) for count in CLIENTS)]
            for name in (RAW, FLIGHT, CPP, CPP_GRPC, "C++, shared memory")
        ]
        rows += [
            [f"{name}: requests a second", *(number(rate(name, "op", 1, n)) for n in CLIENTS)]
            for name in (RAW, CPP)
        ]
        print_table(
            "Clients that each move 8 MiB, or run one op", ["Clients", *map(str, CLIENTS)], rows
        )

    def _in_turns(self, peer: tuple[str, Order], *ours: tuple[str, Order]) -> tuple[float, ...]:
        """Returns ratios of speeds. For close ones, since a shared machine's speed drifts."""
        turns = [
            [self._everyone[name](order).median for name, order in (peer, *ours)]
            for _ in range(TURNS)
        ]
        return tuple(np.median([np.divide(turn[0], turn[1:]) for turn in turns], axis=0))

    def targets(self) -> Iterator[tuple[str, float, tuple[float, ...]]]:
        """Yields each target, its least ratio, and the ratios that were measured."""

        def ratios(name: str, peer: str, get: str = "get") -> tuple[float, ...]:
            ours = self.speeds(name, TARGET_SIZE, get=get)
            return tuple(np.divide(ours, self.speeds(peer, TARGET_SIZE)))

        for count, label in CONNECTIONS.items():
            put, get = (Order(action, TARGET_SIZE, count) for action in ("put", "get"))
            measured = self._in_turns((RAW, put), (CPP, put), (CPP, get))
            yield f"C++ against a raw upload, {label}", 0.85, measured
        yield "C++ against Flight, defaults", 4, ratios(CPP, FLIGHT)
        for count, label in CONNECTIONS.items():
            orders = (Order(action, TARGET_SIZE, count) for action in ("put", "get"))
            measured = tuple(self._in_turns((FLIGHT, x), (CPP, x))[0] for x in orders)
            yield f"C++ against Flight, {label}", 1, measured
        yield "Python against Flight, defaults", 1, ratios(PYTHON, FLIGHT, get="get-new")
        yield "C++ against torch RPC", 2, ratios(CPP, RPC)
        for language in ("C++", "Python"):
            name = f"{language}, {WAYS['direct']}"
            yield f"{name} against a pinned copy", 0.7, ratios(name, LOCAL)
        name = f"Python, {WAYS['shared']}"
        yield f"{name} against Flight", 5, ratios(name, FLIGHT, get="get-new")

        for action, label in [("op", "`execute`"), ("pipeline", "pipeline")]:
            one = Order(action, min_repeats=1000, seconds=0)
            yield f"C++ {label} against the echo", 1 / 1.3, self._in_turns((RAW, one), (CPP, one))
        one = Order("op")
        yield "Python op against torch RPC", 3, self._in_turns((RPC, one), (PYTHON, one))
        for action, label in [("op", "1,000 arrays"), ("chain", "one array"), ("group", "a group")]:
            measured = self._in_turns(
                (LOCAL, Order("op", MANY_OPS)), (CPP, Order(action, MANY_OPS))
            )
            yield f"C++ batch on {label} against an eager loop", 1, measured

    def print_targets(self) -> None:
        """As ratios of speeds."""
        rows = (
            [
                label,
                f"{least:.2g}",
                " / ".join(f"{x:.2f}" if x >= least else f"**missed** {x:.2f}" for x in got),
            ]
            for label, least, got in self.targets()
        )
        print_table("Targets, as ratios of speeds", ["", "Target", "Measured, put / get"], rows)


def main() -> None:
    """Prints Markdown tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=Path(__file__).parents[1] / "build/bin")
    parser.add_argument("--table", action="append", choices=TABLES, help="by default, all")
    parser.add_argument("--quick", action="store_true", help="leave out 4 GiB, which needs 32 GB")
    parser.add_argument("--chart", type=Path, help="also draw the figures to this SVG file")
    arguments = parser.parse_args()
    sizes = {label: size for label, size in SIZES.items() if size < GIB or not arguments.quick}
    largest = max(sizes.values())
    data = np.tile(
        np.random.default_rng(0).integers(256, size=(64 * MIB) + 8, dtype=np.uint8),
        largest // (64 * MIB),
    )
    spare = np.empty_like(data)

    with contextlib.ExitStack() as stack:
        address = stack.enter_context(start_server(arguments.programs, [])).address
        with tensorhold.connect(address) as hold:
            device = hold.info().devices[:2][-1]
        print(f"Arrays are held on {device.name}: {device.description}")
        timer = stack.enter_context(contenders.cpp_timer(arguments.programs, largest, address))
        everyone = {
            RAW: timer("raw"),
            "grpcio": timer("grpcio"),
            FLIGHT: stack.enter_context(contenders.arrow_flight(data)),
            RPC: stack.enter_context(contenders.torch_rpc(data, device.name)),
            LOCAL: contenders.local_torch(device.name),
            "asyncio": contenders.python_client(address, "asyncio", data, spare),
        }
        for way, label in WAYS.items():
            everyone[f"C++, {label}"] = timer(way)
            everyone[f"Python, {label}"] = contenders.python_client(address, way, data, spare)

        race = Race(everyone, address, data)
        tables = {
            "latency": race.print_latencies,
            "connections": race.print_connections,
            "sizes": lambda: race.print_sizes(sizes),
            "clients": race.print_clients,
            "targets": race.print_targets,
        }
        for table in arguments.table or TABLES:
            tables[table]()
        if arguments.chart:
            shown = [name for name in everyone if name not in (LOCAL, "asyncio", "grpcio")]
            speeds = {name.replace("`", ""): race.speeds(name, TARGET_SIZE) for name in shown}
            chart.draw_speeds(speeds, arguments.chart)


if __name__ == "__main__":
    main()
