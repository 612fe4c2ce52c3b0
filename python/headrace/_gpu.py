"""Borrows an array that lies on a GPU, through DLPack."""

import functools
import sys
from collections.abc import Callable
from typing import NamedTuple

from . import _native, _streams
from ._arrays import AnyArray, BorrowedArray, detached
from ._errors import Error, InputError
from ._unitless import check_unitless

# By DLPack's type code.
KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}


class Shortcut(NamedTuple):
    """A way past DLPack's ordering, whose event crosses the GPU even if no work is under way."""

    current_stream: Callable[[int], int]  # of a GPU that is this thread's current one
    export_unordered: Callable[[AnyArray], object]


def borrow(name: str, array: AnyArray, gpu: int, by_rows: bool = False) -> BorrowedArray:
    """Waits until the array's values are final. If it is not packed, its library copies it."""
    # Those libraries' own arrays have no unit, unless a user has added one.
    if _shortcut_for(array.__class__) is None or getattr(array, "__dict__", None):
        check_unitless(name, array)
    array = detached(array)
    borrowed = _export(name, array, gpu)
    if not borrowed.is_packed(by_rows):
        copy = getattr(array, "contiguous", None) or getattr(array, "copy", None)
        if copy is None or not (borrowed := _export(name, copy(), gpu)).is_packed(by_rows):
            raise InputError(f"{name} is not contiguous on the GPU; give a contiguous copy")
    return borrowed


def as_float64(name: str, array: AnyArray, dtype: str) -> AnyArray:
    """Has the array's library convert it, on the GPU."""
    if dtype.startswith("complex"):
        raise InputError(f"{name} holds {dtype}; give real numbers")
    if hasattr(array, "double"):
        return detached(array).double()
    if hasattr(array, "astype"):
        return array.astype("float64")
    raise InputError(f"{name} holds {dtype}; convert it, such as to float64")


def transposed(name: str, array: AnyArray) -> AnyArray:
    if not hasattr(array, "T"):
        raise InputError(f"{name} cannot be transposed on the GPU; give a row for each record")
    return array.T


@functools.cache
def _shortcut_for(kind: object) -> Shortcut | None:
    """None for a subclass too, which may export itself in its own way."""
    cupy, torch = sys.modules.get("cupy"), sys.modules.get("torch")
    if cupy is not None and kind is cupy.ndarray:
        return Shortcut(
            lambda _: cupy.cuda.get_current_stream().ptr, lambda array: array.__dlpack__(stream=-1)
        )
    # PyTorch's public way to the stream, and its `__dlpack__`, each take microseconds.
    if (
        torch is not None
        and kind is torch.Tensor
        and hasattr(torch._C, "_cuda_getCurrentRawStream")
    ):

        def export(tensor: AnyArray) -> object:
            if tensor.is_conj():
                raise BufferError("it is conjugated lazily; call resolve_conj()")
            return torch.utils.dlpack.to_dlpack(tensor)

        return Shortcut(torch._C._cuda_getCurrentRawStream, export)
    return None


def _export(name: str, array: AnyArray, gpu: int) -> BorrowedArray:
    shortcut = _shortcut_for(array.__class__)
    _streams.enter(gpu)
    try:
        # A stream that other threads keep feeding may never drain.
        if shortcut is not None and _streams.drains_soon(shortcut.current_stream(gpu)):
            capsule = shortcut.export_unordered(array)
        else:
            # The producer makes this stream wait for the work in its own current one.
            with _streams.awaited(gpu) as stream:
                try:
                    capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
                except TypeError:
                    capsule = array.__dlpack__(stream=stream)
        owner = _native.DlpackArray(capsule)
    except Error:
        raise
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{name} cannot be shared through DLPack: {error}") from error
    finally:
        _streams.leave()
    address, code, bits, shape, strides = owner.layout()
    dtype = f"{KINDS[code]}{bits}" if code in KINDS else f"DLPack's type {code}"
    return BorrowedArray(owner, address, dtype, shape, strides)
