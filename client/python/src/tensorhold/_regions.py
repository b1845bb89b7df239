"""A client's end of the memory that it shares with its server."""

import contextlib
import mmap
import os
import socket
import sys
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import grpc
import numpy as np

from tensorhold import _forks
from tensorhold._channel import Attempt, HeldCall
from tensorhold._tape import Run
from tensorhold.v1 import tensorhold_pb2 as pb

_SOCKET_PREFIX = "tensorhold-"
_PATIENCE_SECONDS = 5

# Linux's values. A Python that was built against old headers, as conda's is, lacks their names.
_F_GET_SEALS = 1034
_F_SEAL_SHRINK = 2


def address_of(run: Run) -> int:
    """Returns where the bytes are."""
    return int(run.__array_interface__["data"][0])


class Region(mmap.mmap):
    """Mapped memory, and the call that has the server keep it. It lasts while any array uses it.

    Once that call has ended, it is ordinary memory.
    """

    ticket: str
    call: HeldCall
    address: int

    def __del__(self) -> None:
        if hasattr(self, "call"):
            self.call.cancel()

    def as_run(self) -> Run:
        """Returns all its bytes."""
        return np.frombuffer(self, np.uint8)


class Regions:
    """The regions of one client, whose threads may share this."""

    def __init__(self, is_wanted: bool) -> None:
        self._is_wanted = is_wanted
        self._is_possible = is_wanted and sys.platform == "linux"
        self._lock = threading.Lock()
        self._allocated: weakref.WeakSet[Region] = weakref.WeakSet()
        self._idle_buffers: list[Region] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Regions, (self._is_wanted,)

    def close(self) -> None:
        """Frees the client's own buffers."""
        self._idle_buffers.clear()

    def allocate(self, attempt: Attempt, size: int) -> Region | None:
        """Returns memory for the user's arrays, unless this client cannot share any."""
        if (region := self._open(attempt, size, if_spare=False)) is not None:
            with self._lock:
                self._allocated.add(region)
        return region

    def allocated(self) -> list[Region]:
        """Returns the user's regions that are open, in the order of their addresses."""
        with self._lock:
            regions = [region for region in self._allocated if region.call.is_active()]
        return sorted(regions, key=lambda region: region.address)

    @contextlib.contextmanager
    def buffers(self, attempt: Attempt, size: int) -> Iterator[Region | None]:
        """Lends memory for data on its way, always of one size, if the server can spare it."""
        region = None
        with contextlib.suppress(IndexError):
            while region is None or not region.call.is_active():
                region = self._idle_buffers.pop()
        if region is None or not region.call.is_active():
            region = self._open_spare(attempt, size)
        try:
            yield region
        except BaseException:
            # The server may still write to it, so it is not used again.
            if region is not None:
                region.call.cancel()
            raise
        if region is not None:
            self._idle_buffers.append(region)

    def _open_spare(self, attempt: Attempt, size: int) -> Region | None:
        try:
            return self._open(attempt, size, if_spare=True)
        except grpc.RpcError as error:
            # A server with no room for another holder of memory has none to spare.
            if error.code() != grpc.StatusCode.RESOURCE_EXHAUSTED:
                raise
            return None

    def _open(self, attempt: Attempt, size: int, *, if_spare: bool) -> Region | None:
        if not self._is_possible:
            return None
        desk = _connect(attempt.describe_server().shared_memory_socket)
        if desk is None:
            self._is_possible = False
            return None
        with desk:
            request = pb.OpenSharedMemoryRequest(size_bytes=size, if_spare=if_spare)
            reply, call = attempt.hold_open("OpenSharedMemory", request)
            if not (ticket := pb.OpenSharedMemoryResponse.FromString(reply).ticket):
                return None
            region = _fetch(desk, ticket, size)
        if region is None:
            self._is_possible = not call.is_active()  # Otherwise this machine forbids it.
            call.cancel()
            return None
        region.ticket, region.call, region.address = ticket, call, address_of(region.as_run())
        _forks.note_use(region)
        if if_spare:
            region.madvise(mmap.MADV_DONTFORK)
        return region


def _connect(name: str) -> socket.socket | None:
    """A server must not send its clients to any other socket on their machines."""
    if not name.startswith(_SOCKET_PREFIX):
        return None
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as desk:
        desk.bind("")
        desk.connect("\0" + name)
        desk.settimeout(_PATIENCE_SECONDS)
        return desk.dup()
    return None


def _fetch(desk: socket.socket, ticket: str, size: int) -> Region | None:
    import fcntl  # noqa: PLC0415 (not every system has it)

    with contextlib.suppress(OSError), contextlib.ExitStack() as files:
        desk.send(ticket.encode())
        for file in socket.recv_fds(desk, 1, 1)[1]:
            files.callback(os.close, file)
            # Touching a file that can shrink could kill this process.
            is_sealed = fcntl.fcntl(file, _F_GET_SEALS) & _F_SEAL_SHRINK
            if is_sealed and os.fstat(file).st_size == size:
                return Region(file, size, mmap.MAP_SHARED | mmap.MAP_POPULATE)
    return None
