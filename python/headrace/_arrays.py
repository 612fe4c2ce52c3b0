"""Finds out where a caller's array lies, and views one on the host with NumPy."""

import math
import mmap
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError
from ._unitless import check_unitless

# Anything that NumPy can view or that has `__dlpack__`.
AnyArray: TypeAlias = Any

# DLPack's types of device. The second on the host is pinned memory.
ON_HOST = (1, 3)
CUDA = 2
CUDA_MANAGED = 13
# Some producers give a negative stride as a huge one.
MAX_STRIDE = 2**40
# Work on an array goes in pieces of about this many bytes, with a check for Ctrl-C between two.
PIECE_BYTES = 2**23


@dataclass(slots=True)
class BorrowedArray:
    """An array's memory, which stays allocated while `owner` lives."""

    owner: object
    address: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements

    def is_packed(self, by_rows: bool) -> bool:
        """Whether it is contiguous, or with `by_rows` each row is and they run forward."""
        step = 1
        for extent, stride in zip(self.shape[::-1], self.strides[::-1], strict=True):
            fits = 0 < stride < MAX_STRIDE if by_rows and step > 1 else stride == step
            if extent > 1 and not fits:
                return 0 in self.shape
            step *= extent
        return True


def gpu_of(name: str, array: AnyArray) -> int | None:
    """The number of the GPU that the array lies on, or None for the host."""
    if isinstance(array, np.ndarray):
        return None
    if not hasattr(array, "__dlpack_device__"):
        if hasattr(array, "__cuda_array_interface__"):
            raise InputError(
                f"{name} lies on a GPU, and has `__cuda_array_interface__` but no `__dlpack__`;"
                " wrap it with cupy.asarray or torch.as_tensor, which copy nothing"
            )
        return None
    try:
        kind, number = array.__dlpack_device__()
    except (BufferError, TypeError, ValueError) as error:
        raise InputError(f"{name} cannot be shared through DLPack: {error}") from error
    if kind in ON_HOST:
        return None
    if kind != CUDA:
        place = "in managed memory" if kind == CUDA_MANAGED else f"on a device of type {int(kind)}"
        raise InputError(f"{name} lies {place}; copy it to the host, or to a CUDA GPU's own memory")
    return int(number)


def detached(array: AnyArray) -> AnyArray:
    """Detaches a PyTorch tensor that requires a gradient, since PyTorch exports no such one."""
    return array.detach() if getattr(array, "requires_grad", False) else array


def on_host(name: str, array: AnyArray, may_be_complex: bool = False) -> NDArray[Any]:
    """An array of numbers, which is a view wherever it can be."""
    if type(array) is not np.ndarray:
        array = _viewed(name, array)
    if array.dtype.kind not in ("biufc" if may_be_complex else "biuf"):
        wanted = "numbers" if may_be_complex else "real numbers"
        raise InputError(f"{name} holds {array.dtype}; give {wanted}")
    viewed: NDArray[Any] = array
    return viewed


def mapped(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """A new array that is freed without the GIL, which NumPy's own are not."""
    memory = mmap.mmap(-1, math.prod(shape) * dtype.itemsize, mmap.MAP_PRIVATE)
    return np.frombuffer(memory, dtype).reshape(shape)


def packed(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The array itself if it is contiguous, aligned and of that type, or else such a copy."""
    if array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned:
        return array
    size = array.size * dtype.itemsize
    if size < PIECE_BYTES // 8:
        return np.array(array, dtype, order="C")
    copy = mapped(array.shape, dtype)
    step = max(len(array) * PIECE_BYTES // size, 1)
    for first in range(0, len(array), step):
        copy[first : first + step] = array[first : first + step]
    return copy


def _viewed(name: str, array: AnyArray) -> NDArray[Any]:
    check_unitless(name, array)
    try:
        if hasattr(array, "__dlpack__") and not isinstance(array, np.ndarray):
            return np.from_dlpack(detached(array))
        return np.asarray(memoryview(array) if isinstance(array, bytes) else array)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{name} cannot be read as an array of numbers: {error}") from error
