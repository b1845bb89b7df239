"""Ops across several servers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from tensorhold._async_client import AsyncClient, check_settings
from tensorhold._channel import Channel, Settings
from tensorhold._client import Client
from tensorhold._credentials import Credentials, Tls
from tensorhold._drivers import Asyncio, Blocking, Driver, blocking
from tensorhold._errors import InvalidArgumentError
from tensorhold._members import Members
from tensorhold._requests import Attribute, check_name, encode_attributes
from tensorhold.v1 import tensorhold_pb2 as pb

if TYPE_CHECKING:
    from typing_extensions import Self

_Client = TypeVar("_Client", Client, AsyncClient)

_DEFAULT_TIMEOUT = 60


@dataclass(frozen=True)
class CollectiveReport:
    """How a collective ran."""

    versions: tuple[int, ...]
    """Of the output on each server."""
    library: str
    """"nccl" or "gloo"."""
    fallback: str
    """Why NCCL cannot be used, if it has been tried."""


def connect_cluster(
    addresses: Iterable[str],
    *,
    timeout: float | None = None,
    retry_for: float = 10,
    connections: int = 8,
    shared_memory: bool = True,
    express: bool = True,
    token: str | None = None,
    tls: bool | Tls = False,
) -> Cluster:
    """Returns a cluster of servers, each of which was started with `--cluster-interface`.

    The options are those of `connect`, for all of them. Without a timeout, a collective may take
    60 seconds.
    """
    credentials = Credentials.load(token, tls)
    return Cluster(
        _settings(addresses, timeout, retry_for, connections, shared_memory, express, credentials)
    )


def connect_cluster_async(
    addresses: Iterable[str],
    *,
    timeout: float | None = None,
    retry_for: float = 10,
    connections: int = 8,
    shared_memory: bool = True,
    express: bool = True,
    token: str | None = None,
    tls: bool | Tls = False,
) -> AsyncCluster:
    """Returns a cluster for asyncio. It takes the arguments of `connect_cluster`."""
    credentials = Credentials.load(token, tls)
    return AsyncCluster(
        _settings(addresses, timeout, retry_for, connections, shared_memory, express, credentials)
    )


def _settings(addresses: Iterable[str], *options: Any) -> list[Settings]:  # noqa: ANN401
    if isinstance(addresses, str) or not (listed := list(addresses)):
        raise InvalidArgumentError("a cluster takes a list of one or more addresses")
    return [check_settings(address, *options) for address in listed]


class _Core(Generic[_Client]):
    """The logic of both kinds of cluster, which differ in their clients."""

    def __init__(
        self, settings: Sequence[Settings], driver: Driver, wrap: Callable[[Channel], _Client]
    ) -> None:
        self._driver = driver
        self.servers: tuple[_Client, ...] = tuple(wrap(Channel(x, driver)) for x in settings)
        """A client of each server, in the order of their addresses."""
        timeout = settings[0].timeout
        self._members = Members(
            [Channel(x, Blocking()) for x in settings],
            _DEFAULT_TIMEOUT if timeout is None else timeout,
        )

    async def average(
        self, name: str, output: str | None = None, *, weights: Sequence[float] | None = None
    ) -> CollectiveReport:
        """Gives every server the mean of their arrays, with a weight for each server."""
        return await self.run("average", name, output, weights=weights)

    async def accumulate(
        self, name: str, output: str | None = None, *, weights: Sequence[float] | None = None
    ) -> CollectiveReport:
        """Gives every server the sum of their arrays, with a weight for each server."""
        return await self.run("accumulate", name, output, weights=weights)

    async def broadcast(
        self, name: str, output: str | None = None, *, source: int = 0
    ) -> CollectiveReport:
        """Gives every server the arrays of the one at the place `source`. The rest need none."""
        return await self.run("broadcast", name, output, source=source)

    async def concat(
        self, name: str, output: str | None = None, *, axis: int = 0
    ) -> CollectiveReport:
        """Gives every server all their arrays, joined in the order of the servers."""
        return await self.run("concat", name, output, axis=axis)

    async def run(
        self, /, op: str, name: str, output: str | None = None, **attributes: Attribute
    ) -> CollectiveReport:
        """Runs any of them, by name."""
        request = pb.Op(
            name=op,
            inputs=[pb.Operand(name=check_name(name))],
            outputs=[] if output is None else [pb.Operand(name=check_name(output))],
            attributes=encode_attributes(attributes),
        )
        attempt = self._members.new_attempt()
        replies = await self._driver.run(
            lambda: self._members.run(request, attempt), attempt.cancel
        )
        versions = tuple(reply.version for reply in replies)
        return CollectiveReport(versions, replies[0].library, replies[0].fallback)


class AsyncCluster(_Core[AsyncClient]):
    """A `Cluster` whose calls are awaited. Cancelling a task cancels its collective."""

    def __init__(self, settings: Sequence[Settings]) -> None:
        """Use `connect_cluster_async` instead."""
        super().__init__(settings, Asyncio(), AsyncClient)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Ends the cluster, and closes its clients."""
        self._members.close()
        for server in self.servers:
            await server.close()


class Cluster:
    """Servers that exchange arrays directly. Threads may share it, and take turns.

    Each op takes an array or a group. Without an output, the result replaces it on every server.

    The servers are introduced on first use, and again after a failure. Nothing is retried, and an
    error's `outcomes` says which value each server is left with.
    """

    def __init__(self, settings: Sequence[Settings]) -> None:
        """Use `connect_cluster` instead."""
        self._core = _Core(settings, Blocking(), Client)
        self.servers = self._core.servers
        """A client of each server, in the order of their addresses."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the cluster, and closes its clients."""
        self._core._members.close()
        for server in self.servers:
            server.close()

    average = blocking(_Core[Client].average)
    accumulate = blocking(_Core[Client].accumulate)
    broadcast = blocking(_Core[Client].broadcast)
    concat = blocking(_Core[Client].concat)
    run = blocking(_Core[Client].run)
