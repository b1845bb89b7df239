"""The blocking client."""

from __future__ import annotations

import builtins
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy.typing as npt

from tensorhold import _replies, _requests
from tensorhold._arrays import to_dense
from tensorhold._calls import Calls
from tensorhold._channel import Channel
from tensorhold._errors import InvalidArgumentError, NotFoundError
from tensorhold._expression import Expression, expression_of
from tensorhold._handle import Handle, check_owner, make_call
from tensorhold._lowering import Lowering
from tensorhold._replies import ArrayInfo, OpInfo, OpReport, Response, ServerInfo
from tensorhold._requests import Attribute, Op, Operand, Output, check_name, listed
from tensorhold.v1 import tensorhold_pb2 as pb

if TYPE_CHECKING:
    from typing_extensions import Self


def connect(address: str = "127.0.0.1:50051", *, timeout: float | None = None) -> Client:
    """Returns a client for the server at HOST:PORT. It connects on first use.

    Args:
        address: The server.
        timeout: The deadline of each call, in seconds. By default there is none.
    """
    return Client(Channel(address, timeout))


class Client:
    """A connection to a server, which threads may share. Every failure raises `Error`.

    A name that ends in "/" is a group: it stands for every array whose name starts with it.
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
        if check_name(name).endswith("/"):
            request = pb.ListRequest(prefix=name, page_size=1)
            return bool(self._channel.call("List", request, pb.ListResponse).arrays)
        try:
            self.stat(name)
        except NotFoundError:
            return False
        return True

    def __getitem__(self, name: str) -> Handle:
        """Returns a handle for an array or a group, without asking whether it exists."""
        return Handle(self._calls, Expression(check_name(name)))

    def __setitem__(self, name: str, value: npt.ArrayLike | Mapping[str, npt.ArrayLike]) -> None:
        # Python ends `hold[name] += 1` by assigning the array to itself.
        if not isinstance(value, Handle) or self._expression_of(value) != Expression(name):
            self.put(name, value)

    def __delitem__(self, name: str) -> None:
        self.delete(name)

    def _expression_of(self, value: str | Handle) -> Expression:
        check_owner(self._calls, value)
        return expression_of(value) or Expression(check_name(value))

    def close(self) -> None:
        """Closes the connection. The arrays stay on the server."""
        self._channel.close()

    def put(
        self,
        name: str,
        value: npt.ArrayLike | Mapping[str, npt.ArrayLike],
        *,
        device: str | None = None,
        preconditions: Mapping[str, int] | None = None,
    ) -> int:
        """Stores an array, or replaces a group, whole or not at all. Returns the new version.

        Args:
            name: An array or a group.
            value: An array or a handle; or, for a group, a mapping of its members' arrays.
            device: Where to hold it. By default, the GPU with the most room, or else the host.
            preconditions: The versions that arrays must have, with 0 for "must not exist".
        """
        is_group = check_name(name).endswith("/")
        conditions = _requests.encode_preconditions(preconditions)
        if isinstance(value, Handle):
            lowering = Lowering()
            lowering.assign(name, self._expression_of(value), device)
            return self._calls.execute(
                lowering, pb.ExecuteRequest(preconditions=conditions)
            ).version
        if is_group != isinstance(value, Mapping):
            raise InvalidArgumentError(
                f"{name!r} names a group, so the value must be a mapping of arrays"
                if is_group
                else f"a mapping is stored as a group, so {name!r} must end in '/'"
            )
        members = value if isinstance(value, Mapping) else {"": value}
        arrays = {
            name + check_name(key): to_dense(member, repr(name + key), may_be_column_major=True)
            for key, member in members.items()
        }
        options = pb.UploadOptions(
            device=check_name(device or ""),
            replace_group=name if is_group else "",
            preconditions=conditions,
        )
        return self._calls.upload(arrays, options)

    def get(self, name: str | Handle) -> Any:  # noqa: ANN401 (it depends on the name's last character)
        """Returns a NumPy array; or, for a group, a dict of them as they were at one moment."""
        return self._calls.read(self._expression_of(name))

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
        return self.execute([Op(op, inputs, outputs, attributes, device)]).reports[0]

    def execute(
        self,
        ops: Iterable[Op],
        *,
        temporaries: Iterable[str] = (),
        preconditions: Mapping[str, int] | None = None,
        fetch: Iterable[str] = (),
    ) -> Response:
        """Runs a list of ops, all or nothing, isolated from every other call.

        Args:
            ops: Each sees what the earlier ones wrote.
            temporaries: Names and groups that are private to this call, and never stored.
            preconditions: The versions that arrays must have, with 0 for "must not exist".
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
            preconditions=_requests.encode_preconditions(preconditions),
            fetch=_requests.encode_names(fetch),
        )
        response = self._calls.execute(lowering, request)
        return dataclasses.replace(response, reports=tuple(response.reports[i] for i in places))

    def delete(self, *names: str, missing_ok: bool = False) -> int:
        """Deletes arrays and groups, all or nothing. Returns the number of arrays."""
        request = pb.DeleteRequest(names=_requests.encode_names(names), missing_ok=missing_ok)
        return self._channel.call("Delete", request, pb.DeleteResponse).deleted_count

    def stat(self, name: str) -> ArrayInfo:
        """Describes an array."""
        return self._calls.describe(Expression(check_name(name)))

    def list(self, prefix: str = "") -> builtins.list[ArrayInfo]:
        """Describes the arrays whose names start with `prefix`, in order."""
        arrays: builtins.list[ArrayInfo] = []
        request = pb.ListRequest(prefix=check_name(prefix))
        while True:
            page = self._channel.call("List", request, pb.ListResponse)
            arrays.extend(map(_replies.decode_array_info, page.arrays))
            if not page.next_page_token:
                return arrays
            request.page_token = page.next_page_token

    def info(self) -> ServerInfo:
        """Describes the server, its devices and their links."""
        request = pb.GetServerInfoRequest()
        reply = self._channel.call("GetServerInfo", request, pb.GetServerInfoResponse)
        return _replies.decode_server_info(reply)

    def ops(self) -> builtins.list[OpInfo]:
        """Lists the ops that the server runs."""
        reply = self._channel.call("ListOps", pb.ListOpsRequest(), pb.ListOpsResponse)
        return [_replies.decode_op_info(op) for op in reply.ops]
