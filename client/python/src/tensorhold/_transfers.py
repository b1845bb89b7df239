"""Cutting arrays into the messages of an upload, and assembling those of a download."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping

import grpc
import numpy as np

from tensorhold._arrays import Array, bytes_of, code_of, dtype_of
from tensorhold._errors import make_error
from tensorhold.v1 import tensorhold_pb2 as pb

_CHUNK_BYTES = 1 << 20
_ARRAYS_PER_MESSAGE = 1000


def upload_messages(
    arrays: Mapping[str, Array], options: pb.UploadOptions
) -> Iterator[pb.UploadRequest]:
    """Yields the messages that upload dense arrays. Small arrays share messages."""
    message = pb.UploadRequest(options=options)
    for name, array in arrays.items():
        if len(message.arrays) == _ARRAYS_PER_MESSAGE:
            yield message
            message = pb.UploadRequest()
        message.arrays.add(
            name=name,
            dtype=code_of(array),
            shape=array.shape,
            column_major=not array.flags.c_contiguous,
        )

    chunks = _chunks(map(bytes_of, arrays.values()))
    message.data = next(chunks, b"")
    yield message
    for chunk in chunks:
        yield pb.UploadRequest(data=chunk)


def _chunks(buffers: Iterable[memoryview]) -> Iterator[bytes]:
    pieces: list[memoryview] = []
    room = _CHUNK_BYTES
    for buffer in buffers:
        rest = buffer
        while len(rest) >= room:
            yield b"".join([*pieces, rest[:room]])
            pieces, room, rest = [], _CHUNK_BYTES, rest[room:]
        pieces.append(rest)
        room -= len(rest)
    if room < _CHUNK_BYTES:
        yield b"".join(pieces)


def assemble_download(messages: Iterable[pb.DownloadResponse]) -> dict[str, Array]:
    """Returns the arrays of a download, by their full names."""
    arrays: dict[str, Array] = {}
    unfilled: deque[memoryview] = deque()
    for message in messages:
        for info in message.arrays:
            array = arrays[info.name] = np.empty(tuple(info.shape), dtype_of(info.dtype))
            if array.size:
                unfilled.append(bytes_of(array))
        data = memoryview(message.data)
        while data:
            if not unfilled:
                raise make_error(grpc.StatusCode.INTERNAL, "the server sent too much data")
            target = unfilled.popleft()
            size = min(len(target), len(data))
            target[:size] = data[:size]
            data = data[size:]
            if size < len(target):
                unfilled.appendleft(target[size:])
    if unfilled or not arrays:
        raise make_error(grpc.StatusCode.INTERNAL, "the server sent too little data")
    return arrays
