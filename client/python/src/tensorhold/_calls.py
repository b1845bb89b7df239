"""The calls that carry arrays and expressions, for a client, its handles and its pipelines."""

import contextlib
import dataclasses
from collections.abc import AsyncIterator, Iterable, Mapping
from typing import Any

import numpy as np

from tensorhold import _replies, _requests, _transfers
from tensorhold._arrays import Array
from tensorhold._channel import Channel
from tensorhold._errors import Error, InvalidArgumentError, PermissionDeniedError
from tensorhold._expression import Call, Expression
from tensorhold._handle import check_owner
from tensorhold._lowering import Lowering, Request
from tensorhold._regions import Regions
from tensorhold._replies import ArrayInfo, Response
from tensorhold._requests import Op, check_name, check_seconds, listed
from tensorhold.v1 import tensorhold_pb2 as pb

# How long parked operands outlast a client that dies before it has deleted them.
_PARKING_SECONDS = 3600


class Calls:
    """Sends what a `Lowering` has collected."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.regions = Regions(channel.settings.shared_memory)

    async def terms(
        self,
        preconditions: Mapping[str, int] | None = None,
        ttl: float | None = None,
        scratch: bool = False,
        request_id: str | None = None,
    ) -> dict[str, Any]:
        """Returns the fields that uploads and requests share."""
        terms: dict[str, Any] = {}
        if preconditions:
            terms["preconditions"] = _requests.encode_preconditions(preconditions)
        if request_id is not None:
            terms["request_id"] = _requests.encode_id(request_id)
        if ttl is not None or scratch:
            terms["lifetime"] = pb.Lifetime(
                ttl_seconds=check_seconds(ttl, "ttl"),
                session=await self.channel.session() if scratch else 0,
            )
        return terms

    def extend(
        self, lowering: Lowering[Request], ops: Iterable[Op], temporaries: Iterable[str] = ()
    ) -> Lowering[Request]:
        """Adds a caller's ops to a request, and sends nothing."""
        for op in ops:
            self._check_operands(op)
            lowering.add(op)
        if names := _requests.encode_names(temporaries):
            lowering.request.temporaries.extend(names)
        return lowering

    def _check_operands(self, op: Op) -> None:
        for operand in listed(op.inputs) + listed(op.outputs):
            check_owner(self, operand)

    def prepare(
        self,
        ops: Iterable[Op],
        terms: Mapping[str, Any],
        temporaries: Iterable[str] = (),
        fetch: Iterable[str] = (),
    ) -> Lowering[pb.ExecuteRequest]:
        """Builds a request, and sends nothing."""
        request = pb.ExecuteRequest(**terms)
        if names := _requests.encode_names(fetch):
            request.fetch.extend(names)
        return self.extend(Lowering(request), ops, temporaries)

    async def execute(self, lowering: Lowering[pb.ExecuteRequest]) -> Response:
        """Runs a request. Its reply has no reports of the ops for expressions."""
        async with self._parked(lowering):
            reply = await self.channel.execute(lowering.request)
        return _replies.decode_response(reply, lowering.places)

    async def put(self, arrays: Mapping[str, Array], lowering: Lowering[pb.PutOptions]) -> int:
        """Stores dense arrays and runs the ops, in one step. Returns their version."""
        async with self._parked(lowering):
            return await _transfers.upload(self.channel, self.regions, arrays, lowering.request)

    async def download(self, expression: Expression, out: object = None) -> Any:  # noqa: ANN401
        """Returns an array, or a dict of them."""
        async with self._query(expression) as request:
            name = request.name
            arrays = await self.channel.perform(
                lambda attempt: _transfers.download(attempt, self.regions, request, out)
            )
        if expression.is_group:
            return {member.removeprefix(name): array for member, array in arrays.items()}
        return arrays[name]

    def write(self, op: Op) -> None:
        """Runs an op, for a handle."""
        self.channel.driver.finish(self.execute(self.prepare([op], {})))

    def read(self, expression: Expression) -> Any:  # noqa: ANN401
        """Downloads, for a handle."""
        return self.channel.driver.finish(self.download(expression))

    def describe(self, expression: Expression) -> ArrayInfo:
        """Describes an array, for a handle. Only the result of a call is computed for it."""
        return self.channel.driver.finish(self._describe(expression))

    async def _describe(self, expression: Expression) -> ArrayInfo:
        if isinstance(expression.source, Call):
            async with self._query(expression) as query:
                return _replies.decode_array_info(
                    await self.channel.perform(lambda tried: _transfers.describe(tried, query))
                )
        request = pb.StatRequest(name=check_name(expression.source))
        reply = await self.channel.call("Stat", request, pb.StatResponse)
        info = _replies.decode_array_info(reply.array)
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

    @contextlib.asynccontextmanager
    async def _query(self, value: Expression) -> AsyncIterator[pb.GetRequest]:
        lowering = Lowering(pb.GetRequest())
        lowering.request.name = lowering.compute(value)
        async with self._parked(lowering):
            yield lowering.request

    def _parked(self, lowering: Lowering[Request]) -> contextlib.AbstractAsyncContextManager[None]:
        return self._park(lowering) if lowering.too_large else contextlib.nullcontext()

    @contextlib.asynccontextmanager
    async def _park(self, lowering: Lowering[Request]) -> AsyncIterator[None]:
        """Stores the large operands where the token allows, and has the ops look for them there."""
        has_token = self.channel.settings.credentials.metadata is not None
        permit = await self.channel.describe_server() if has_token else pb.GetServerInfoResponse()
        if permit.read_only:
            raise PermissionDeniedError(
                "the token is read-only, and the call's own arrays take more than 2 MiB, "
                "so they would have to be stored"
            )
        prefix = permit.prefix
        for operand in (operand for op in lowering.request.ops for operand in op.inputs):
            if operand.name.startswith(lowering.parking):
                operand.name = prefix + operand.name
        group = prefix + lowering.parking
        arrays = {group + member: array for member, array in lowering.too_large.items()}
        try:
            options = pb.PutOptions(lifetime=pb.Lifetime(ttl_seconds=_PARKING_SECONDS))
            await _transfers.upload(self.channel, self.regions, arrays, options)
            yield
        finally:
            request = pb.DeleteRequest(names=[group], missing_ok=True)
            # They expire anyway, and a failure here would pass for that of a write that happened.
            with contextlib.suppress(Error):
                await self.channel.call("Delete", request, pb.DeleteResponse)
