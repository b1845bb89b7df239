"""Uploads and downloads. A small one is one call, and a large one is striped."""

import itertools
import queue
from collections.abc import Mapping

import grpc
import numpy as np

from tensorhold._arrays import Array, bytes_of, code_of
from tensorhold._channel import Attempt, Channel
from tensorhold._destinations import given_arrays, new_arrays
from tensorhold._errors import make_error
from tensorhold._regions import Regions
from tensorhold._stripes import Striping
from tensorhold._tape import Tape, data_of
from tensorhold.v1 import tensorhold_pb2 as pb

# Up to this, the further round trips of a striped transfer cost more than they save.
_MAX_UNSTRIPED_BYTES = 2 << 20
_ARRAYS_PER_MESSAGE = 1000


async def upload(
    channel: Channel, regions: Regions, arrays: Mapping[str, Array], options: pb.PutOptions
) -> int:
    """Stores dense arrays, and returns their version."""
    specs = [
        pb.ArraySpec(
            name=name, dtype=code_of(x), shape=x.shape, column_major=not x.flags.c_contiguous
        )
        for name, x in arrays.items()
    ]
    data = Tape(map(bytes_of, arrays.values()))
    if data.size > _MAX_UNSTRIPED_BYTES or len(specs) > _ARRAYS_PER_MESSAGE:
        return await channel.perform(
            lambda tried: _upload_striped(tried, regions, options, specs, data)
        )
    # On the wire, a stream of one message is a plain call; and in Python that takes fewer threads.
    request = pb.PutRequest(options=options, arrays=specs, data=data.join())
    return (await channel.call("Put", request, pb.PutResponse)).version


def _upload_striped(
    attempt: Attempt,
    regions: Regions,
    options: pb.PutOptions,
    specs: list[pb.ArraySpec],
    data: Tape,
) -> int:
    attempt.stamp(options.request_id)
    attempt.may_have_written = False
    outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
    for start in range(0, len(specs), _ARRAYS_PER_MESSAGE):
        end = start + _ARRAYS_PER_MESSAGE
        message = pb.OpenPutRequest(
            options=None if start else options,
            arrays=specs[start:end],
            more_arrays=end < len(specs),
        )
        outbox.put(message.SerializeToString())
    try:
        with attempt.stream("OpenPut", iter(outbox.get, None)) as replies:
            reply = pb.OpenPutResponse.FromString(next(replies))
            if reply.HasField("ticket"):
                Striping(attempt, reply.ticket, data, is_upload=True).move(regions)
                attempt.may_have_written = True
                outbox.put(pb.OpenPutRequest(commit=True).SerializeToString())
                reply = pb.OpenPutResponse.FromString(next(replies))
            list(replies)
            return reply.version
    finally:
        outbox.put(None)


def download(
    attempt: Attempt, regions: Regions, request: pb.GetRequest, out: object
) -> dict[str, Array]:
    """Returns the arrays by their full names. They are new ones if `out` is None."""
    request.stripe_above_bytes = _MAX_UNSTRIPED_BYTES
    with attempt.stream("Get", request) as replies:
        infos: list[pb.ArrayInfo] = []
        for reply in replies:
            message = pb.GetResponse.FromString(reply)
            infos += message.arrays
            if message.ticket or message.data:
                break
        if not infos:
            raise make_error(grpc.StatusCode.INTERNAL, "the server listed no arrays")
        arrays = new_arrays(infos) if out is None else given_arrays(out, request.name, infos)
        data = Tape(map(bytes_of, arrays))
        if message.ticket:
            striping = Striping(attempt, message.ticket, data, is_upload=False)
            striping.move(regions, is_new=out is None)
            list(replies)  # It ends once the server has let go of the arrays.
        else:
            rest = (data_of(reply, pb.GetResponse) for reply in replies)
            data.fill(itertools.chain([np.frombuffer(message.data, np.uint8)], rest))
    return {info.name: array for info, array in zip(infos, arrays, strict=True)}


def describe(attempt: Attempt, request: pb.GetRequest) -> pb.ArrayInfo:
    """Returns the first array of a download, and leaves the data where it is."""
    request.stripe_above_bytes = 0
    with attempt.stream("Get", request) as replies:
        return pb.GetResponse.FromString(next(replies)).arrays[0]
