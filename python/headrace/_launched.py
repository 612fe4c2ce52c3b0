"""Calls a launched node's function, with its arrays and with the GPU libraries on its stream."""

import contextlib
import ctypes
import sys
import traceback
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from . import _native
from ._arrays import AnyArray, detached
from ._gpu_array import GpuArray, library_of
from ._settings import dtype_of

LaunchFunction: TypeAlias = Callable[[int | None, AnyArray, AnyArray], AnyArray | None]


class Stream(int):
    """A `cudaStream_t`, which is also what libraries take by the CUDA stream protocol."""

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, int(self)


class Launched:
    def __init__(self, function: LaunchFunction) -> None:
        self._function = function
        # A graph goes on using what the function has freed, so no other code may get that memory.
        self._pools: dict[tuple[str, int], Any] = {}

    def __call__(
        self,
        stream: int,
        gpu: int,
        record: int,
        result: int,
        record_type: "_native.StreamType",
        result_type: "_native.StreamType",
    ) -> str | None:
        """Gives the text of the function's exception."""
        forms = [(type[2], dtype_of(type)) for type in (record_type, result_type)]
        try:
            if stream == 0:
                self._on_host(record, result, *(np.zeros(*form) for form in forms))
            else:
                memories = _native.GpuMemory(record, gpu), _native.GpuMemory(result, gpu)
                arrays = (GpuArray(one, *form) for one, form in zip(memories, forms, strict=True))
                self._on_gpu(Stream(stream), gpu, *arrays)
        except BaseException as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            text = f"{type(error).__name__}: {error} ({frame.filename}:{frame.lineno})"
            return text.encode(errors="backslashreplace").decode()
        return None

    def _on_host(self, source: int, target: int, record: AnyArray, result: AnyArray) -> None:
        """The arrays are copies, so the function may keep them."""
        ctypes.memmove(record.ctypes.data, source, record.nbytes)
        returned = self._function(None, record, result)
        if returned is not None:
            result[...] = np.asarray(detached(returned)).reshape(result.shape)
        ctypes.memmove(target, result.ctypes.data, result.nbytes)

    def _on_gpu(self, stream: Stream, gpu: int, record: GpuArray, result: GpuArray) -> None:
        with contextlib.ExitStack() as stack:
            for context in self._contexts(stream, gpu):
                stack.enter_context(context)
            returned = self._function(stream, record, result)
            if returned is None or returned is result:
                return
            if (library := library_of(returned)) is None:
                raise TypeError(
                    f"the function returned a {type(returned).__name__}; return an array of CuPy or"
                    " PyTorch, or write into `result` and return None"
                )
            library.from_dlpack(result)[...] = returned.reshape(result.shape)

    def _contexts(self, stream: Stream, gpu: int) -> list[contextlib.AbstractContextManager[Any]]:
        contexts = []
        torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
        if torch is not None and torch.cuda.is_initialized():
            contexts += [
                torch.no_grad(),
                torch.cuda.stream(torch.cuda.ExternalStream(int(stream), gpu)),
                torch.cuda.use_mem_pool(self._pool(torch.cuda.MemPool, gpu), gpu),
            ]
        if cupy is not None:
            external = getattr(cupy.cuda.Stream, "from_external", None) or cupy.cuda.ExternalStream
            pool = self._pool(cupy.cuda.MemoryPool, gpu)
            contexts += [external(stream), cupy.cuda.using_allocator(pool.malloc)]
        return contexts

    def _pool(self, kind: Callable[[], Any], gpu: int) -> Any:
        key = kind.__name__, gpu
        if key not in self._pools:
            self._pools[key] = kind()
        return self._pools[key]
