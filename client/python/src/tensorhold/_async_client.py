"""The asyncio client, which has the logic of the blocking one too."""

from __future__ import annotations

import builtins
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import numpy.typing as npt

from tensorhold import _replies, _requests
from tensorhold._arrays import Array, check_dtype, to_dense
from tensorhold._calls import Calls
from tensorhold._channel import Attempt, Channel, Settings
from tensorhold._credentials import Credentials, Tls
from tensorhold._drivers import Asyncio
from tensorhold._errors import DeadlineExceededError, InvalidArgumentError
from tensorhold._expression import Expression, expression_of
from tensorhold._frameworks import check_framework, to_torch
from tensorhold._handle import Handle, check_owner, make_call
from tensorhold._lowering import Lowering
from tensorhold._pipeline import AsyncPipeline
from tensorhold._replies import (
    ArrayInfo,
    Arrival,
    GroupInfo,
    OpInfo,
    OpReport,
    Response,
    ServerInfo,
    SnapshotInfo,
    Stats,
)
from tensorhold._requests import (
    Attribute,
    Op,
    Operand,
    Output,
    check_name,
    check_seconds,
    check_unsigned,
)
from tensorhold._tape import keep_freed_memory
from tensorhold.v1 import tensorhold_pb2 as pb

if TYPE_CHECKING:
    from typing_extensions import Self


# What `contribute` calls its model, for the length of the upload.
_CONTRIBUTION = "~contribution/"

_MAX_CONNECTIONS = 64


def connect_async(
    address: str = "127.0.0.1:50051",
    *,
    timeout: float | None = None,
    retry_for: float = 10,
    connections: int = 8,
    shared_memory: bool = True,
    express: bool = True,
    token: str | None = None,
    tls: bool | Tls = False,
) -> AsyncClient:
    """Returns a client for asyncio. It takes the arguments of `connect`."""
    settings = check_settings(
        address,
        timeout,
        retry_for,
        connections,
        shared_memory,
        express,
        Credentials.load(token, tls),
    )
    return AsyncClient(Channel(settings, Asyncio()))


def check_settings(  # noqa: PLR0917
    address: str,
    timeout: float | None,
    retry_for: float,
    connections: int,
    shared_memory: bool,
    express: bool,
    credentials: Credentials,
) -> Settings:
    """Checks the arguments of `connect`."""
    if not 1 <= check_unsigned(connections, "connections") <= _MAX_CONNECTIONS:
        raise InvalidArgumentError(
            f"a client has 1 to {_MAX_CONNECTIONS} connections, not {connections}"
        )
    retry_for = check_seconds(retry_for, "retry_for") or 0
    return Settings(
        address,
        check_seconds(timeout, "timeout"),
        retry_for,
        connections,
        shared_memory,
        express,
        credentials,
    )


def _to_members(name: str, value: object) -> dict[str, Array]:
    """Returns the arrays to upload, by their full names."""
    is_group = check_name(name).endswith("/")
    if is_group != isinstance(value, Mapping):
        raise InvalidArgumentError(
            f"{name!r} names a group, so the value must be a mapping, such as a state dict"
            if is_group
            else f"a mapping is stored as a group, so {name!r} must end in '/'"
        )
    members = value if isinstance(value, Mapping) else {"": value}
    return {
        name + check_name(key): to_dense(member, repr(name + key), may_be_column_major=True)
        for key, member in members.items()
    }


