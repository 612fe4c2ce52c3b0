"""Turns Python's values into the few kinds that the native module takes as settings."""

import math
import numbers
import os
import time
from collections.abc import Mapping, Sequence, Sized
from typing import cast

import numpy as np
from numpy.typing import NDArray

from ._arrays import gpu_of, mapped, on_host, packed
from ._errors import InputError
from ._unitless import check_unitless

MAX_DEPTH = 32
# Python's own numbers can be read only with the GIL, so it is released after this many.
NUMBERS_PER_GIL_HOLD = 4096


def plain_table(owner: str, settings: Mapping[str, object], depth: int = 0) -> dict[str, object]:
    """A setting that is None is left out. `owner` begins any message."""
    return {
        str(key): plain(f"{owner}`{key}`", value, depth)
        for key, value in settings.items()
        if value is not None
    }


def plain(name: str, value: object, depth: int = 0) -> object:
    """A bool, a float, bytes, an array of float64, or a list or a dict of these."""
    if depth > MAX_DEPTH:
        raise InputError(f"{name} is nested past the limit of {MAX_DEPTH} levels")
    # The commonest kinds come first, since there may be thousands of ranges.
    if isinstance(value, (bool, np.bool_)):
        return bool(value)
    if not isinstance(value, (list, tuple)):
        check_unitless(name, value)
    # As text, a whole number keeps all of its 64 bits.
    if isinstance(value, (int, np.integer)):
        return b"%d" % int(value)
    if isinstance(value, (list, tuple)):
        if (array := _long_list(name, value)) is not None:
            return array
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
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return np.dtype(value).name.encode()
    if isinstance(value, Mapping):
        return plain_table(f"{name}.", value, depth + 1)
    if hasattr(value, "__array__") or hasattr(value, "__dlpack__"):
        return _plain_array(name, value)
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


def _plain_array(name: str, value: object) -> object:
    if gpu_of(name, value) is not None:
        raise InputError(f"{name} lies on a GPU; copy it to the host")
    array = on_host(name, value)
    if array.ndim > 2:
        raise InputError(f"{name} has {array.ndim} dimensions; give one or two")
    return plain(name, array.item()) if array.ndim == 0 else packed(array, np.dtype(np.float64))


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
