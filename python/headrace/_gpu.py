"""Borrows an array that lies on a GPU, through DLPack."""

from . import _native, _streams
from ._arrays import AnyArray, Loan, detached
from ._bare import check_bare
from ._errors import InputError

# By DLPack's type code.
KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}


def borrow(name: str, array: AnyArray, gpu: int, by_rows: bool = False) -> Loan:
    """Waits until its values are final. Unless it is packed, its library copies it first."""
    check_bare(name, array)
    array = detached(array)
    loan = _export(name, array, gpu)
    if not loan.is_packed(by_rows):
        copy = getattr(array, "contiguous", None) or getattr(array, "copy", None)
        if copy is None or not (loan := _export(name, copy(), gpu)).is_packed(by_rows):
            raise InputError(f"{name} is not contiguous on the GPU; give a contiguous copy")
    return loan


def as_float64(name: str, array: AnyArray, dtype: str) -> AnyArray:
    """Has the array's library convert it, on the GPU."""
    if dtype.startswith("complex"):
        raise InputError(f"{name} holds {dtype}; give real numbers")
    if hasattr(array, "double"):
        return detached(array).double()
    if hasattr(array, "astype"):
        return array.astype("float64")
    raise InputError(f"{name} holds {dtype}; convert it, such as to float64")


def _export(name: str, array: AnyArray, gpu: int) -> Loan:
    # The producer makes this stream wait for the work in its own current one.
    with _streams.awaited(gpu) as stream:
        try:
            try:
                capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
            except TypeError:
                capsule = array.__dlpack__(stream=stream)
            owner = _native.Export(capsule)
        except (BufferError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"{name} cannot be shared through DLPack: {error}") from error
    address, code, bits, shape, strides = owner.layout()
    dtype = f"{KINDS[code]}{bits}" if code in KINDS else f"DLPack's type {code}"
    return Loan(owner, address, dtype, tuple(shape), tuple(strides))
