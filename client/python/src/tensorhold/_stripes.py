"""Moving the data of an open transfer: through shared memory, or on several connections."""

import bisect
import contextlib
import itertools
import mmap
import os
import queue
from collections.abc import Callable, Sequence
from typing import TypeAlias

import grpc

from tensorhold._channel import Attempt
from tensorhold._errors import Error, UnavailableError, error_of
from tensorhold._express import Line
from tensorhold._lanes import share_out
from tensorhold._regions import Region, Regions, address_of
from tensorhold._tape import CHUNK_BYTES, Run, Tape, data_of
from tensorhold.v1 import tensorhold_pb2 as pb

_Move: TypeAlias = Callable[[int, pb.Stripe, Tape], None]
"""Moves a stripe on a lane."""

# The calls take turns at the interpreter, so smaller ones would be slower.
_BUFFER_BYTES_FOR_EACH_LANE = 8 << 20
# A lane that is quicker than the rest takes more stripes, so a large transfer has several for each.
_MAX_STRIPE_BYTES = 64 << 20
# A smaller stripe is not worth the threads that gRPC starts for its call.
_MIN_STRIPE_BYTES = 8 << 20
# NumPy holds the interpreter's lock while it fills 500 elements or fewer.
_MIN_PAGES_TO_TOUCH = 501


