"""Turns Python's values into the few kinds that the native module takes as settings."""

import functools
import keyword
import math
import numbers
import os
import time
from collections.abc import Mapping, Sequence, Sized
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from . import _gpu, _native
from ._arrays import gpu_of, mapped, on_host, packed
from ._errors import InputError
from ._unitless import check_unitless

MAX_DEPTH = 32
# Python's own numbers can be read only with the GIL, so it is released after this many.
NUMBERS_PER_GIL_HOLD = 4096
# In the order of the core's `Dtype`.
DTYPES = ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8", "f2", "c8", "c16")
_DTYPE_NUMBERS = {np.dtype(code).name: number for number, code in enumerate(DTYPES)}
# For the numbers that the core lacks, by NumPy's kind: truth values and long doubles.
_NEAREST_DTYPES = {"b": "uint8", "f": "float64", "c": "complex128"}
_COMPLEX = (complex, np.complexfloating)


class PlainArray(NamedTuple):
    """A packed array, which the native module borrows for the length of a call."""

    dtype: int
    address: int
    size: int
    columns: int
    on_gpu: bool
    owner: object


def plain_table(owner: str, settings: Mapping[str, object], depth: int = 0) -> dict[str, object]:
    """A setting that is None is left out. `owner` begins any message."""
    return {
        _setting_name(str(key), depth): plain(f"{owner}`{key}`", value, depth)
        for key, value in settings.items()
        if value is not None
    }


def _setting_name(key: str, depth: int) -> str:
    """A setting whose name is a keyword of Python's may end in an underscore, as `with_` does."""
    return key[:-1] if depth == 0 and key.endswith("_") and keyword.iskeyword(key[:-1]) else key


def plain(name: str, value: object, depth: int = 0) -> object:
    """A bool, a float, bytes, a `PlainArray`, or a list or a dict of these."""
    if depth > MAX_DEPTH:
        raise InputError(f"{name} is nested past the limit of {MAX_DEPTH} levels")
    # The commonest kinds come first, since there may be thousands of ranges.
    if type(value) is float:
        return value
    if type(value) is int:
        return b"%d" % value
    if isinstance(value, (bool, np.bool_)):
        return bool(value)
    if not isinstance(value, (list, tuple)):
        check_unitless(name, value)
    # As text, a whole number keeps all of its 64 bits.
    if isinstance(value, (int, np.integer)):
        return b"%d" % int(value)
    if isinstance(value, (list, tuple)):
        if (array := _long_list(name, value)) is not None:
            return _host_array(name, array)
        if any(isinstance(item, _COMPLEX) for item in value):
            return _host_array(name, value)
        if len(value) == 2:
            least, most = value
            value = [-math.inf if least is None else least, math.inf if most is None else most]
        return [plain(name, item, depth + 1) for item in value]
    if isinstance(value, (str, bytes, os.PathLike)):
        text = os.fsencode(value)
        if b"\0" in text:
            raise InputError(f"{name} holds a null character; remove it")
        return text
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, _COMPLEX):
        return _host_array(name, [value])
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return np.dtype(value).name.encode()
    if isinstance(value, Mapping):
        return plain_table(f"{name}.", value, depth + 1)
    if any(hasattr(value, way) for way in ("__array__", "__dlpack__", "__cuda_array_interface__")):
        gpu = gpu_of(name, value)
        return _host_array(name, value) if gpu is None else _gpu_array(name, value, gpu)
    raise InputError(
        f"{name} cannot be a {type(value).__name__}; give a number, text, a list or an array"
    )


def _long_list(name: str, items: Sequence[object]) -> NDArray[np.float64] | None:
    """None unless it has many numbers, flat or in equal rows, and float64 holds them exactly."""
    first = items[0] if items else None
    has_rows = isinstance(first, (list, tuple)) or getattr(first, "ndim", 0) == 1
    shape = (len(items), len(cast(Sized, first))) if has_rows else (len(items),)
    if math.prod(shape) <= NUMBERS_PER_GIL_HOLD:
        return None
    array = mapped(shape, np.dtype(np.float64))
    step = max(NUMBERS_PER_GIL_HOLD // math.prod(shape[1:]), 1)
    for start in range(0, len(items), step):
        try:
            piece = on_host(name, items[start : start + step])
        except InputError:
            return None
        if piece.shape[1:] != shape[1:] or (piece.dtype.kind != "f" and np.any(abs(piece) > 2**53)):
            return None
        array[start : start + step] = piece
        time.sleep(0)
    return array


def _host_array(name: str, value: object) -> object:
    array = on_host(name, value, may_be_complex=True)
    if array.ndim == 0:
        return plain(name, array.item())
    columns = _columns_of(name, array.shape)
    dtype = array.dtype.name
    if dtype not in _DTYPE_NUMBERS:
        dtype = _NEAREST_DTYPES[array.dtype.kind]
    array = packed(array, np.dtype(dtype))
    address = array.__array_interface__["data"][0]
    return PlainArray(_DTYPE_NUMBERS[dtype], address, array.size, columns, False, array)


def _gpu_array(name: str, value: object, gpu: int) -> PlainArray:
    array = _gpu.borrow(name, value, gpu)
    columns = _columns_of(name, array.shape)
    if array.dtype not in _DTYPE_NUMBERS:
        array = _gpu.borrow(name, _gpu.as_float64(name, value, array.dtype), gpu)
    size = math.prod(array.shape)
    return PlainArray(_DTYPE_NUMBERS[array.dtype], array.address, size, columns, True, array)


def _columns_of(name: str, shape: tuple[int, ...]) -> int:
    if len(shape) > 2:
        raise InputError(f"{name} has {len(shape)} dimensions; give one or two")
    return shape[1] if len(shape) == 2 else 0


@functools.lru_cache
def dtype_of(type: "_native.StreamType") -> np.dtype[Any]:
    """Of a stream's element."""
    size, columns, *_ = type
    names, codes, offsets = zip(*columns, strict=True)
    formats = [DTYPES[code] for code in codes]
    if names == ("value",) and np.dtype(formats[0]).itemsize == size:
        return np.dtype(formats[0])
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})


def with_unit(name: str, value: object) -> object:
    """A time as the core takes it. A number is in seconds, and text names its unit."""
    check_unitless(name, value)
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return "forever" if value == math.inf else f"{float(value)}s"
    return value


def changes_of(
    node: str | Mapping[str, Mapping[str, object]], settings: Mapping[str, object]
) -> dict[str, dict[str, object]]:
    """The arguments of a `set`, by node."""
    by_node = {node: settings} if isinstance(node, str) else node
    if settings and not isinstance(node, str):
        raise TypeError("give a node and its settings, or one dict of settings by node")
    for name, changes in by_node.items():
        for key, value in changes.items():
            if value is None:
                raise InputError(
                    f"{name}: `{key}` cannot be set to None; a condition is lifted by (None, None)"
                )
    return {name: plain_table(f"{name}: ", changes) for name, changes in by_node.items()}
