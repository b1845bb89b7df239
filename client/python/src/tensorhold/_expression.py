"""Views and ops that have been written down and not yet run."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, Literal, TypeAlias

from tensorhold._errors import InvalidArgumentError
from tensorhold.v1 import tensorhold_pb2 as pb

Index: TypeAlias = int | slice | EllipsisType | None

_INT64_MAX = 2**63 - 1


def _whole(value: Any) -> int:  # noqa: ANN401
    """Beyond 64 bits, one bound or index is as good as another."""
    return max(-_INT64_MAX, min(operator.index(value), _INT64_MAX))


def _check_index(index: object) -> Index:
    try:
        if index is None or index is ...:
            return index
        if isinstance(index, slice):
            parts = index.start, index.stop, index.step
            return slice(*(None if part is None else _whole(part) for part in parts))
        if not isinstance(index, bool):
            return _whole(index)
    except TypeError:
        pass
    raise InvalidArgumentError(
        f"a view takes integers, slices, None and ..., not {type(index).__name__}; "
        "for index arrays and masks, use the ops take and where"
    )


def _encode_index(index: Index) -> pb.Index:
    if index is None:
        return pb.Index(new_axis=pb.Index.NewAxis())
    if isinstance(index, slice):
        return pb.Index(range=pb.Range(start=index.start, stop=index.stop, step=index.step))
    return pb.Index(at=index) if isinstance(index, int) else pb.Index(ellipsis=pb.Index.Ellipsis())


def _show_index(index: Index) -> str:
    if not isinstance(index, slice):
        return "..." if index is ... else str(index)
    parts = index.start, index.stop, index.step
    return ":".join("" if part is None else str(part) for part in parts[: 3 if index.step else 2])


@dataclass(frozen=True)
class Step:
    """One step from an array to a view of it."""

    kind: Literal["subscript", "transpose", "reshape"]
    values: tuple[Any, ...]

    @staticmethod
    def subscript(key: object) -> Step:
        """Returns the step for `array[key]`."""
        return Step(
            "subscript", tuple(map(_check_index, key if isinstance(key, tuple) else (key,)))
        )

    @staticmethod
    def listing(kind: Literal["transpose", "reshape"], given: tuple[Any, ...]) -> Step:
        """Returns a step whose integers are given one by one, or as one sequence."""
        if len(given) == 1 and (given[0] is None or isinstance(given[0], Iterable)):
            given = () if given[0] is None else tuple(given[0])
        try:
            return Step(kind, tuple(map(_whole, given)))
        except TypeError:
            raise InvalidArgumentError(f"{kind} takes integers, not {given!r:.80}") from None

    def encode(self) -> pb.ViewStep:
        """Returns the step as the wire has it."""
        if self.kind == "subscript":
            return pb.ViewStep(subscript=pb.Subscript(indices=map(_encode_index, self.values)))
        values = pb.IntegerList(values=self.values)
        return (
            pb.ViewStep(reshape=values) if self.kind == "reshape" else pb.ViewStep(transpose=values)
        )

    def __str__(self) -> str:
        if self.kind == "subscript":
            return f"[{', '.join(map(_show_index, self.values))}]"
        if self.kind == "transpose" and not self.values:
            return ".T"
        return f".{self.kind}({', '.join(map(str, self.values))})"


@dataclass(frozen=True, eq=False, repr=False)
class Call:
    """An op with one output. Its inputs are expressions, numbers and NumPy arrays."""

    op: str
    inputs: tuple[Any, ...]
    attributes: Mapping[str, Any]
    is_group: bool


@dataclass(frozen=True, repr=False)
class Expression:
    """A view of a stored array or group, or of the result of a call."""

    source: str | Call
    steps: tuple[Step, ...] = ()

    @property
    def is_group(self) -> bool:
        """Whether it stands for several arrays."""
        return self.source.endswith("/") if isinstance(self.source, str) else self.source.is_group

    def then(self, step: Step) -> Expression:
        """Returns a view of this."""
        return Expression(self.source, (*self.steps, step))

    def describe(self, depth: int = 4) -> str:
        """Returns it as text, down to `depth` calls."""
        view = "".join(map(str, self.steps))
        if isinstance(self.source, str):
            return repr(self.source) + view
        if depth == 0:
            return "..."
        call = self.source
        parts = [
            x.describe(depth - 1) if isinstance(x, Expression) else _show_value(x)
            for x in call.inputs[:4]
        ]
        parts += ["..."] * (len(call.inputs) > 4)
        parts += [f"{key}={value!r}" for key, value in call.attributes.items() if value is not None]
        return f"{call.op}({', '.join(parts)}){view}"


def _show_value(value: Any) -> str:  # noqa: ANN401
    return f"<{value.dtype}{list(value.shape)}>" if getattr(value, "ndim", 0) else str(value)


class Deferred:
    """The part of a handle that requests are built from."""

    def __init__(self, expression: Expression) -> None:
        self._expression = expression


def expression_of(operand: object) -> Expression | None:
    """Returns None for an operand that is a value."""
    if isinstance(operand, Deferred):
        return operand._expression
    if isinstance(operand, str):
        return Expression(operand)
    return operand if isinstance(operand, Expression) else None
