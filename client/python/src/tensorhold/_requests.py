"""Building the messages that the client sends."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from tensorhold._arrays import Array, bytes_of, code_of, to_dense
from tensorhold._errors import InvalidArgumentError
from tensorhold.v1 import tensorhold_pb2 as pb

Operand: TypeAlias = str | Array
"""The name of an array or a group, or a small array by value."""

Attribute: TypeAlias = bool | int | float | str | Sequence[float] | Array | np.generic | None
"""None stands for an attribute that is not given."""


@dataclass(frozen=True)
class Op:
    """One step of a request; `Client.run` describes the fields."""

    name: str
    inputs: Sequence[Operand] = ()
    outputs: Sequence[str] = ()
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    device: str | None = None


def check_name(name: object) -> str:
    """Refuses names that protobuf cannot carry. The server checks the rest."""
    if not isinstance(name, str):
        raise InvalidArgumentError(f"a name must be a str, not {type(name).__name__}")
    try:
        name.encode()
    except UnicodeEncodeError:
        raise InvalidArgumentError(f"name {name!r} is not valid Unicode") from None
    return name


def encode_names(names: Iterable[str]) -> list[str]:
    """Takes a lone name as a list of one, not of its characters."""
    return [check_name(name) for name in ([names] if isinstance(names, str) else names)]


def encode_preconditions(versions: Mapping[str, int] | None) -> list[pb.Precondition]:
    """Encodes a mapping from names to the versions that they must have."""
    preconditions: list[pb.Precondition] = []
    for name, version in (versions or {}).items():
        if not isinstance(version, numbers.Integral) or not 0 <= int(version) < 2**64:
            raise InvalidArgumentError(f"{version!r} is not a version, for {name!r}")
        preconditions.append(pb.Precondition(name=check_name(name), version=int(version)))
    return preconditions


def encode_op(op: Op) -> pb.Op:
    """Encodes one step of a request."""
    inputs = [op.inputs] if isinstance(op.inputs, str) else op.inputs
    return pb.Op(
        name=check_name(op.name),
        inputs=[_encode_operand(operand, f"input {i}") for i, operand in enumerate(inputs)],
        outputs=[pb.Operand(name=name) for name in encode_names(op.outputs)],
        attributes={
            name: _encode_attribute(name, value)
            for name, value in op.attributes.items()
            if value is not None
        },
        device=check_name(op.device or ""),
    )


def _encode_operand(operand: Operand, label: str) -> pb.Operand:
    if isinstance(operand, str):
        return pb.Operand(name=check_name(operand))
    array = to_dense(operand, label)
    inline = pb.InlineArray(dtype=code_of(array), shape=array.shape, data=bytes(bytes_of(array)))
    return pb.Operand(array=inline)


def _is_int64(value: object) -> bool:
    return isinstance(value, int) and -(2**63) <= value < 2**63


def _encode_attribute(name: str, given: Attribute) -> pb.Attribute:
    def plain(value: object) -> Any:  # noqa: ANN401
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else value

    value = plain(given)
    try:
        if isinstance(value, bool):
            return pb.Attribute(flag=value)
        if isinstance(value, str):
            return pb.Attribute(text=value)
        if _is_int64(value):
            return pb.Attribute(integer=value)
        if isinstance(value, numbers.Real):
            return pb.Attribute(real=float(value))
        if not isinstance(value, Mapping | set | frozenset | bytes):
            values = [plain(item) for item in value]
            if all(map(_is_int64, values)):
                return pb.Attribute(integers=pb.IntegerList(values=map(int, values)))
            return pb.Attribute(reals=pb.RealList(values=values))
    except (TypeError, ValueError, OverflowError):
        pass
    raise InvalidArgumentError(
        f"attribute {name!r} must be a bool, a number, a str or a list of numbers, "
        f"not {given!r:.80}"
    )
