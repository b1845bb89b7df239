"""Handles, which look like NumPy arrays and build requests."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
import numpy.typing as npt

from tensorhold._arrays import Array, to_dense
from tensorhold._errors import Error, InvalidArgumentError
from tensorhold._expression import Call, Deferred, Expression, Step, expression_of
from tensorhold._replies import ArrayInfo
from tensorhold._requests import Attribute, Op, is_scalar

if TYPE_CHECKING:
    from typing_extensions import Self

Axes: TypeAlias = int | Sequence[int] | None
Value: TypeAlias = "Handle | npt.ArrayLike"
_Operator: TypeAlias = "Callable[[Handle, Value], Handle]"

_SAME_NAME = """
    add subtract multiply divide floor_divide remainder fmod maximum minimum equal not_equal less
    less_equal greater greater_equal logical_and logical_or logical_xor logical_not bitwise_and
    bitwise_or bitwise_xor sign negative ceil floor trunc square reciprocal sqrt exp expm1 log log1p
    sin cos tan tanh isnan isinf isfinite matmul
"""
_OP_OF_UFUNC = {name: name for name in _SAME_NAME.split()} | {
    "absolute": "abs",
    "arctan2": "atan2",
    "invert": "bitwise_invert",
    "left_shift": "bitwise_left_shift",
    "power": "pow",
    "right_shift": "bitwise_right_shift",
}

_MAX_SHOWN_ELEMENTS = 1000


class Server(Protocol):
    """What handles need of a client."""

    def read(self, expression: Expression) -> Any:  # noqa: ANN401
        """Returns an array, or a dict of them."""

    def describe(self, expression: Expression) -> ArrayInfo:
        """Describes an array."""

    def write(self, op: Op) -> None:
        """Runs an op."""


def check_owner(server: Server, operand: object) -> None:
    """Refuses a handle of another client, whose names may mean other arrays."""
    if isinstance(operand, Handle) and operand._server is not server:
        raise InvalidArgumentError(
            "a handle of another client is no operand; pass np.asarray of it"
        )


def make_call(
    server: Server, op: str, inputs: Sequence[object], attributes: dict[str, Attribute]
) -> Handle:
    """Returns a handle for the result of an op. NumPy arrays are copied, as they are now."""
    operands: list[object] = []
    for i, given in enumerate(inputs):
        check_owner(server, given)
        operand = expression_of(given) or given
        is_plain = isinstance(operand, Expression) or is_scalar(operand)
        operands.append(operand if is_plain else to_dense(operand, f"input {i} of {op}").copy())
    is_total = op == "norm" and all(value is None for value in attributes.values())
    is_group = not is_total and any(isinstance(x, Expression) and x.is_group for x in operands)
    return Handle(server, Expression(Call(op, tuple(operands), attributes, is_group)))


def _operand(value: Value) -> Value:
    """In arithmetic a str is a mistake, and not a name."""
    if isinstance(value, str):
        raise InvalidArgumentError(f"{value!r} is a str; for the array, write hold[{value!r}]")
    return value


def _unary(op: str) -> Callable[[Handle], Handle]:
    return lambda self: self.apply(op)


def _binary(op: str) -> _Operator:
    return lambda self, other: self.apply(op, _operand(other))


def _operators(op: str) -> tuple[_Operator, _Operator, _Operator]:
    """Returns the methods for `x + y`, `y + x` and `x += y`."""

    def reflected(self: Handle, other: Value) -> Handle:
        return make_call(self._server, op, [_operand(other), self], {})

    def in_place(self: Handle, other: Value) -> Handle:
        result = self.apply(op, _operand(other))
        if isinstance(self._expression.source, Call):
            return result
        if op == "matmul":  # Its result may have another shape, which would then be broadcast.
            raise InvalidArgumentError("a handle has no @=; assign the product to its name")
        self._server.write(Op(op, [self, other], [self[...]]))
        return self

    return _binary(op), reflected, in_place


def _refuse_options(**options: object) -> None:
    """NumPy's functions pass these to the methods of the same name."""
    for name, value in options.items():
        if value is not None:
            raise InvalidArgumentError(f"a handle's methods take no {name}")


class _Reduction(Protocol):
    def __call__(
        self, axis: Axes = None, *, keepdims: bool = False, ddof: float | None = None
    ) -> Handle: ...


