"""The blocking client, which runs the coroutines of an `AsyncClient` without an event loop."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tensorhold._async_client import AsyncClient, check_settings
from tensorhold._channel import Channel
from tensorhold._credentials import Credentials, Tls
from tensorhold._drivers import Blocking, blocking
from tensorhold._errors import NotFoundError
from tensorhold._expression import Expression
from tensorhold._handle import Handle
from tensorhold._pipeline import Pipeline
from tensorhold._requests import Attribute, Operand

if TYPE_CHECKING:
    from typing_extensions import Self


def connect(
    address: str = "127.0.0.1:50051",
    *,
    timeout: float | None = None,
    retry_for: float = 10,
    connections: int = 8,
    shared_memory: bool = True,
    express: bool = True,
    token: str | None = None,
    tls: bool | Tls = False,
) -> Client:
    """Returns a client for the server at HOST:PORT or unix:PATH. It connects on first use.

    Args:
        address: The server.
        timeout: The deadline of each call in seconds, retries included. By default there is none.
        retry_for: How many seconds a call may pause in all, between retries after the connection
            has failed. A retried write counts once.
        connections: How many stripes of a large transfer move at once, each on a connection of its
            own: 1 to 64.
        shared_memory: Whether to use it, if the server is on this machine.
        express: Whether to use express connections, if the server takes them. They are faster than
            gRPC's, and are never used with TLS.
        token: A bearer token, for a server that has tokens.
        tls: True for TLS with the authorities that gRPC trusts, or a `Tls` with your own files.
    """
    settings = check_settings(
        address,
        timeout,
        retry_for,
        connections,
        shared_memory,
        express,
        Credentials.load(token, tls),
    )
    return Client(Channel(settings, Blocking()))


class Client:
    """A connection to a server, which threads may share. Every failure raises `Error`.

    A name that ends in "/" is a group: it stands for every array whose name starts with it.

    The calls that write share these options:
        preconditions: The versions that arrays or groups must have, with 0 for "must not exist".
        ttl: Has what the call makes or replaces deleted after so many seconds.
        scratch: Has it deleted when this client closes, dies or loses its connection.
        request_id: Makes the write count once, even if another process sends it, for as long as the
            server remembers it: 10 minutes, unless it is very busy.
    """

    def __init__(self, channel: Channel) -> None:
        """Use `connect` instead."""
        self._core = AsyncClient(channel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"tensorhold.connect({self._core._channel.settings.address!r})"

    def __contains__(self, name: str) -> bool:
        try:
            self.stat(name)
        except NotFoundError:
            return False
        return True

    __iter__ = None  # Otherwise Python would ask for the items 0, 1, ...

    def __getitem__(self, name: str) -> Handle:
        """Returns a handle for an array or a group, without asking whether it exists."""
        return self._core[name]

    def __setitem__(self, name: str, value: object) -> None:
        # Python ends `hold[name] += 1` by assigning the array to itself.
        if not isinstance(value, Handle) or self._core._expression_of(value) != Expression(name):
            self.put(name, value)

    def __delitem__(self, name: str) -> None:
        self.delete(name)

    def apply(self, op: str, *inputs: Operand, **attributes: Attribute) -> Handle:
        """Returns a handle for the result of any op with one output, and sends nothing yet."""
        return self._core.apply(op, *inputs, **attributes)

    def pipeline(self) -> Pipeline:
        """Returns a pipeline for many small requests, to use in a `with` block."""
        return Pipeline(self._core._calls)

    close = blocking(AsyncClient.close)
    put = blocking(AsyncClient.put)
    contribute = blocking(AsyncClient.contribute)
    get = blocking(AsyncClient.get)
    allocate = blocking(AsyncClient.allocate)
    wait = blocking(AsyncClient.wait)
    run = blocking(AsyncClient.run)
    execute = blocking(AsyncClient.execute)
    rename = blocking(AsyncClient.rename)
    delete = blocking(AsyncClient.delete)
    stat = blocking(AsyncClient.stat)
    list = blocking(AsyncClient.list)
    snapshot = blocking(AsyncClient.snapshot)
    info = blocking(AsyncClient.info)
    stats = blocking(AsyncClient.stats)
    ops = blocking(AsyncClient.ops)
