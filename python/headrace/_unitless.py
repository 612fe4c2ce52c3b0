"""Refuses numbers that carry a unit or a mask, which a conversion would silently strip off."""

from collections import deque

import numpy as np

from ._errors import InputError

UNITLESS = frozenset({bool, int, float, str, bytes, type(None), np.ndarray})
# NumPy's own limit, which it reports.
MAX_DIMENSIONS = 64


def check_unitless(name: str, value: object, depth: int = 0) -> None:
    """Raises InputError for a unit or a mask, inside lists too. `name` begins the message."""
    if type(value) in UNITLESS:
        return
    if isinstance(value, list | tuple | deque):
        if depth < MAX_DIMENSIONS and not UNITLESS.issuperset(map(type, value)):
            for item in value:
                check_unitless(name, item, depth + 1)
        return
    if isinstance(value, np.generic) and not isinstance(value, np.timedelta64):
        return
    if unit := _unit_of(value):
        raise InputError(
            f"{name} has the unit {unit}, which would be ignored; give plain numbers, with the"
            " samples and the settings in one unit, and times in seconds"
        )
    mask = _real_attribute(value, "mask")
    if isinstance(mask, np.ndarray | np.bool_) and mask.any():
        raise InputError(f"{name} has masked values; fill them, such as with NaN")


def _unit_of(value: object) -> str | None:
    if isinstance(value, np.timedelta64):
        return np.datetime_data(value.dtype)[0]
    # xarray and masked arrays wrap a quantity, and pandas keeps the unit in a column's type.
    for holder in value, _real_attribute(value, "data"), _real_attribute(value, "dtype"):
        for unit in _real_attribute(holder, "unit"), _real_attribute(holder, "units"):
            if unit is not None and str(unit) not in ("", "dimensionless"):
                return str(unit)
    return None


def _real_attribute(value: object, attribute: str) -> object:
    """The attribute or None, ignoring one that `__getattr__` makes up, as for a table's column."""
    if not hasattr(type(value), attribute) and attribute not in getattr(value, "__dict__", ()):
        return None
    try:
        return getattr(value, attribute, None)
    except (BufferError, RuntimeError, TypeError, ValueError):
        return None
