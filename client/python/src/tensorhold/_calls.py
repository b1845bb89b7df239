"""The calls that carry arrays and expressions, which the client and its handles share."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np

from tensorhold import _replies, _transfers
from tensorhold._arrays import Array
from tensorhold._channel import Channel
from tensorhold._errors import InvalidArgumentError
from tensorhold._expression import Call, Expression
from tensorhold._lowering import Lowering
from tensorhold._replies import ArrayInfo, Response
from tensorhold._requests import Op, check_name
from tensorhold.v1 import tensorhold_pb2 as pb

_T = TypeVar("_T")

# How long parked operands outlast a client that dies before it has deleted them.
_PARKING_SECONDS = 3600


class Calls:
    """Sends what a `Lowering` has collected."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def upload(self, arrays: Mapping[str, Array], options: pb.UploadOptions) -> int:
        """Stores dense arrays, and returns their version."""
        return self._channel.upload(
            options, functools.partial(_transfers.upload_messages, arrays)
        ).version

    def execute(self, lowering: Lowering, request: pb.ExecuteRequest) -> Response:
        """Adds the ops to `request`, and runs it."""
        request.ops.extend(lowering.ops)
        request.temporaries.extend(lowering.temporaries)
        with self._parked(lowering):
            return _replies.decode_response(
                self._channel.call("Execute", request, pb.ExecuteResponse)
            )

    def write(self, op: Op) -> None:
        """Runs an op."""
        lowering = Lowering()
        lowering.add(op)
        self.execute(lowering, pb.ExecuteRequest())

    def read(self, expression: Expression) -> Any:  # noqa: ANN401
        """Returns an array, or a dict of them."""
        name, arrays = self._download(expression, _transfers.assemble_download)
        if expression.is_group:
            return {member.removeprefix(name): array for member, array in arrays.items()}
        return arrays[name]

    def describe(self, expression: Expression) -> ArrayInfo:
        """Describes an array. Only the result of a call is computed for it."""
        if isinstance(expression.source, Call):
            return _replies.decode_array_info(self._download(expression, next)[1].arrays[0])
        request = pb.StatRequest(name=check_name(expression.source))
        info = _replies.decode_array_info(
            self._channel.call("Stat", request, pb.StatResponse).array
        )
        if not expression.steps:
            return info
        hollow = np.broadcast_to(np.empty((), info.dtype), info.shape)
        try:
            for step in expression.steps:
                if step.kind == "subscript":
                    hollow = np.asarray(hollow[step.values])
                elif step.kind == "reshape":
                    hollow = hollow.reshape(step.values)
                else:
                    hollow = hollow.transpose(step.values or None)
        except (IndexError, ValueError) as error:
            raise InvalidArgumentError(f"the view {expression.describe()}: {error}") from None
        return dataclasses.replace(info, shape=hollow.shape, size_bytes=hollow.nbytes)

    def _download(
        self, value: Expression, take: Callable[[Iterator[pb.DownloadResponse]], _T]
    ) -> tuple[str, _T]:
        lowering = Lowering()
        name = lowering.compute(value)
        request = pb.DownloadRequest(name=name, ops=lowering.ops, temporaries=lowering.temporaries)
        with self._parked(lowering):
            return name, self._channel.stream("Download", request, pb.DownloadResponse, take)

    @contextlib.contextmanager
    def _parked(self, lowering: Lowering) -> Iterator[None]:
        if not lowering.too_large:
            yield
            return
        arrays = {lowering.parking + member: array for member, array in lowering.too_large.items()}
        try:
            self.upload(
                arrays, pb.UploadOptions(lifetime=pb.Lifetime(ttl_seconds=_PARKING_SECONDS))
            )
            yield
        finally:
            request = pb.DeleteRequest(names=[lowering.parking], missing_ok=True)
            self._channel.call("Delete", request, pb.DeleteResponse)