class AsyncClient:
    """A `Client` whose calls are awaited. Cancelling a task cancels its call.

    Its handles only build expressions, for `get`, `put` and `run`.
    """

    def __init__(self, channel: Channel) -> None:
        """Use `connect_async` instead."""
        self._channel = channel
        self._calls = Calls(channel)
        keep_freed_memory()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"tensorhold.connect_async({self._channel.settings.address!r})"

    __iter__ = None  # Otherwise Python would ask for the items 0, 1, ...

    def __getitem__(self, name: str) -> Handle:
        """Returns a handle for an array or a group, without asking whether it exists."""
        return Handle(self._calls, Expression(check_name(name)))

    def _expression_of(self, value: str | Handle) -> Expression:
        check_owner(self._calls, value)
        return expression_of(value) or Expression(check_name(value))

    async def close(self) -> None:
        """Closes the connection. The arrays stay on the server, except scratch ones."""
        self._channel.close()
        self._calls.regions.close()

    async def put(
        self,
        name: str,
        value: object,
        *,
        device: str | None = None,
        ops: Iterable[Op] = (),
        temporaries: Iterable[str] = (),
        preconditions: Mapping[str, int] | None = None,
        ttl: float | None = None,
        scratch: bool = False,
        request_id: str | None = None,
    ) -> int:
        """Stores an array, or replaces a group, whole or not at all. Returns the new version.

        Args:
            name: An array or a group.
            value: A NumPy array, a PyTorch tensor, anything with DLPack, or a handle. For a group,
                a mapping of arrays, such as a state dict.
            device: Where to hold it. By default, the GPU with the most room, or else the host.
            ops: Run as in `execute`, in the step that stores the value. If one fails, nothing is.
            temporaries: As in `execute`. With `name` among them, the value only passes through.
        """
        terms = await self._calls.terms(preconditions, ttl, scratch, request_id)
        if isinstance(value, Handle):
            lowering = Lowering(pb.ExecuteRequest(**terms))
            lowering.assign(check_name(name), self._expression_of(value), device)
            self._calls.extend(lowering, ops, temporaries)
            return (await self._calls.execute(lowering)).version
        arrays = _to_members(name, value)
        group = name if name.endswith("/") else ""
        options = pb.PutOptions(device=check_name(device or ""), replace_group=group, **terms)
        return await self._calls.put(
            arrays, self._calls.extend(Lowering(options), ops, temporaries)
        )

    async def contribute(
        self,
        name: str,
        model: Mapping[str, object],
        *,
        weight: float = 1,
        contributor: str | None = None,
        preconditions: Mapping[str, int] | None = None,
        ttl: float | None = None,
        scratch: bool = False,
        request_id: str | None = None,
    ) -> int:
        """Adds a model to a running sum, whole or not at all. Returns the sum's new version.

        The server keeps no copy of the model, and refuses one with a NaN or an infinity. The op
        `running_mean` gives the mean, and `wait(name, contributions=K)` waits for K models.

        Args:
            name: The running sum, which is a group.
            model: As for `put`.
            weight: Positive.
            contributor: Who it is from. Each may contribute once.
            ttl: Like `scratch`, it is for the whole sum, and counts only in the first contribution.
        """
        if not isinstance(model, Mapping):
            raise InvalidArgumentError("a contribution must be a mapping, such as a state dict")
        op = Op("contribute", [_CONTRIBUTION], [name], weight=weight, contributor=contributor)
        terms = await self._calls.terms(preconditions, ttl, scratch, request_id)
        lowering = self._calls.extend(Lowering(pb.PutOptions(**terms)), [op], [_CONTRIBUTION])
        return await self._calls.put(_to_members(_CONTRIBUTION, model), lowering)

    async def get(
        self,
        name: str | Handle,
        *,
        out: object = None,
        framework: Literal["numpy", "torch"] = "numpy",
    ) -> Any:  # noqa: ANN401
        """Returns an array; or, for a group, a dict of them as they were at one moment.

        Args:
            name: An array, a group, or a handle. Of a view, only its own elements travel.
            out: Is filled and returned instead: a row-major NumPy array or tensor on the host, of
                the same dtype and shape; or for a group, a mapping of them. If it is not refused
                and the call still fails, it holds anything; and if it is from `allocate`, the
                server may yet write to it, so use another.
            framework: Whose arrays to make.
        """
        if framework != "numpy":
            check_framework(framework)
        value = await self._calls.download(self._expression_of(name), out)
        if out is not None:
            return out
        if framework == "numpy":
            return value
        if isinstance(value, dict):
            return {member: to_torch(array) for member, array in value.items()}
        return to_torch(value)

    async def allocate(self, shape: int | Sequence[int], dtype: npt.DTypeLike = float) -> Array:
        """Returns an array like `np.empty`'s, in memory that the server shares if it can.

        A `put` of such an array, or a `get` into it, takes no copy on the host. Its memory counts
        against the server's limit for the host while any view of it is left.
        """
        try:
            hollow = np.broadcast_to(np.empty((), dtype), shape)
        except (TypeError, ValueError) as error:
            raise InvalidArgumentError(f"cannot allocate {shape!r} of {dtype!r}: {error}") from None
        kind = check_dtype(hollow.dtype, "the array")
        size = math.prod(hollow.shape) * kind.itemsize
        regions = self._calls.regions
        region = (
            await self._channel.perform(lambda tried: regions.allocate(tried, size))
            if size
            else None
        )
        if region is None:
            return np.empty(hollow.shape, kind)
        return np.frombuffer(region, kind).reshape(hollow.shape)

    async def wait(
        self,
        name: str,
        *,
        newer_than: int = 0,
        groups: int | None = None,
        arrays: int | None = None,
        contributions: int | None = None,
        timeout: float | None = None,
    ) -> Arrival:
        """Blocks until an array or a group exists, or holds enough.

        Args:
            name: An array or a group.
            newer_than: Arrays of this version or an older one are treated as missing.
            groups: Waits for so many groups directly in `name`.
            arrays: Waits for so many arrays in it, at any depth.
            contributions: Waits for so many to it, a running sum.
            timeout: Raises `DeadlineExceededError` after so many seconds. By default the client's.
        """
        asked = {"groups": groups, "arrays": arrays, "contributions": contributions}
        counts = {noun: check_unsigned(n, noun) for noun, n in asked.items() if n is not None}
        if 0 in counts.values():
            raise InvalidArgumentError("a wait cannot be for 0 groups, arrays or contributions")
        if timeout == 0:
            raise InvalidArgumentError("no call fits in a timeout of 0; use stat to look at once")
        request = pb.WaitRequest(
            name=check_name(name),
            newer_than=check_unsigned(newer_than, "newer_than"),
            **counts,
        )
        try:
            reply = await self._channel.call(
                "Wait", request, pb.WaitResponse, check_seconds(timeout, "timeout")
            )
        except DeadlineExceededError:
            count = "".join(f"{n} {noun} in " for noun, n in counts.items())
            age = f", newer than version {newer_than}" if newer_than else ""
            raise DeadlineExceededError(f"timed out waiting for {count}{name!r}{age}") from None
        return Arrival(reply.version, tuple(reply.names))

    def apply(self, op: str, *inputs: Operand, **attributes: Attribute) -> Handle:
        """Returns a handle for the result of any op with one output, and sends nothing yet."""
        return make_call(self._calls, op, inputs, attributes)

    async def run(
        self,
        /,
        op: str,
        inputs: Sequence[Operand] = (),
        outputs: Sequence[Output] = (),
        *,
        device: str | None = None,
        preconditions: Mapping[str, int] | None = None,
        ttl: float | None = None,
        scratch: bool = False,
        request_id: str | None = None,
        **attributes: Attribute,
    ) -> OpReport:
        """Runs one op, and says where it ran.

        Args:
            op: One of `ops()`.
            inputs: Names of arrays or groups, handles, numbers, or NumPy arrays.
            outputs: Names of arrays or groups, or handles for views of them.
            device: Where to run and to hold new outputs. By default, where most input bytes are.
            **attributes: The op's attributes.
        """
        response = await self.execute(
            [Op(op, inputs, outputs, attributes, device)],
            preconditions=preconditions,
            ttl=ttl,
            scratch=scratch,
            request_id=request_id,
        )
        return response.reports[0]

    async def execute(
        self,
        ops: Iterable[Op],
        *,
        temporaries: Iterable[str] = (),
        fetch: Iterable[str] = (),
        preconditions: Mapping[str, int] | None = None,
        ttl: float | None = None,
        scratch: bool = False,
        request_id: str | None = None,
    ) -> Response:
        """Runs a list of ops, all or nothing, isolated from every other call.

        Args:
            ops: Each sees what the earlier ones wrote.
            temporaries: Names and groups that are private to this call, and never stored.
            fetch: Arrays and groups to return as they are after the last op, up to 2 MiB.
        """
        terms = await self._calls.terms(preconditions, ttl, scratch, request_id)
        return await self._calls.execute(self._calls.prepare(ops, terms, temporaries, fetch))

    def pipeline(self) -> AsyncPipeline:
        """Returns a pipeline for many small requests, to use in an `async with` block."""
        return AsyncPipeline(self._calls)

    async def rename(
        self,
        old: str,
        new: str,
        *,
        preconditions: Mapping[str, int] | None = None,
        ttl: float | None = None,
        scratch: bool = False,
        request_id: str | None = None,
    ) -> int:
        """Gives an array or a group another name, replacing whatever had it."""
        terms = await self._calls.terms(preconditions, ttl, scratch, request_id)
        lowering = self._calls.prepare([Op("rename", [check_name(old)], [new])], terms)
        return (await self._calls.execute(lowering)).version

    async def delete(
        self,
        *names: str,
        missing_ok: bool = False,
        preconditions: Mapping[str, int] | None = None,
        request_id: str | None = None,
    ) -> int:
        """Deletes arrays and groups, all or nothing. Returns the number of arrays."""
        request = pb.DeleteRequest(
            names=_requests.encode_names(names),
            missing_ok=missing_ok,
            **await self._calls.terms(preconditions, request_id=request_id),
        )
        return (await self._channel.call("Delete", request, pb.DeleteResponse)).deleted_count

    async def stat(self, name: str) -> ArrayInfo | GroupInfo:
        """Describes an array or a group."""
        request = pb.StatRequest(name=check_name(name))
        return _replies.decode_stat(await self._channel.call("Stat", request, pb.StatResponse))

    async def list(self, prefix: str = "") -> builtins.list[ArrayInfo]:
        """Describes the arrays whose names start with `prefix`, in order, as at one moment."""
        request = pb.ListRequest(prefix=check_name(prefix))

        def receive(attempt: Attempt) -> builtins.list[ArrayInfo]:
            with attempt.stream("List", request) as replies:
                messages = map(pb.ListResponse.FromString, replies)
                return [_replies.decode_array_info(x) for m in messages for x in m.arrays]

        return await self._channel.perform(receive)

    async def snapshot(self) -> SnapshotInfo:
        """Returns once the server's data directory has every write that has been answered."""
        reply = await self._channel.call("Snapshot", pb.SnapshotRequest(), pb.SnapshotResponse)
        return _replies.decode_snapshot_info(reply)

    async def info(self) -> ServerInfo:
        """Describes the server, its devices and their links."""
        return _replies.decode_server_info(await self._channel.describe_server())

    async def stats(self) -> Stats:
        """Counts what the server has done since it started, for all its clients."""
        reply = await self._channel.call("GetStats", pb.GetStatsRequest(), pb.GetStatsResponse)
        return _replies.decode_stats(reply)

    async def ops(self) -> builtins.list[OpInfo]:
        """Lists the ops that the server runs."""
        reply = await self._channel.call("ListOps", pb.ListOpsRequest(), pb.ListOpsResponse)
        return [_replies.decode_op_info(op) for op in reply.ops]
