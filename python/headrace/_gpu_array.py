"""Arrays in a GPU's memory, for other libraries to take over."""

import sys
from typing import Any, NoReturn

import numpy as np

from . import _native
from ._arrays import CUDA, AnyArray

# DLPack's type codes, by NumPy's kind.
CODES = {"i": 0, "u": 1, "f": 2, "c": 5}
DEFAULT_STREAM = 1


class GpuArray:
    """Numbers on a GPU. `torch.from_dlpack`, `cupy.from_dlpack` and their like view them."""

    # The native module sets these by name, and calls no `__init__`.
    __slots__ = ("_memory", "dtype", "shape")

    def __init__(self, memory: _native.GpuMemory, shape: tuple[int, ...], dtype: np.dtype[Any]):
        self._memory = memory
        self.shape = shape
        self.dtype = dtype

    def __repr__(self) -> str:
        return f"<headrace.GpuArray of {self.shape} {self.dtype} on GPU {self._memory.device()}>"

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("the values lie on a GPU; view them with torch or cupy.from_dlpack")

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA, self._memory.device()

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or tuple(dl_device or self.__dlpack_device__()) != self.__dlpack_device__():
            raise BufferError("a GpuArray is only viewed, on its own GPU; copy that view")
        if self.dtype.kind not in CODES:
            raise BufferError(f"DLPack has no type for {self.dtype}; select numbers first")
        if stream != -1:
            self._use_on(stream or DEFAULT_STREAM)
        return self._memory.capsule(CODES[self.dtype.kind], 8 * self.dtype.itemsize, self.shape)

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        self._use_on(DEFAULT_STREAM)
        data = self._memory.address(), False
        return {"shape": self.shape, "typestr": self.dtype.str, "data": data, "version": 3}

    def _use_on(self, stream: int) -> None:
        """Its values are final, so the stream need not wait. But the memory's next use must."""
        # CuPy destroys a stream with its last reference. Other libraries keep theirs.
        cupy = sys.modules.get("cupy")
        current = None if cupy is None else cupy.cuda.get_current_stream()
        self._memory.use_on(stream, current if getattr(current, "ptr", 0) == stream else None)


def address_of(array: AnyArray) -> int:
    """Of a `GpuArray` or a NumPy array."""
    return array._memory.address() if isinstance(array, GpuArray) else int(array.ctypes.data)


def library_of(array: AnyArray) -> Any:
    """CuPy or PyTorch if the array is one of theirs, and otherwise None."""
    for name, kind in ("cupy", "ndarray"), ("torch", "Tensor"):
        if isinstance(array, getattr(sys.modules.get(name), kind, ())):
            return sys.modules[name]
    return None
