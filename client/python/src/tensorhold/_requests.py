"""Building the messages that the client sends."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeGuard, TypeVar

import numpy as np
import numpy.typing as npt

from tensorhold._arrays import Array
from tensorhold._errors import InvalidArgumentError
from tensorhold._expression import Deferred, Expression
from tensorhold.v1 import tensorhold_pb2 as pb

_T = TypeVar("_T")

_MAX_SECONDS = 1e9

Output: TypeAlias = str | Deferred
"""The name of an array or a group, or a handle for a view of one."""

Operand: TypeAlias = str | Deferred | Expression | npt.ArrayLike
"""A name, a handle, a number, or a NumPy array by value."""

Attribute: TypeAlias = (
    bool | int | float | str | Sequence[Any] | Array | np.generic | np.dtype[Any] | type | None
)
"""None stands for an attribute that is not given."""


@dataclass(init=False)
class Op:
    """One step of a request, as `Client.run` takes it. Attributes are keywords, or a mapping."""

    name: str
    inputs: Sequence[Operand]
    outputs: Sequence[Output]
    attributes: Mapping[str, Attribute]
    device: str | None

    def __init__(
        self,
        name: str,
        inputs: Sequence[Operand] = (),
        outputs: Sequence[Output] = (),
        attributes: Mapping[str, Attribute] | None = None,
        device: str | None = None,
        **keywords: Attribute,
    ) -> None:
        self.name, self.inputs, self.outputs, self.device = name, inputs, outputs, device
        self.attributes = {**(attributes or {}), **keywords}


def check_name(name: object) -> str:
    """Refuses names that protobuf cannot carry. The server checks the rest."""
    if not isinstance(name, str):
        raise InvalidArgumentError(f"a name must be a str, not {type(name).__name__}")
    try:
        name.encode()
    except UnicodeEncodeError:
        raise InvalidArgumentError(f"name {name!r} is not valid Unicode") from None
    return name


def listed(items: Iterable[_T]) -> list[Any]:
    """Takes a lone name or handle as a list of one, and not of its parts."""
    return [items] if isinstance(items, (str, Deferred)) else list(items)


def encode_names(names: Iterable[str]) -> list[str]:
    """Checks a list of names."""
    return list(map(check_name, listed(names)))


def check_unsigned(value: object, label: str) -> int:
    """Refuses a version or a count that protobuf cannot carry."""
    if not isinstance(value, numbers.Integral) or not 0 <= int(value) < 2**64:
        raise InvalidArgumentError(f"{label} must be a whole number from 0 up, not {value!r}")
    return int(value)


def check_seconds(value: object, label: str) -> float | None:
    """Refuses what is neither None nor a number of seconds. The server checks a time to live."""
    if value is None:
        return None
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= _MAX_SECONDS:
        raise InvalidArgumentError(
            f"{label} must be from 0 to {_MAX_SECONDS:g} seconds, not {value!r}"
        )
    return float(value)


def encode_preconditions(versions: Mapping[str, int]) -> list[pb.Precondition]:
    """Encodes a mapping from names to the versions that they must have."""
    return [
        pb.Precondition(
            name=check_name(name), version=check_unsigned(version, f"the version of {name!r}")
        )
        for name, version in versions.items()
    ]


def encode_id(request_id: str) -> pb.RequestId:
    """Encodes an id that the caller chose."""
    if not isinstance(request_id, str):
        raise InvalidArgumentError(f"request_id must be a str, not {type(request_id).__name__}")
    return pb.RequestId(text=check_name(request_id))


def is_scalar(value: object) -> TypeGuard[float]:
    """Python's numbers have no dtype of their own, but NumPy's do."""
    return isinstance(value, (int, float)) and not isinstance(value, np.generic)


def set_scalar(message: pb.Scalar, value: float) -> None:
    """Encodes a number that has no dtype."""
    if isinstance(value, bool):
        message.flag = value
    elif not isinstance(value, int):
        message.real = value
    elif _is_int64(value):
        message.integer = value
    elif 0 <= value < 2**64:
        message.unsigned_integer = value
    else:
        raise InvalidArgumentError("an integer operand must fit in 64 bits; pass it as a float")


def encode_attributes(attributes: Mapping[str, Attribute]) -> dict[str, pb.Attribute]:
    """Leaves out those that are None."""
    return {name: _encode_attribute(name, x) for name, x in attributes.items() if x is not None}


def _is_int64(value: object) -> bool:
    return isinstance(value, int) and -(2**63) <= value < 2**63


def _plain(value: object) -> Any:  # noqa: ANN401
    if isinstance(value, np.dtype | type):
        return np.dtype(value).name
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _encode_list(values: list[Any]) -> pb.Attribute:
    if all(map(_is_int64, values)):
        return pb.Attribute(integers=pb.IntegerList(values=map(int, values)))
    if all(isinstance(value, list | tuple | range) for value in values):
        lists = [pb.IntegerList(values=value) for value in values]
        return pb.Attribute(integer_lists=pb.IntegerLists(lists=lists))
    return pb.Attribute(reals=pb.RealList(values=values))


def _encode_attribute(name: str, given: Attribute) -> pb.Attribute:
    if isinstance(given, int | np.integer) and not _is_int64(int(given)):
        raise InvalidArgumentError(f"attribute {name!r} is an integer outside the range of int64")
    try:
        value = _plain(given)
        if isinstance(value, bool):
            return pb.Attribute(flag=value)
        if isinstance(value, str):
            return pb.Attribute(text=value)
        if _is_int64(value):
            return pb.Attribute(integer=value)
        if isinstance(value, numbers.Real):
            return pb.Attribute(real=float(value))
        if not isinstance(value, Mapping | set | frozenset | bytes | Deferred):
            return _encode_list([_plain(item) for item in value])
    except (TypeError, ValueError, OverflowError):
        pass
    raise InvalidArgumentError(
        f"attribute {name!r} must be a bool, a number, a str or a list of numbers, "
        f"not {given!r:.80}"
    )
