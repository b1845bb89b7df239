"""Turning ops on handles into the flat list of a request."""

import secrets
from collections.abc import Iterable, Mapping
from typing import Generic, TypeVar

from tensorhold._arrays import Array, bytes_of, code_of, to_dense
from tensorhold._errors import InvalidArgumentError
from tensorhold._expression import Call, Expression, expression_of
from tensorhold._requests import (
    Attribute,
    Op,
    check_name,
    encode_attributes,
    is_scalar,
    listed,
    set_scalar,
)
from tensorhold.v1 import tensorhold_pb2 as pb

Request = TypeVar("Request", pb.ExecuteRequest, pb.PutOptions, pb.GetRequest)

# What the arrays inside one request may take, of the 4 MiB that a message may.
_MAX_INLINE_BYTES = 2 << 20

# Temporaries hide stored arrays, so their names must not be ones that a user might have.
_TEMPORARIES = f"~{secrets.token_hex(4)}/"


class Lowering(Generic[Request]):
    """Adds ops to a request, with one more for each call in their operands.

    It fills the request's messages where they lie, since to build one and copy it takes twice as
    long.
    """

    def __init__(self, request: Request) -> None:
        self.request: Request = request
        self.places: list[int] = []
        """Of the ops that were given to `add`, among those of the request."""
        self.too_large: dict[str, Array] = {}
        """Operands that must be stored in the group `parking` for as long as the request runs."""
        self.parking = ""
        self._ops = request.ops
        self._has_temporaries = False
        self._inline_bytes = 0

    def add(self, op: Op) -> None:
        """Adds an op, after the calls in its inputs."""
        inputs = listed(op.inputs)
        roots = [root for x in inputs if not isinstance(x, str) and (root := expression_of(x))]
        names = self._add_calls(roots, op.device) if roots else {}
        self.places.append(len(self._ops))
        added = self._add_op(op.name, inputs, op.attributes, op.device, names)
        for output in listed(op.outputs):
            _add_output(added, output)

    def assign(self, name: str, value: Expression, device: str | None = None) -> None:
        """Adds the ops that give `name` a value."""
        if isinstance(call := value.source, Call) and not value.steps:
            self.add(Op(call.op, call.inputs, [name], call.attributes, device))
        else:
            self.add(Op("copy", [value], [name], device=device))

    def compute(self, value: Expression) -> str:
        """Adds the ops that compute a value, and returns the name that it then has."""
        if isinstance(value.source, str) and not value.steps:
            return check_name(value.source)
        name = self._temporary("result", value.is_group)
        self.assign(name, value)
        return name

    def _temporary(self, label: int | str, is_group: bool) -> str:
        if not self._has_temporaries:
            self._has_temporaries = True
            self.request.temporaries.append(_TEMPORARIES)
        return f"{_TEMPORARIES}{label}{'/' if is_group else ''}"

    def _add_calls(self, roots: list[Expression], device: str | None) -> dict[Call, str]:
        """Adds each call once, after its inputs. A long expression would overflow a recursion."""
        names: dict[Call, str] = {}
        stack = [root.source for root in reversed(roots) if isinstance(root.source, Call)]
        while stack:
            call = stack[-1]
            sources = (x.source for x in reversed(call.inputs) if isinstance(x, Expression))
            if waiting := [x for x in sources if isinstance(x, Call) and x not in names]:
                stack += waiting
            elif stack.pop() not in names:
                names[call] = self._temporary(len(self._ops), call.is_group)
                added = self._add_op(call.op, call.inputs, call.attributes, device, names)
                _add_output(added, names[call])
        return names

    def _add_op(
        self,
        name: str,
        inputs: Iterable[object],
        attributes: Mapping[str, Attribute],
        device: str | None,
        names: Mapping[Call, str],
    ) -> pb.Op:
        """Returns it without its outputs."""
        added = self._ops.add()
        added.name = check_name(name)
        add_input = added.inputs.add
        for number, operand in enumerate(inputs):
            self._set_input(add_input(), operand, number, names)
        if attributes:
            added.MergeFrom(pb.Op(attributes=encode_attributes(attributes)))
        if device:
            added.device = check_name(device)
        return added

    def _set_input(
        self, message: pb.Operand, operand: object, number: int, names: Mapping[Call, str]
    ) -> None:
        if isinstance(operand, str):
            message.name = check_name(operand)
        elif is_scalar(operand):
            set_scalar(message.scalar, operand)
        elif (expression := expression_of(operand)) is not None:
            source = expression.source
            _set_view(message, source if isinstance(source, str) else names[source], expression)
        else:
            self._set_array(message, to_dense(operand, f"input {number}"))

    def _set_array(self, message: pb.Operand, array: Array) -> None:
        if self._inline_bytes + array.nbytes > _MAX_INLINE_BYTES:
            self.parking = self.parking or f"~{secrets.token_hex(8)}/"
            self.too_large[member := str(len(self.too_large))] = array
            message.name = self.parking + member
        else:
            self._inline_bytes += array.nbytes
            message.array.dtype = code_of(array)
            message.array.shape.extend(array.shape)
            message.array.data = bytes_of(array).tobytes()


def _set_view(message: pb.Operand, name: str, expression: Expression) -> None:
    message.name = check_name(name)
    message.view.extend(step.encode() for step in expression.steps)


def _add_output(op: pb.Op, operand: object) -> None:
    if isinstance(operand, str):
        op.outputs.add().name = check_name(operand)
        return
    expression = expression_of(operand)
    if expression is None or not isinstance(expression.source, str):
        kind = type(operand).__name__ if expression is None else "an expression"
        raise InvalidArgumentError(f"an output must be a name or a view of one, not {kind}")
    _set_view(op.outputs.add(), expression.source, expression)
