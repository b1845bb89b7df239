"""The gRPC calls of the service, with failures raised as the client's own errors."""

import contextlib
from collections.abc import Iterator
from typing import TypeVar

import grpc
from google.protobuf.message import Message

from tensorhold._errors import make_error
from tensorhold.v1 import tensorhold_pb2 as pb

_Reply = TypeVar("_Reply", bound=Message)

_SERVICE = "/tensorhold.v1.TensorholdService/"
_LOOPBACK = ("127.", "localhost:", "[::1]")


def _serialize(message: Message) -> bytes:
    return message.SerializeToString()


class Channel:
    """A connection, made on first use and again after a failure."""

    def __init__(self, address: str, timeout: float | None) -> None:
        self.address = address
        self._timeout = timeout
        self._is_closed = False
        # gRPC obeys http_proxy, even for this machine's own addresses, which no proxy can reach.
        options = [("grpc.enable_http_proxy", 0)] if address.startswith(_LOOPBACK) else []
        self._channel = grpc.insecure_channel(address, options)

    def close(self) -> None:
        """Closes the connection, and cancels the calls in progress."""
        self._is_closed = True
        self._channel.close()

    def call(self, method: str, request: Message, reply: type[_Reply]) -> _Reply:
        """Makes a call with one message each way."""
        with self._own_errors():
            send = self._channel.unary_unary(_SERVICE + method, _serialize, reply.FromString)
            return send(request, timeout=self._timeout)

    def upload(self, messages: Iterator[pb.UploadRequest]) -> pb.UploadResponse:
        """Calls Upload."""
        with self._own_errors():
            send = self._channel.stream_unary(
                _SERVICE + "Upload", _serialize, pb.UploadResponse.FromString
            )
            return send(messages, timeout=self._timeout)

    @contextlib.contextmanager
    def download(self, request: pb.DownloadRequest) -> Iterator[Iterator[pb.DownloadResponse]]:
        """Calls Download, and cancels it if the block ends before the messages do."""
        with self._own_errors():
            send = self._channel.unary_stream(
                _SERVICE + "Download", _serialize, pb.DownloadResponse.FromString
            )
            messages = send(request, timeout=self._timeout)
            try:
                yield messages
            finally:
                messages.cancel()

    @contextlib.contextmanager
    def _own_errors(self) -> Iterator[None]:
        if self._is_closed:
            raise make_error(grpc.StatusCode.FAILED_PRECONDITION, "the client is closed")
        try:
            yield
        except grpc.RpcError as error:
            message = error.details() or error.code().name
            if error.code() == grpc.StatusCode.UNAVAILABLE:
                message = f"server {self.address}: {message}"
            raise make_error(error.code(), message) from None
