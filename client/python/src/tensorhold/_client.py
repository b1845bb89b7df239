"""The blocking client."""

from __future__ import annotations

import builtins
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from tensorhold import _replies, _requests
from tensorhold._arrays import Array, to_dense
from tensorhold._calls import Calls
from tensorhold._channel import Channel
from tensorhold._errors import DeadlineExceededError, InvalidArgumentError, NotFoundError
from tensorhold._expression import Expression, expression_of
from tensorhold._frameworks import check_framework, to_torch
from tensorhold._handle import Handle, check_owner, make_call
from tensorhold._lowering import Lowering
from tensorhold._replies import (
    ArrayInfo,
    Arrival,
    GroupInfo,
    OpInfo,
    OpReport,
    Response,
    ServerInfo,
)
from tensorhold._requests import (
    Attribute,
    Op,
    Operand,
    Output,
    check_name,
    check_seconds,
    check_unsigned,
    listed,
)
from tensorhold.v1 import tensorhold_pb2 as pb

if TYPE_CHECKING:
    from typing_extensions import Self


# What `contribute` calls its model, for the length of the upload.
_CONTRIBUTION = "~contribution/"


def connect(
    address: str = "127.0.0.1:50051", *, timeout: float | None = None, retry_for: float = 10
) -> Client:
    """Returns a client for the server at HOST:PORT. It connects on first use.

    Args:
        address: The server.
        timeout: The deadline of each call in seconds, retries included. By default there is none.
        retry_for: How many seconds a call may pause in all, between retries after the connection
            has failed. A retried write counts once.
    """
    return Client(
        Channel(
            address, check_seconds(timeout, "timeout"), check_seconds(retry_for, "retry_for") or 0
        )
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


class Client:
    """A connection to a server, which threads may share. Every failure raises `Error`.

    A name that ends in "/" is a group: it stands for every array whose name starts with it.

    The calls that write share these options:
        preconditions: The versions that arrays or groups must have, with 0 for "must not exist".
        ttl: Has what the call writes deleted after so many seconds.
        scratch: Has it deleted when this client closes, dies or loses its connection.
        request_id: Makes the write count once within 10 minutes, even if another process sends it.
    """

    def __init__(self, channel: Channel) -> None:
        """Use `connect` instead."""
        self._channel = channel
        self._calls = Calls(channel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"tensorhold.connect({self._channel.address!r})"

    def __contains__(self, name: str) -> bool:
        try:
            self.stat(name)
        except NotFoundError:
            return False
        return True

    def __getitem__(self, name: str) -> Handle:
        """Returns a handle for an array or a group, without asking whether it exists."""
        return Handle(self._calls, Expression(check_name(name)))

    def __setitem__(self, name: str, value: object) -> None:
        # Python ends `hold[name] += 1` by assigning the array to itself.
        if not isinstance(value, Handle) or self._expression_of(value) != Expression(name):
            self.put(name, value)

    def __delitem__(self, name: str) -> None:
        self.delete(name)

    def _expression_of(self, value: str | Handle) -> Expression:
        check_owner(self._calls, value)
        return expression_of(value) or Expression(check_name(value))

    def close(self) -> None:
        """Closes the connection. The arrays stay on the server, except scratch ones."""
        self._channel.close()

    def _terms(
        self,
        preconditions: Mapping[str, int] | None,
        ttl: float | None,
        scratch: bool,
        request_id: str | None,
    ) -> dict[str, Any]:
        """Returns the fields that uploads and requests share."""
        return {
            "preconditions": _requests.encode_preconditions(preconditions),
            "id": _requests.encode_id(request_id),
            "lifetime": pb.Lifetime(
                ttl_seconds=check_seconds(ttl, "ttl"),
                session=self._channel.session() if scratch else 0,
            ),
        }

    def put(
        self,
        name: str,
        value: object,
        *,
        device: str | None = None,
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
        """
        terms = self._terms(preconditions, ttl, scratch, request_id)
        if isinstance(value, Handle):
            lowering = Lowering()
            lowering.assign(check_name(name), self._expression_of(value), device)
            return self._calls.execute(lowering, pb.ExecuteRequest(**terms)).version
        arrays = _to_members(name, value)
        group = name if name.endswith("/") else ""
        return self._calls.upload(
            arrays, pb.UploadOptions(device=check_name(device or ""), replace_group=group, **terms)
        )

    def contribute(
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
        `running_mean` gives the mean, and `wait(name + "weights/", arrays=K)` waits for K models.

        Args:
            name: The running sum, which is a group.
            model: As for `put`.
            weight: Positive.
            contributor: Who it is from. Each may contribute once.
        """
        lowering = Lowering()
        attributes: dict[str, Attribute] = {"weight": weight, "contributor": contributor}
        lowering.add(Op("contribute", [_CONTRIBUTION], [check_name(name)], attributes))
        terms = self._terms(preconditions, ttl, scratch, request_id)
        options = pb.UploadOptions(ops=lowering.ops, temporaries=[_CONTRIBUTION], **terms)
        return self._calls.upload(_to_members(_CONTRIBUTION, model), options)

    def get(self, name: str | Handle, *, framework: Literal["numpy", "torch"] = "numpy") -> Any:  # noqa: ANN401
        """Returns an array; or, for a group, a dict of them as they were at one moment."""
        if framework == "numpy":
            return self._calls.read(self._expression_of(name))
        check_framework(framework)
        value = self.get(name)
        if isinstance(value, dict):
            return {member: to_torch(array) for member, array in value.items()}
        return to_torch(value)

    def wait(
        self,
        name: str,
        *,
        newer_than: int = 0,
        groups: int | None = None,
        arrays: int | None = None,
        timeout: float | None = None,
    ) -> Arrival:
        """Blocks until an array or a group exists, or holds enough.

        Args:
            name: An array or a group.
            newer_than: Arrays of this version or an older one are treated as missing.
            groups: Waits for so many groups directly in `name`.
            arrays: Waits for so many arrays in it, at any depth.
            timeout: Raises `DeadlineExceededError` after so many seconds. By default the client's.
        """
        if 0 in (groups, arrays):
            raise InvalidArgumentError("a wait cannot be for 0 groups or arrays")
        request = pb.WaitRequest(
            name=check_name(name),
            newer_than=check_unsigned(newer_than, "newer_than"),
            groups=check_unsigned(groups or 0, "groups"),
            arrays=check_unsigned(arrays or 0, "arrays"),
        )
        try:
            reply = self._channel.call(
                "Wait", request, pb.WaitResponse, check_seconds(timeout, "timeout")
            )
        except DeadlineExceededError:
            count = f"{groups} groups in " if groups else f"{arrays} arrays in " if arrays else ""
            age = f", newer than version {newer_than}" if newer_than else ""
            raise DeadlineExceededError(f"timed out waiting for {count}{name!r}{age}") from None
        return Arrival(reply.version, tuple(reply.names))

    def apply(self, op: str, *inputs: Operand, **attributes: Attribute) -> Handle:
        """Returns a handle for the result of any op with one output, and sends nothing yet."""
        return make_call(self._calls, op, inputs, attributes)

    def run(
        self,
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
        return self.execute(
            [Op(op, inputs, outputs, attributes, device)],
            preconditions=preconditions,
            ttl=ttl,
            scratch=scratch,
            request_id=request_id,
        ).reports[0]

    def execute(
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
        lowering = Lowering()
        places = []
        for op in ops:
            for operand in (*listed(op.inputs), *listed(op.outputs)):
                check_owner(self._calls, operand)
            places.append(lowering.add(op))
        request = pb.ExecuteRequest(
            temporaries=_requests.encode_names(temporaries),
            fetch=_requests.encode_names(fetch),
            **self._terms(preconditions, ttl, scratch, request_id),
        )
        response = self._calls.execute(lowering, request)
        return dataclasses.replace(response, reports=tuple(response.reports[i] for i in places))

    def rename(self, old: str, new: str) -> int:
        """Gives an array or a group another name, replacing whatever had it."""
        return self.execute([Op("rename", [check_name(old)], [new])]).version

    def delete(self, *names: str, missing_ok: bool = False, request_id: str | None = None) -> int:
        """Deletes arrays and groups, all or nothing. Returns the number of arrays."""
        request = pb.DeleteRequest(
            names=_requests.encode_names(names),
            missing_ok=missing_ok,
            id=_requests.encode_id(request_id),
        )
        return self._channel.call("Delete", request, pb.DeleteResponse).deleted_count

    def stat(self, name: str) -> ArrayInfo | GroupInfo:
        """Describes an array or a group."""
        request = pb.StatRequest(name=check_name(name))
        return _replies.decode_stat(self._channel.call("Stat", request, pb.StatResponse))

    def list(self, prefix: str = "") -> builtins.list[ArrayInfo]:
        """Describes the arrays whose names start with `prefix`, in order, as at one moment."""
        return self._channel.stream(
            "List",
            pb.ListRequest(prefix=check_name(prefix)),
            pb.ListResponse,
            lambda messages: [_replies.decode_array_info(x) for m in messages for x in m.arrays],
        )

    def info(self) -> ServerInfo:
        """Describes the server, its devices and their links."""
        request = pb.GetServerInfoRequest()
        reply = self._channel.call("GetServerInfo", request, pb.GetServerInfoResponse)
        return _replies.decode_server_info(reply)

    def ops(self) -> builtins.list[OpInfo]:
        """Lists the ops that the server runs."""
        reply = self._channel.call("ListOps", pb.ListOpsRequest(), pb.ListOpsResponse)
        return [_replies.decode_op_info(op) for op in reply.ops]