class Striping:
    """The data of one transfer, on its way."""

    def __init__(self, attempt: Attempt, ticket: str, data: Tape, *, is_upload: bool) -> None:
        self._attempt = attempt
        self._ticket = ticket
        self._data = data
        self._is_upload = is_upload
        attempt.channel.has_reached_server = True

    def move(self, regions: Regions, *, is_new: bool = False) -> None:
        """Moves all of it. Data in the user's regions needs no copy, and the rest needs buffers.

        `is_new` says that a download fills arrays that were made for it.
        """
        allocated = regions.allocated()
        if allocated and not self._is_upload and _overlap(self._data.runs):
            allocated = []  # The server would refuse to write the same bytes twice.
        buffered = sum(run.size for run in self._data.runs if _find(allocated, run) is None)
        connections = self._attempt.channel.settings.connections
        lending = regions.buffers(self._attempt, connections * _BUFFER_BYTES_FOR_EACH_LANE)
        with lending if buffered else contextlib.nullcontext() as buffers:
            if buffered and buffers is None:
                size = -(-self._data.size // (connections * CHUNK_BYTES)) * CHUNK_BYTES
                size = min(max(size, _MIN_STRIPE_BYTES), _MAX_STRIPE_BYTES)
                self._share_out(self._move_by_network, connections, size)
                return
            room = _BUFFER_BYTES_FOR_EACH_LANE

            def copy(lane: int, stripe: pb.Stripe, data: Tape) -> None:
                self._copy(allocated, buffers, lane * room, stripe, data)

            helpers = _count_helpers(connections) if is_new else 0
            self._share_out(
                _with_pages_first(copy, connections) if helpers else copy,
                connections + helpers,
                room if buffered > room else _MAX_STRIPE_BYTES,
            )

    def _share_out(self, move: _Move, lanes: int, stripe_bytes: int) -> None:
        offsets = range(0, self._data.size, stripe_bytes)

        def move_one(lane: int, offset: int) -> None:
            data = self._data.cut(offset, stripe_bytes)
            move(lane, pb.Stripe(ticket=self._ticket, offset=offset, size_bytes=data.size), data)

        try:
            share_out(self._attempt, lanes, offsets, move_one)
        except (grpc.RpcError, Error) as cause:
            # A transfer whose ticket or shared memory the server has lost must start again.
            if (error := error_of(cause)).code == grpc.StatusCode.FAILED_PRECONDITION:
                raise UnavailableError(str(error)) from None
            raise

    def _move_by_network(self, lane: int, stripe: pb.Stripe, data: Tape) -> None:
        def move_on(line: Line) -> bool:
            move = line.write_stripe if self._is_upload else line.read_stripe
            with self._attempt.on_cancel(line.hang_up):
                move(stripe, data, self._attempt.deadline)
            return True

        if not self._attempt.channel.express.try_with(self._attempt, move_on):
            (self._write if self._is_upload else self._read)(lane, stripe, data)

    def _write(self, lane: int, stripe: pb.Stripe, data: Tape) -> None:
        messages = itertools.chain(
            [pb.WriteStripeRequest(stripe=stripe).SerializeToString()],
            data.messages(pb.WriteStripeRequest.DATA_FIELD_NUMBER),
        )
        with self._attempt.stream("WriteStripe", messages, lane) as replies:
            list(replies)

    def _read(self, lane: int, stripe: pb.Stripe, data: Tape) -> None:
        request = pb.ReadStripeRequest(stripe=stripe)
        with self._attempt.stream("ReadStripe", request, lane) as replies:
            data.fill(data_of(reply, pb.ReadStripeResponse) for reply in replies)

    def _copy(
        self,
        allocated: Sequence[Region],
        buffers: Region | None,
        start: int,
        stripe: pb.Stripe,
        data: Tape,
    ) -> None:
        """The lane has the buffers from `start` on."""
        request = pb.CopyStripeRequest(stripe=stripe)
        buffered = []
        end = start
        for run in data.runs:
            if (region := _find(allocated, run)) is not None:
                _add_range(request, region, address_of(run) - region.address, run.size)
            elif buffers is not None:
                _add_range(request, buffers, end, run.size)
                buffered.append(run)
                end += run.size

        if buffers is not None and self._is_upload:
            Tape(buffered).copy_to(buffers.as_run()[start:end])
        self._attempt.copy_stripe(request)
        self._attempt.check_not_cancelled()  # The caller may have its arrays back by now.
        if buffers is not None and not self._is_upload:
            Tape(buffered).copy_from(buffers.as_run()[start:end])


def _count_helpers(lanes: int) -> int:
    """Returns how many threads to have beyond the lanes. Each needs a core of its own."""
    return max(min(lanes // 2, len(os.sched_getaffinity(0)) - lanes), 0)


def _with_pages_first(move: _Move, lanes: int) -> _Move:
    """Returns a move into new arrays, which more threads can make than there are lanes.

    The system clears each new page, which takes about as long as to fill it. A thread has that done
    for its stripe before it takes a lane, by writing to each page.
    """
    idle: queue.SimpleQueue[int] = queue.SimpleQueue()
    for lane in range(lanes):
        idle.put(lane)

    def move_in_turn(_thread: int, stripe: pb.Stripe, data: Tape) -> None:
        for run in data.runs:
            if (pages := run[:: mmap.PAGESIZE]).size >= _MIN_PAGES_TO_TOUCH:
                pages[:] = 0
        lane = idle.get()
        try:
            move(lane, stripe, data)
        finally:
            idle.put(lane)

    return move_in_turn


def _overlap(runs: Sequence[Run]) -> bool:
    spans = sorted((address_of(run), run.size) for run in runs)
    return any(start + size > after for (start, size), (after, _) in itertools.pairwise(spans))


def _find(regions: Sequence[Region], run: Run) -> Region | None:
    """Returns the one that holds all of the run."""
    if not regions:
        return None
    address = address_of(run)
    region = regions[bisect.bisect(regions, address, key=lambda region: region.address) - 1]
    return region if 0 <= address - region.address <= len(region) - run.size else None


def _add_range(request: pb.CopyStripeRequest, region: Region, offset: int, size: int) -> None:
    last = request.ranges[-1] if request.ranges else None
    if last is not None and (last.ticket, last.offset + last.size_bytes) == (region.ticket, offset):
        last.size_bytes += size
    else:
        request.ranges.add(ticket=region.ticket, offset=offset, size_bytes=size)