class _Reducer:
    """A method that reduces, by the op that has its name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._op = name

    def __get__(self, handle: Handle, owner: type) -> _Reduction:
        def reduce(
            axis: Axes = None,
            *,
            keepdims: bool = False,
            ddof: float | None = None,
            **others: object,
        ) -> Handle:
            _refuse_options(**others)
            return handle.apply(self._op, axes=axis, keepdims=keepdims or None, ddof=ddof)

        return reduce


class Handle(Deferred):
    """An array on the server, a view of one, or an expression. `Client[name]` makes one.

    Operators, slices, methods and NumPy's ufuncs give new handles, and send nothing. An expression
    runs, as one request, each time that it is assigned or read; so it sees the arrays as they are
    then. Assigning to a slice, and `+=` and its like, change the stored array.
    """

    def __init__(self, server: Server, expression: Expression) -> None:
        super().__init__(expression)
        self._server = server

    def apply(self, op: str, *others: Value | str, **attributes: Attribute) -> Handle:
        """Returns the result of any op with one output, whose first input is this."""
        return make_call(self._server, op, [self, *others], attributes)

    # Reading.

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise InvalidArgumentError("a handle's array is on the server, and must be copied")
        self._refuse_group()
        return np.asarray(self._server.read(self._expression), dtype)

    def item(self) -> Any:  # noqa: ANN401
        """Returns the only element."""
        return np.asarray(self).item()

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    def __contains__(self, value: Value) -> bool:
        return bool(self.apply("equal", _operand(value)).any())

    def __iter__(self) -> Iterator[Handle]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        text = self._expression.describe()
        if self._expression.is_group or isinstance(self._expression.source, Call):
            return f"<Handle {text}>"
        try:
            info = self._describe()
            text += f": {info.dtype}{list(info.shape)} on {info.device}"
            if math.prod(info.shape) <= _MAX_SHOWN_ELEMENTS:
                text += f"\n{np.asarray(self)}"
        except Error as error:
            text += f": {error}"
        return f"<Handle {text}>"

    # Each of these asks the server, and for an expression runs it.

    @property
    def shape(self) -> tuple[int, ...]:
        """The extents."""
        return self._describe().shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements."""
        return self._describe().dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    def __len__(self) -> int:
        if not (shape := self.shape):
            raise TypeError("an array of rank 0 has no length")
        return shape[0]

    def _describe(self) -> ArrayInfo:
        self._refuse_group()
        return self._server.describe(self._expression)

    def _refuse_group(self) -> None:
        if self._expression.is_group:
            raise InvalidArgumentError(
                f"{self._expression.describe()} is a group; read it with get"
            )

    # Views.

    def __getitem__(self, key: object) -> Handle:
        if isinstance(key, Handle | list) or (isinstance(key, np.ndarray) and key.ndim > 0):
            return self.take(key, axis=0)
        return self._view(Step.subscript(key))

    def __setitem__(self, key: object, value: Value) -> None:
        target = self._view(Step.subscript(key))
        check_owner(self._server, value)
        # Python ends `a[key] += 1` by assigning the view to itself.
        if expression_of(_operand(value)) != target._expression:
            self._server.write(Op("copy", [value], [target]))

    def transpose(self, *axes: Axes) -> Handle:
        """Returns a view with the axes in another order; by default reversed."""
        return self._view(Step.listing("transpose", axes))

    @property
    def T(self) -> Handle:  # noqa: N802
        """A view with the axes reversed."""
        return self.transpose()

    def reshape(self, *shape: int | Sequence[int], order: str = "C") -> Handle:
        """Returns a view in another shape, in which one extent may be -1."""
        _refuse_options(order=None if order == "C" else order)
        return self._view(Step.listing("reshape", shape))

    def ravel(self) -> Handle:
        """Returns a view of rank 1."""
        return self.reshape(-1)

    def _view(self, step: Step) -> Self:
        return type(self)(self._server, self._expression.then(step))

    # Ops.

    def astype(self, dtype: npt.DTypeLike) -> Handle:
        """Returns it in another dtype."""
        return self.apply("cast", dtype=np.dtype(dtype))

    def copy(self) -> Handle:
        """Returns an expression for it, which `+=` and its like leave the stored array out of."""
        return self.apply("copy")

    __copy__ = copy

    def clip(self, min: Value | None = None, max: Value | None = None, out: None = None) -> Handle:
        """Returns it limited to a range."""
        _refuse_options(out=out)
        if min is None:
            return self.copy() if max is None else self.apply("minimum", max)
        return self.apply("maximum", min) if max is None else self.apply("clip", min, max)

    def take(
        self, indices: Value, axis: int | None = None, out: None = None, mode: str = "raise"
    ) -> Handle:
        """Returns the slices at some indices."""
        _refuse_options(out=out, mode=None if mode == "raise" else mode)
        return self.apply("take", indices, axis=axis)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Value, **options: Any) -> Any:  # noqa: ANN401
        if method == "__call__" and not options and ufunc.__name__ in _OP_OF_UFUNC:
            return make_call(self._server, _OP_OF_UFUNC[ufunc.__name__], inputs, {})
        written = inputs[:1] if method == "at" else options.get("out", ())
        if any(isinstance(array, Handle) for array in written):
            raise InvalidArgumentError("a ufunc cannot write to a handle; assign to handle[...]")
        arrays = (np.asarray(x) if isinstance(x, Handle) else x for x in inputs)
        if isinstance(options.get("where"), Handle):
            options["where"] = np.asarray(options["where"])
        return getattr(ufunc, method)(*arrays, **options)

    sum = _Reducer()
    prod = _Reducer()
    mean = _Reducer()
    var = _Reducer()
    std = _Reducer()
    norm = _Reducer()
    min = _Reducer()
    max = _Reducer()
    argmin = _Reducer()
    argmax = _Reducer()
    any = _Reducer()
    all = _Reducer()

    __abs__, __neg__ = _unary("abs"), _unary("negative")
    __pos__, __invert__ = _unary("copy"), _unary("bitwise_invert")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")  # type: ignore[assignment]
    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("subtract")
    __mul__, __rmul__, __imul__ = _operators("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _operators("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("floor_divide")
    __mod__, __rmod__, __imod__ = _operators("remainder")
    __pow__, __rpow__, __ipow__ = _operators("pow")
    __matmul__, __rmatmul__, __imatmul__ = _operators("matmul")
    __and__, __rand__, __iand__ = _operators("bitwise_and")
    __or__, __ror__, __ior__ = _operators("bitwise_or")
    __xor__, __rxor__, __ixor__ = _operators("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _operators("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _operators("bitwise_right_shift")
