"""SciPy's `find_peaks`, with its own signature and result."""

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import AnyArray, detached, gpu_of, on_host
from ._errors import InputError
from ._gpu_array import library_of
from ._unitless import check_unitless

__all__ = ["PeakPropertyWarning", "find_peaks"]

_FLOAT, _INDEX = np.dtype(np.float64), np.dtype(np.intp)


class PeakPropertyWarning(RuntimeWarning):
    """Some peaks have a prominence or a width of 0."""


def find_peaks(
    x: AnyArray,
    height: Any = None,
    threshold: Any = None,
    distance: float | None = None,
    prominence: Any = None,
    width: Any = None,
    wlen: float | None = None,
    rel_height: float = 0.5,
    plateau_size: Any = None,
) -> tuple[NDArray[np.intp], dict[str, NDArray[Any]]]:
    """Finds the peaks of a 1-D signal, and gives their indices and properties, as SciPy does.

    A condition is a minimum, or a pair (min, max). Each bound is a number, None, or an array as
    long as `x`. Of two equal peaks within `distance` the earlier stays, which SciPy leaves open.
    An array of CuPy or PyTorch on a GPU is copied to the host.
    """
    samples = _numbers("`x`", x)
    if samples.ndim != 1:
        raise InputError("`x` must be a 1-D array")
    conditions = {
        "plateau_size": plateau_size,
        "height": height,
        "threshold": threshold,
        "prominence": prominence,
        "width": width,
    }
    bounds = [
        None if condition is None else _bounds(f"`{name}`", condition, len(samples))
        for name, condition in conditions.items()
    ]
    check_unitless("`distance`, `wlen` or `rel_height`", (distance, wlen, rel_height))
    distance, wlen = 1 if distance is None else distance, math.inf if wlen is None else wlen
    columns = _native.signal_peaks(samples, bounds, float(distance), float(wlen), float(rel_height))

    def column(number: int, dtype: np.dtype[Any] = _FLOAT) -> NDArray[Any]:
        return np.frombuffer(columns[number], dtype)

    peaks = column(0, _INDEX)
    found: dict[str, NDArray[Any]] = {}
    if plateau_size is not None:
        left, right = column(1, _INDEX), column(2, _INDEX)
        found.update(plateau_sizes=right - left + 1, left_edges=left, right_edges=right)
    if height is not None:
        found.update(peak_heights=column(3))
    if threshold is not None:
        found.update(left_thresholds=column(4), right_thresholds=column(5))
    if prominence is not None or width is not None:
        found.update(
            prominences=column(6), left_bases=column(7, _INDEX), right_bases=column(8, _INDEX)
        )
        _warn_of_zeros("prominence", found["prominences"])
    if width is not None:
        left, right = column(9), column(10)
        with np.errstate(invalid="ignore"):
            levels = samples[peaks] - found["prominences"] * rel_height
        found.update(widths=right - left, width_heights=levels, left_ips=left, right_ips=right)
        _warn_of_zeros("width", found["widths"])
    return peaks, found


def _numbers(name: str, array: AnyArray) -> NDArray[np.float64]:
    if type(array) is np.ndarray and array.dtype.kind in "iuf" and array.ndim == 1:
        # Only a view of bytes can be misaligned.
        return np.ascontiguousarray(array if array.flags.aligned else array.copy(), _FLOAT)
    if gpu_of(name, array) is not None:
        if library_of(array) is None:
            raise InputError(f"{name} lies on a GPU; copy it to the host")
        array = array.get() if hasattr(array, "get") else detached(array).double().cpu()
    return np.require(on_host(name, array), _FLOAT, ["C", "A"])


def _bounds(name: str, condition: Any, samples: int) -> list[object]:
    """As in SciPy, whatever has two items is a pair."""
    if type(condition) in (int, float):
        return [float(condition), None]
    check_unitless(name, condition)
    try:
        least, most = condition
    except (TypeError, ValueError):
        least, most = condition, None
    bounds: list[object] = []
    for bound in least, most:
        if bound is None or type(bound) in (int, float):
            bounds.append(None if bound is None else float(bound))
        elif (array := _numbers(name, bound)).ndim == 0 or array.size == samples:
            bounds.append(array)
        else:
            raise InputError(f"{name} has {array.size} values; give one for each sample of `x`")
    return bounds


def _warn_of_zeros(name: str, values: NDArray[np.float64]) -> None:
    if np.count_nonzero(values) != len(values):
        warnings.warn(f"some peaks have a {name} of 0", PeakPropertyWarning, stacklevel=3)
