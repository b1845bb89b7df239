"""Between NumPy's arrays and the dtypes and bytes of the wire."""

from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
import numpy.typing as npt
from numpy.ma import is_masked

from tensorhold._errors import InvalidArgumentError
from tensorhold._frameworks import to_numpy
from tensorhold.v1 import tensorhold_pb2 as pb

Array: TypeAlias = npt.NDArray[Any]

_DTYPE_OF_CODE: dict[pb.Dtype, np.dtype[Any]] = {
    pb.DTYPE_BOOL: np.dtype("?"),
    pb.DTYPE_INT8: np.dtype("i1"),
    pb.DTYPE_INT16: np.dtype("<i2"),
    pb.DTYPE_INT32: np.dtype("<i4"),
    pb.DTYPE_INT64: np.dtype("<i8"),
    pb.DTYPE_UINT8: np.dtype("u1"),
    pb.DTYPE_UINT16: np.dtype("<u2"),
    pb.DTYPE_UINT32: np.dtype("<u4"),
    pb.DTYPE_UINT64: np.dtype("<u8"),
    pb.DTYPE_FLOAT16: np.dtype("<f2"),
    pb.DTYPE_BFLOAT16: np.dtype(ml_dtypes.bfloat16),
    pb.DTYPE_FLOAT32: np.dtype("<f4"),
    pb.DTYPE_FLOAT64: np.dtype("<f8"),
}
_CODE_OF_DTYPE = {dtype: code for code, dtype in _DTYPE_OF_CODE.items()}
_CODE_OF_NAME = {dtype.name: code for code, dtype in _DTYPE_OF_CODE.items()}


def dtype_of(code: pb.Dtype) -> np.dtype[Any]:
    """Returns NumPy's dtype for one of the wire's."""
    return _DTYPE_OF_CODE[code]


def code_of(array: Array) -> pb.Dtype:
    """Returns the wire's dtype for an array from `to_dense`."""
    return _CODE_OF_DTYPE[array.dtype]


def check_dtype(dtype: np.dtype[Any], label: str) -> np.dtype[Any]:
    """Returns it as little-endian, and refuses one that the wire lacks."""
    if dtype in _CODE_OF_DTYPE:
        return dtype
    if dtype.name not in _CODE_OF_NAME:
        known = ", ".join(_CODE_OF_NAME)
        raise InvalidArgumentError(f"{label} has dtype {dtype}, which is not one of {known}")
    return dtype_of(_CODE_OF_NAME[dtype.name])


def to_dense(value: Any, label: str, *, may_be_column_major: bool = False) -> Array:  # noqa: ANN401
    """Returns `value` as a row-major, little-endian array, and copies it only if it must."""
    if is_masked(value):
        raise InvalidArgumentError(f"{label} has masked elements; fill them first")
    try:
        array = to_numpy(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InvalidArgumentError(f"{label} is not an array: {error}") from error
    dtype = check_dtype(array.dtype, label)
    stays = may_be_column_major and array.flags.f_contiguous
    return np.asarray(array, dtype=dtype, order="F" if stays else "C")


def bytes_of(dense: Array) -> npt.NDArray[np.uint8]:
    """Returns the memory of an array from `to_dense`, without a copy."""
    return dense.ravel(order="A").view(np.uint8)
