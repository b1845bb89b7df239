"""Between NumPy's arrays and those of other libraries, none of which need be installed."""

import importlib
import importlib.util
import sys
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

from tensorhold._errors import InvalidArgumentError

_DLPACK_CPU = 1


def to_numpy(value: Any) -> npt.NDArray[Any]:  # noqa: ANN401
    """Returns an array that shares the memory of `value`, if that is on the host."""
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if (torch := sys.modules.get("torch")) is not None and isinstance(value, torch.Tensor):
        return _from_torch(value)
    return _from_dlpack(value) if hasattr(value, "__dlpack__") else np.asarray(value)


def view_in_place(value: Any) -> npt.NDArray[Any] | None:  # noqa: ANN401
    """Returns an array whose elements are those of `value` itself, if there can be one."""
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(value, torch.Tensor) or not value.is_cpu or value.is_neg():
        return None
    try:
        return _from_torch(value)
    except TypeError:
        return None


def _from_torch(tensor: Any) -> npt.NDArray[Any]:  # noqa: ANN401
    torch = sys.modules["torch"]
    if tensor.dtype == torch.bfloat16:
        bits = tensor.detach().resolve_neg().view(torch.int16)
        return np.asarray(bits.numpy(force=True).view(ml_dtypes.bfloat16))
    return np.asarray(tensor.numpy(force=True))


def _from_dlpack(value: Any) -> npt.NDArray[Any]:  # noqa: ANN401
    """NumPy reads neither bfloat16 nor a GPU's memory, so those take another way."""
    try:
        if value.__dlpack_device__()[0] == _DLPACK_CPU:
            return np.from_dlpack(value)
        return np.from_dlpack(value, device="cpu")
    except (BufferError, RuntimeError, TypeError, ValueError):
        if type(value).__module__.partition(".")[0] == "cupy":
            return np.asarray(value.get())
        if hasattr(value, "__array__"):
            return np.asarray(value)
        if importlib.util.find_spec("torch") is None:
            raise
        return _from_torch(importlib.import_module("torch").from_dlpack(value))


def check_framework(framework: str) -> None:
    """Refuses one that is unknown, or not installed."""
    if framework not in ("numpy", "torch"):
        raise InvalidArgumentError(f"framework must be 'numpy' or 'torch', not {framework!r}")
    if importlib.util.find_spec(framework) is None:
        raise InvalidArgumentError(f"framework is {framework!r}, which is not installed")


def to_torch(array: npt.NDArray[Any]) -> Any:  # noqa: ANN401
    """Returns a tensor that shares the memory of `array`."""
    torch = importlib.import_module("torch")
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)
