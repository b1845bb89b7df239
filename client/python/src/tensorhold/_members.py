"""Introducing the servers of a cluster to each other, and calling them all at once."""

import contextlib
import queue
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import grpc
from google.protobuf.message import Message

from tensorhold import _forks
from tensorhold._channel import Attempt, Channel, HeldCall
from tensorhold._drivers import Blocking
from tensorhold._errors import Error, Outcome, make_error
from tensorhold.v1 import tensorhold_pb2 as pb

_UNCHANGED = "tensorhold-unchanged"
_CAUSE = "tensorhold-cause"
_POLL_SECONDS = 0.05
_MAX_SERVERS_TO_NAME = 8
_PHRASES: dict[Outcome, str] = {
    "old": "the old value is on",
    "new": "the new value is on",
    "unknown": "it is unknown which is on",
}


@dataclass(frozen=True)
class _Answer:
    rank: int
    reply: bytes = b""
    error: Error | None = None
    outcome: Outcome = "new"
    is_cause: bool = False


class Members:
    """The servers of a cluster. Its methods block, and threads take turns."""

    def __init__(self, channels: Sequence[Channel], timeout: float) -> None:
        self._channels = channels
        self._addresses = [channel.settings.address for channel in channels]
        self._timeout = timeout
        self._turn = threading.Lock()
        self._tickets: list[str] = []
        self._calls: list[HeldCall] = []
        """A server is in the cluster for as long as its call is open."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Members, (self._channels, self._timeout)

    def close(self) -> None:
        """Ends the cluster for good."""
        for channel in self._channels:
            channel.close()

    def _disband(self) -> None:
        """Ends the cluster, and so the servers' waits for each other. Any thread may call it."""
        for call in self._calls.copy():
            call.cancel()

    def run(self, op: pb.Op, attempt: Attempt) -> list[pb.RunCollectiveResponse]:
        """Runs a collective, after forming the cluster if there is none or it has ended."""
        _forks.check_not_forked()
        while not self._turn.acquire(timeout=_POLL_SECONDS):
            attempt.check_not_cancelled()
        try:
            outcomes: list[Outcome] = ["old"] * len(self._channels)
            with self._explaining(outcomes), attempt.on_cancel(self._disband):
                deadline = time.monotonic() + self._timeout
                if not self._calls or not all(call.is_active() for call in self._calls):
                    self._form(deadline, attempt)
                requests = [pb.RunCollectiveRequest(ticket=x, op=op) for x in self._tickets]
                answers = self._call_all("RunCollective", requests, deadline, attempt)
                for answer in answers:
                    outcomes[answer.rank] = answer.outcome
                _raise_cause(answers)
        finally:
            self._turn.release()
        answers.sort(key=lambda answer: answer.rank)
        return [pb.RunCollectiveResponse.FromString(answer.reply) for answer in answers]

    def new_attempt(self) -> Attempt:
        """Returns what cancels one `run`, and no other."""
        return Attempt(self._channels[0], None, 0)

    @contextlib.contextmanager
    def _explaining(self, outcomes: Sequence[Outcome]) -> Iterator[None]:
        """Ends the cluster after any failure, and has an error say what each server has."""
        try:
            yield
        except BaseException as failure:
            self._disband()
            if not isinstance(failure, Error):
                raise
            error = make_error(failure.code, f"{failure}; {self._describe(outcomes)}")
            error.outcomes = tuple(outcomes)
            raise error from None

    def _describe(self, outcomes: Sequence[Outcome]) -> str:
        if set(outcomes) == {"old"}:
            return "every server keeps its old value"
        clauses = []
        for outcome, phrase in _PHRASES.items():
            named = [x for x, own in zip(self._addresses, outcomes, strict=True) if own == outcome]
            if (more := len(named) - _MAX_SERVERS_TO_NAME) > 0:
                named[_MAX_SERVERS_TO_NAME:] = [f"{more} more"]
            if named:
                clauses.append(f"{phrase} {', '.join(named)}")
        return "; ".join(clauses)

    def _form(self, deadline: float, attempt: Attempt) -> None:
        self._disband()
        _forks.note_use(self)
        self._calls = []
        introductions = [self._open(rank, deadline, attempt) for rank in range(len(self._channels))]
        attempt.check_not_cancelled()
        self._tickets = [introduction.ticket for introduction in introductions]
        requests = [
            pb.ConnectClusterRequest(
                ticket=ticket, endpoints=[peer.endpoints[rank] for peer in introductions]
            )
            for rank, ticket in enumerate(self._tickets)
        ]
        _raise_cause(self._call_all("ConnectCluster", requests, deadline, attempt))

    def _open(self, rank: int, deadline: float, whole: Attempt) -> pb.OpenClusterResponse:
        def hold_open(attempt: Attempt) -> tuple[bytes, HeldCall]:
            with whole.on_cancel(attempt.cancel):
                request = pb.OpenClusterRequest(servers=self._addresses, rank=rank)
                return attempt.hold_open("OpenCluster", request)

        opening = self._channels[rank].perform(hold_open, _seconds_until(deadline))
        try:
            reply, call = Blocking().finish(opening)
        except Error as error:
            raise self._naming(rank, error) from None
        self._calls.append(call)
        return pb.OpenClusterResponse.FromString(reply)

    def _call_all(
        self, method: str, requests: Sequence[Message], deadline: float, attempt: Attempt
    ) -> list[_Answer]:
        """Returns the answers in the order that they came. A failure ends the cluster at once."""
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        methods = [channel.unary(method) for channel in self._channels]
        ranks = {}
        with contextlib.ExitStack() as stack:
            for rank, request in enumerate(requests):
                call = methods[rank].start(request.SerializeToString(), _seconds_until(deadline))
                ranks[call] = rank
                call.add_done_callback(finished.put)
                stack.callback(call.cancel)
                stack.enter_context(attempt.on_cancel(call.cancel))
            return [self._take(ranks[call], call) for call in (finished.get() for _ in requests)]

    def _take(self, rank: int, call: Any) -> _Answer:  # noqa: ANN401
        try:
            return _Answer(rank, call.result())
        except (grpc.RpcError, grpc.FutureCancelledError) as cause:
            self._disband()
            trailers = dict(call.trailing_metadata() or ())
            outcome: Outcome = "old" if _UNCHANGED in trailers else "unknown"
            error = self._naming(rank, self._channels[rank].explain(cause))
            return _Answer(rank, b"", error, outcome, _CAUSE in trailers)

    def _naming(self, rank: int, error: Error) -> Error:
        if str(error).startswith("server "):
            return error
        return make_error(error.code, f"server {self._addresses[rank]}: {error}")


def _seconds_until(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0)


def _raise_cause(answers: Sequence[_Answer]) -> None:
    """The likeliest is a server that has not answered, and then one that says that it is."""
    for answer in sorted(answers, key=lambda x: (x.outcome != "unknown", not x.is_cause)):
        if answer.error is not None:
            raise answer.error
