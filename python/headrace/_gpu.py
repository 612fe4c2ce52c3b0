"""Borrows an array that lies on a GPU, through DLPack."""

from . import _native, _streams
from ._arrays import AnyArray, BorrowedArray, detached
from ._errors import InputError
from ._unitless import check_unitless

# By DLPack's type code.
KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}


def borrow(name: str, array: AnyArray, gpu: int, by_rows: bool = False) -> BorrowedArray:
    """Waits until the array's values are final. If it is not packed, its library copies it."""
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


def _export(name: str, array: AnyArray, gpu: int) -> BorrowedArray:
    # The producer makes this stream wait for the work in its own current one.
    with _streams.awaited(gpu) as stream:
        try:
            try:
                capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
            except TypeError:
                capsule = array.__dlpack__(stream=stream)
            owner = _native.DlpackArray(capsule)
        except (BufferError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"{name} cannot be shared through DLPack: {error}") from error
    address, code, bits, shape, strides = owner.layout()
    dtype = f"{KINDS[code]}{bits}" if code in KINDS else f"DLPack's type {code}"
    return BorrowedArray(owner, address, dtype, tuple(shape), tuple(strides))
