"""The bytes of arrays as they travel: end to end, and in messages that are only data."""

import bisect
import itertools
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import grpc
import numpy as np
import numpy.typing as npt

from tensorhold._errors import make_error
from tensorhold.v1 import tensorhold_pb2 as pb

Run: TypeAlias = npt.NDArray[np.uint8]
"""NumPy copies these without holding the interpreter's lock."""

CHUNK_BYTES = 1 << 20

_LENGTH_DELIMITED = 2


class Tape:
    """Runs of bytes as if they lay end to end."""

    def __init__(self, runs: Iterable[Run]) -> None:
        self.runs = [run for run in runs if run.size]
        self._starts = [0, *itertools.accumulate(run.size for run in self.runs)]
        self.size = self._starts[-1]

    def cut(self, offset: int, size: int) -> "Tape":
        """Returns up to `size` bytes, without a copy."""
        end = min(offset + size, self.size)
        places = range(
            bisect.bisect(self._starts, offset) - 1, bisect.bisect_left(self._starts, end)
        )
        return Tape(
            self.runs[i][max(offset - self._starts[i], 0) : end - self._starts[i]] for i in places
        )

    def copy_from(self, source: Run) -> None:
        """Fills the tape from the start of `source`."""
        for run, start in zip(self.runs, self._starts, strict=False):
            run[:] = source[start : start + run.size]

    def copy_to(self, target: Run) -> None:
        """Fills the start of `target`."""
        for run, start in zip(self.runs, self._starts, strict=False):
            target[start : start + run.size] = run

    def fill(self, chunks: Iterable[Run]) -> None:
        """Takes the data of a server's messages, which must be just enough."""
        filled = 0
        for chunk in chunks:
            self.cut(filled, chunk.size).copy_from(chunk)
            filled += chunk.size
        if filled != self.size:
            message = f"the server sent {filled} bytes in place of {self.size}"
            raise make_error(grpc.StatusCode.INTERNAL, message)

    def join(self, head: bytes = b"") -> bytes:
        """Returns a copy of the bytes."""
        return b"".join([head, *(run.data for run in self.runs)])

    def messages(self, field: int) -> Iterator[bytes]:
        """Yields messages with the bytes in that field. Protobuf would copy them twice more."""
        for offset in range(0, self.size, CHUNK_BYTES):
            chunk = self.cut(offset, CHUNK_BYTES)
            yield chunk.join(_header(field, chunk.size))


def _header(field: int, size: int) -> bytes:
    """Returns what comes before the bytes of a field whose number is below 16."""
    header = [field << 3 | _LENGTH_DELIMITED]
    while size >= 0x80:
        header.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*header, size])


def data_of(message: bytes, kind: type[pb.GetResponse | pb.ReadStripeResponse]) -> Run:
    """Returns a message's data, without a copy if the message has nothing else."""
    # Nothing is decoded: the size of the message leaves few headers that it could have.
    for length in (4, 5):
        size = len(message) - length
        if size > 0 and message[:length] == _header(kind.DATA_FIELD_NUMBER, size):
            return np.frombuffer(message, np.uint8, offset=length)
    return np.frombuffer(kind.FromString(message).data, np.uint8)


def keep_freed_memory() -> None:
    """Stops glibc from returning each message's memory, only to fault it in again for the next.

    It keeps blocks up to the size of the largest that it has seen freed, so this shows it one.
    """
    np.empty(16 << 20, np.uint8)
