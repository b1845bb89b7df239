"""One round of aggregation, for either of Flower's APIs."""

import contextlib
import io
import math
import secrets
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tensorhold import Client, Error, Op
from tensorhold._arrays import Array

_UPLOADS_AT_ONCE = 4

# An upload that is retried would not find its session again, so a round has a time to live instead.
_TTL_SECONDS = 3600


def view_npy(data: bytes) -> Array:
    """Returns the array in a .npy file, which is how Flower holds one, without a copy."""
    file = io.BytesIO(data)
    if np.lib.format.read_magic(file) != (1, 0):
        return np.asarray(np.load(io.BytesIO(data)))
    shape, column_major, dtype = np.lib.format.read_array_header_1_0(file)
    elements = np.frombuffer(data, dtype, math.prod(shape), file.tell())
    return elements.reshape(shape, order="F" if column_major else "C")


def aggregate(hold: Client, op: Op, models: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """Returns the result of an op across the models, and leaves nothing on the server."""
    if not any(models):
        return {}
    folder = f"~flower-{secrets.token_hex(8)}/"
    names = [f"{folder}{i}/" for i in range(len(models))]
    try:
        with ThreadPoolExecutor(_UPLOADS_AT_ONCE) as pool:
            list(
                pool.map(lambda name, model: hold.put(name, model, ttl=_TTL_SECONDS), names, models)
            )
        return dict(hold.get(hold.apply(op.name, *names, **op.attributes)))
    finally:
        with contextlib.suppress(Error):  # They expire anyway, and the result must not be lost.
            hold.delete(folder, missing_ok=True)
