"""Turning ops on handles into the flat list of a request."""

import secrets

from tensorhold._arrays import Array, bytes_of, code_of, to_dense
from tensorhold._errors import InvalidArgumentError
from tensorhold._expression import Call, Expression, expression_of
from tensorhold._requests import Op, check_name, encode_attributes, encode_scalar, is_scalar, listed
from tensorhold.v1 import tensorhold_pb2 as pb

# What the arrays inside one request may take, of the 4 MiB that a message may.
_MAX_INLINE_BYTES = 2 << 20

# Temporaries hide stored arrays, so their names must not be ones that a user might have.
_TEMPORARIES = f"~{secrets.token_hex(4)}/"


class Lowering:
    """Collects the ops of a request, with one more for each call in their operands."""

    def __init__(self) -> None:
        self.ops: list[pb.Op] = []
        self.temporaries: list[str] = []
        self.too_large: dict[str, Array] = {}
        """Operands that must be stored in the group `parking` for as long as the request runs."""
        self.parking = ""
        self._inline_bytes = 0

    def add(self, op: Op) -> int:
        """Returns the op's place in the list."""
        inputs = listed(op.inputs)
        expressions = [x for x in map(_derived, inputs) if x is not None]
        names = self._add_calls(expressions, op.device) if expressions else {}
        self.ops.append(
            pb.Op(
                name=check_name(op.name),
                inputs=[self._encode_input(x, i, names) for i, x in enumerate(inputs)],
                outputs=map(_encode_output, listed(op.outputs)),
                attributes=encode_attributes(op.attributes),
                device=check_name(op.device or ""),
            )
        )
        return len(self.ops) - 1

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
        self.temporaries = [_TEMPORARIES]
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
                names[call] = self._temporary(len(self.ops), call.is_group)
                self.ops.append(
                    pb.Op(
                        name=check_name(call.op),
                        inputs=[self._encode_input(x, i, names) for i, x in enumerate(call.inputs)],
                        outputs=[pb.Operand(name=names[call])],
                        attributes=encode_attributes(call.attributes),
                        device=check_name(device or ""),
                    )
                )
        return names

    def _encode_input(self, operand: object, number: int, names: dict[Call, str]) -> pb.Operand:
        if isinstance(operand, str):
            return pb.Operand(name=check_name(operand))
        if (expression := expression_of(operand)) is not None:
            source = expression.source
            return _encode_view(source if isinstance(source, str) else names[source], expression)
        if is_scalar(operand):
            return pb.Operand(scalar=encode_scalar(operand))
        array = to_dense(operand, f"input {number}")
        if self._inline_bytes + array.nbytes > _MAX_INLINE_BYTES:
            self.parking = self.parking or f"~{secrets.token_hex(8)}/"
            self.too_large[member := str(len(self.too_large))] = array
            return pb.Operand(name=self.parking + member)
        self._inline_bytes += array.nbytes
        data = bytes_of(array).tobytes()
        return pb.Operand(array=pb.InlineArray(dtype=code_of(array), shape=array.shape, data=data))


def _derived(operand: object) -> Expression | None:
    """Returns None for a plain name too."""
    return None if isinstance(operand, str) else expression_of(operand)


def _encode_view(name: str, expression: Expression) -> pb.Operand:
    return pb.Operand(name=check_name(name), view=[step.encode() for step in expression.steps])


def _encode_output(operand: object) -> pb.Operand:
    if isinstance(operand, str):
        return pb.Operand(name=check_name(operand))
    expression = expression_of(operand)
    if expression is None or not isinstance(expression.source, str):
        kind = type(operand).__name__ if expression is None else "an expression"
        raise InvalidArgumentError(f"an output must be a name or a view of one, not {kind}")
    return _encode_view(expression.source, expression)
