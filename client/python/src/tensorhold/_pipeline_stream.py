"""The call behind a pipeline."""

import queue
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import NamedTuple

import grpc

from tensorhold import _forks
from tensorhold._channel import Channel
from tensorhold._errors import Error, error_of_failure, make_error
from tensorhold._exits import check_threads_run
from tensorhold._lowering import Lowering
from tensorhold._replies import Response, decode_response
from tensorhold._tape import CHUNK_BYTES
from tensorhold.v1 import tensorhold_pb2 as pb

# Past this, a sender waits. A request counts as at least the second, for its objects.
_MAX_UNANSWERED_BYTES = 8 << 20
_MIN_REQUEST_BYTES = 2 << 10


class _Promise(NamedTuple):
    """What a reply needs, to reach its caller."""

    places: Sequence[int]
    future: Future[Response]


class _Window:
    """Paces the senders. It has the newest requests without a reply that fit the limit together."""

    def __init__(self) -> None:
        self._bytes_so_far = 0
        self._starts: deque[tuple[int, Future[Response]]] = deque()
        self._obstacle: Future[Response] | None = None

    def add(self, future: Future[Response], size: int) -> Future[Response] | None:
        """Returns the future, if any, after which there is room for this request."""
        self._starts.append((self._bytes_so_far, future))
        self._bytes_so_far += size
        while self._starts and self._bytes_so_far - self._starts[0][0] > _MAX_UNANSWERED_BYTES:
            _, self._obstacle = self._starts.popleft()
        return self._obstacle

    def forget(self, oldest: Future[Response]) -> None:
        if oldest is self._obstacle:
            self._obstacle = None
        elif self._starts and oldest is self._starts[0][1]:
            self._starts.popleft()


class PipelineStream:
    """Requests that gather while a message is on its way share the next one.

    A signal's handler may raise between any two steps of a sender. So a request and its future join
    the queue in one step, and only the stream's own threads move them on.
    """

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        # Unlike a Condition, these two are safe to interrupt.
        self._lock = threading.RLock()
        self._news: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._unsent: deque[tuple[bytes, _Promise]] = deque()
        self._unanswered: deque[_Promise] = deque()
        self._window = _Window()
        self._refusal: Error | None = None
        self._abort_reason: Error | None = None
        self.ended: Future[None] = Future()
        self._call = channel.start("Pipeline", self._messages())
        self._receiver = threading.Thread(
            target=self._receive, name="tensorhold-pipeline", daemon=True
        )
        self._receiver.start()

    def send(
        self, lowering: Lowering[pb.ExecuteRequest]
    ) -> tuple[Future[Response], Future[Response] | None]:
        """Returns the request's future; and one to wait for, if the server is too far behind."""
        _forks.check_not_forked()
        check_threads_run()
        future: Future[Response] = Future()
        future.set_running_or_notify_cancel()  # What has been sent cannot be cancelled.
        # Serialised messages that are joined read as one, with all their requests.
        message = pb.PipelineRequest(requests=[lowering.request]).SerializeToString()
        with self._lock:
            if self._refusal is not None:
                raise make_error(self._refusal.code, f"the pipeline has ended: {self._refusal}")
            self._announce_change()
            self._unsent.append((message, _Promise(lowering.places, future)))
            return future, self._window.add(future, max(len(message), _MIN_REQUEST_BYTES))

    def is_answered(self) -> bool:
        """Says whether every request has its reply. It takes no lock."""
        return not (self._unsent or self._unanswered)

    def is_in_callback(self) -> bool:
        """Says whether the caller is on the thread that takes the replies."""
        return threading.current_thread() is self._receiver

    def refuse_more(self, reason: Error) -> None:
        """Has the call end once its requests are answered."""
        with self._lock:
            self._announce_change()
            self._refusal = self._refusal or reason

    def abort(self, reason: Error) -> None:
        """Gives up on the replies."""
        self._abort_reason = self._abort_reason or reason
        self.refuse_more(reason)
        self._call.cancel()

    def _announce_change(self) -> None:
        """It needs the lock, and comes before the change, lest an interruption hide that."""
        if self._news.empty():
            self._news.put(None)

    def _messages(self) -> Iterator[bytes]:
        while True:
            message = bytearray()
            with self._lock:
                while self._unsent and len(message) < CHUNK_BYTES:
                    request, promise = self._unsent[0]
                    message += request
                    self._unanswered.append(promise)
                    self._unsent.popleft()  # Not sooner, for `is_answered`.
                if not message and self._refusal is not None:
                    return
            if message:
                yield bytes(message)
            else:
                self._news.get()

    def _receive(self) -> None:
        error = make_error(grpc.StatusCode.INTERNAL, "the server's replies do not fit the requests")
        try:
            for message in self._call:
                for outcome in pb.PipelineResponse.FromString(message).results:
                    self._answer(outcome)
        except grpc.RpcError as cause:
            error = self._abort_reason or self._channel.explain(cause)
        finally:
            self._call.cancel()
            self.refuse_more(error)
            with self._lock:
                broken = [*self._unanswered, *(promise for _, promise in self._unsent)]
                self._unanswered.clear()
                self._unsent.clear()
            for promise in broken:
                promise.future.set_exception(make_error(error.code, str(error)))
            self.ended.set_result(None)

    def _answer(self, outcome: pb.PipelineResult) -> None:
        places, future = self._unanswered[0]
        response = (
            None if outcome.HasField("failure") else decode_response(outcome.response, places)
        )
        with self._lock:
            self._unanswered.popleft()
            self._window.forget(future)
        if response is not None:
            future.set_result(response)
        else:
            future.set_exception(error_of_failure(outcome.failure))
