"""What the server's replies become. The wire contract documents each field."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorhold._arrays import Array, dtype_of
from tensorhold.v1 import tensorhold_pb2 as pb


@dataclass(frozen=True)
class ArrayInfo:
    """A stored array. `ttl` is what is left of its time to live in seconds, if it has one."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    size_bytes: int
    version: int
    device: str
    ttl: float | None
    scratch: bool


@dataclass(frozen=True)
class GroupInfo:
    """The arrays of a group, together. Its version is that of its newest member."""

    name: str
    array_count: int
    size_bytes: int
    version: int


@dataclass(frozen=True)
class Arrival:
    """The result of `Client.wait`. With a count, `names` has every group or array that counted."""

    version: int
    names: tuple[str, ...]


@dataclass(frozen=True)
class OpReport:
    """Where an op ran. `route` is "host", "local", "peer", "staged", "mixed" or "none"."""

    devices: tuple[str, ...]
    route: str
    peer_bytes: int
    staged_bytes: int
    version: int
    """Of every array that the call wrote, or 0."""


@dataclass(frozen=True)
class Response:
    """The result of `Client.execute`."""

    version: int
    reports: tuple[OpReport, ...]
    fetched: dict[str, Array]


@dataclass(frozen=True)
class DeviceInfo:
    """The host, a GPU, or a logical device on a GPU."""

    name: str
    description: str
    memory_used_bytes: int
    memory_limit_bytes: int


@dataclass(frozen=True)
class LinkInfo:
    """A link between GPUs. `state` is "working", "absent", "disabled" or "faulty"."""

    device: str
    peer: str
    state: str


@dataclass(frozen=True)
class ServerInfo:
    """A server's release, devices and links."""

    version: str
    devices: tuple[DeviceInfo, ...]
    links: tuple[LinkInfo, ...]
    array_count: int
    read_only: bool
    """Whether the client's token forbids writing."""
    prefix: str
    """The group that the client's token is confined to, if any."""


@dataclass(frozen=True)
class SnapshotInfo:
    """What a snapshot holds, and how much of that had to be written."""

    version: int
    array_count: int
    size_bytes: int
    written_array_count: int
    written_bytes: int


@dataclass(frozen=True)
class OpStats:
    """What one op has done on one device, by one route."""

    op: str
    device: str
    route: str
    count: int
    queue_seconds: float
    transfer_seconds: float
    compute_seconds: float


@dataclass(frozen=True)
class Stats:
    """What a server has done since it started."""

    uptime_seconds: float
    calls_in_progress: int
    waits: int
    bytes_by_path: dict[str, int]
    spilled_bytes: int
    recalled_bytes: int
    host_fallbacks: int
    ops: tuple[OpStats, ...]


@dataclass(frozen=True)
class AttributeInfo:
    """An attribute that an op accepts."""

    name: str
    type: str
    summary: str


@dataclass(frozen=True)
class OpInfo:
    """An op. `inputs` and `outputs` give the least and the most, with None for any number."""

    name: str
    summary: str
    inputs: tuple[int, int | None]
    outputs: tuple[int, int | None]
    attributes: tuple[AttributeInfo, ...]
    category: str


@functools.cache
def _word(enum: str, number: int) -> str:
    """Turns ROUTE_PEER into "peer". A newer server may send a value that this client lacks."""
    value = pb.DESCRIPTOR.enum_types_by_name[enum].values_by_number.get(number)
    if value is None:
        return "unknown"
    prefix = re.sub("(?<=.)([A-Z])", r"_\1", enum).lower() + "_"
    return "none" if number == 0 else str(value.name).lower().removeprefix(prefix)


def decode_array_info(info: pb.ArrayInfo) -> ArrayInfo:
    """Decodes the description of an array."""
    return ArrayInfo(
        info.name,
        dtype_of(info.dtype),
        tuple(info.shape),
        info.size_bytes,
        info.version,
        info.device,
        info.ttl_seconds if info.HasField("ttl_seconds") else None,
        info.scratch,
    )


def decode_stat(reply: pb.StatResponse) -> ArrayInfo | GroupInfo:
    """Decodes the reply to Stat."""
    if reply.HasField("array"):
        return decode_array_info(reply.array)
    group = reply.group
    return GroupInfo(group.name, group.array_count, group.size_bytes, group.version)


def decode_response(response: pb.ExecuteResponse, places: Iterable[int]) -> Response:
    """Decodes the reply to Execute, with the reports of the ops at those places."""
    version = response.version
    reports = tuple(
        OpReport(tuple(r.devices), _word("Route", r.route), r.peer_bytes, r.staged_bytes, version)
        for r in map(response.reports.__getitem__, places)
    )
    fetched = {
        f.info.name: np.frombuffer(bytearray(f.data), dtype_of(f.info.dtype)).reshape(f.info.shape)
        for f in response.fetched
    }
    return Response(version, reports, fetched)


def decode_server_info(info: pb.GetServerInfoResponse) -> ServerInfo:
    """Decodes the reply to GetServerInfo."""
    devices = tuple(
        DeviceInfo(d.name, d.description, d.memory_used_bytes, d.memory_limit_bytes)
        for d in info.devices
    )
    links = tuple(LinkInfo(k.device, k.peer, _word("LinkState", k.state)) for k in info.links)
    return ServerInfo(info.version, devices, links, info.array_count, info.read_only, info.prefix)


def decode_snapshot_info(info: pb.SnapshotResponse) -> SnapshotInfo:
    """Decodes the reply to Snapshot."""
    return SnapshotInfo(
        info.version,
        info.array_count,
        info.size_bytes,
        info.written_array_count,
        info.written_bytes,
    )


def decode_stats(stats: pb.GetStatsResponse) -> Stats:
    """Decodes the reply to GetStats."""

    def decode_op(op: pb.OpStats) -> OpStats:
        seconds = (op.queue_seconds, op.transfer_seconds, op.compute_seconds)
        return OpStats(op.op, op.device, _word("Route", op.route), op.count, *seconds)

    return Stats(
        stats.uptime_seconds,
        stats.calls_in_progress,
        stats.waits,
        dict(stats.bytes_by_path),
        stats.spilled_bytes,
        stats.recalled_bytes,
        stats.host_fallbacks,
        tuple(map(decode_op, stats.ops)),
    )


def decode_op_info(op: pb.OpInfo) -> OpInfo:
    """Decodes one entry of the reply to ListOps."""

    def bounds(arity: pb.Arity) -> tuple[int, int | None]:
        return arity.min, None if arity.max < 0 else arity.max

    attributes = tuple(
        AttributeInfo(a.name, _word("AttributeType", a.type), a.summary) for a in op.attributes
    )
    return OpInfo(
        op.name, op.summary, bounds(op.inputs), bounds(op.outputs), attributes, op.category
    )
