"""The arrays that a download fills: new ones, or the caller's."""

from collections.abc import Mapping

import numpy as np

from tensorhold._arrays import Array, dtype_of
from tensorhold._errors import InvalidArgumentError
from tensorhold._frameworks import view_in_place
from tensorhold.v1 import tensorhold_pb2 as pb


def new_arrays(infos: list[pb.ArrayInfo]) -> list[Array]:
    """Returns one for each."""
    return [np.empty(tuple(info.shape), dtype_of(info.dtype)) for info in infos]


def given_arrays(out: object, name: str, infos: list[pb.ArrayInfo]) -> list[Array]:
    """Returns the memory of `out`, which must be just like the array or the group `name`."""
    if not name.endswith("/"):
        return [_check(out, "out", infos[0])]
    if not isinstance(out, Mapping):
        raise InvalidArgumentError("for a group, out must be a mapping, such as a state dict")
    members = {info.name.removeprefix(name): info for info in infos}
    for member in sorted(members.keys() ^ out.keys(), key=str):
        lacking = "out" if member in members else "the group"
        raise InvalidArgumentError(f"out does not match the group: {lacking} has no {member!r}")
    return [_check(out[member], f"out[{member!r}]", info) for member, info in members.items()]


def _check(value: object, label: str, info: pb.ArrayInfo) -> Array:
    array = view_in_place(value)
    if array is None or not array.flags.c_contiguous or not array.flags.writeable:
        raise InvalidArgumentError(
            f"{label} must be a NumPy array or a tensor on the host, row-major and writable"
        )
    dtype, shape = dtype_of(info.dtype), tuple(info.shape)
    if (array.dtype, array.shape) != (dtype, shape):
        raise InvalidArgumentError(
            f"{label} is {array.dtype}{list(array.shape)}, but must be {dtype}{list(shape)}"
        )
    return array
