"""The `peaks` stage as one call."""

import enum
import numbers
import warnings
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _gpu, _native
from ._arrays import AnyArray, BorrowedArray, gpu_of, on_host, packed
from ._errors import InputError
from ._peak_runs import PEAK, search_by_run
from ._pipeline import BACKENDS, Backend
from ._settings import DTYPES, plain_table
from ._unitless import check_unitless

Condition: TypeAlias = float | Sequence[float | None] | None

# The types that the stage takes, with their numbers in the core.
SAMPLES = {np.dtype(code): DTYPES.index(code) for code in (*DTYPES[:6], "f4", "f8")}
MIN_SAMPLES = 3
MAX_CHANNELS = 16
# Longer rows than this are surely traces.
MAX_DOUBTFUL_COLUMNS = 256
# Up to this many samples, the caller's thread is done before a run's would have started.
MAX_DIRECT_SAMPLES = 2**21


class PeakFlag(enum.IntFlag):
    """Bits of a peak's flags."""

    SATURATED = 1
    WIDTH_CUT = 2
    GATE_CUT = 4
    NEAR_NAN = 8
    TRUNCATED = 16
    INCOMPLETE = 32
    SATURATED_EARLIER = 64
    PARTIAL = 128
    NAN_EARLIER = 256
    DISTANCE_CUT = 512


def find_peaks(
    records: AnyArray,
    height: Condition = None,
    threshold: Condition = None,
    distance: float | None = None,
    prominence: Condition = None,
    width: Condition = None,
    wlen: float | None = None,
    rel_height: float = 0.5,
    plateau_size: Condition = None,
    *,
    axis: int | None = None,
    ranges: Sequence[Sequence[int]] | NDArray[Any] | str | None = None,
    polarity: Literal["positive", "negative"] = "positive",
    baseline: float | str = 0,
    gate: tuple[int, int] | None = None,
    saturation: float | None = None,
    backend: Backend = "auto",
) -> NDArray[np.void]:
    """Finds the peaks of one record, or of each row of a 2-D array, as SciPy's `find_peaks` does.

    A condition is a minimum, or a pair (min, max) of which either may be None. `ranges` are pairs
    (first, last) that include both ends. The signal is `records - baseline`, or its negative for
    the negative polarity. The back end "auto" searches where the records lie.

    `axis` is the one along which samples run: 0 makes each column a record. It is needed where a
    few long columns may be channels, and many long ones give a warning without it.

    Returns a structured array with a row for each peak, and the columns record, range, index,
    height, prominence, width, left, right, area and flags.
    """
    check_unitless("`wlen`", wlen)
    settings: dict[str, object] = {
        "height": _condition("height", height),
        "threshold": _condition("threshold", threshold),
        "prominence": _condition("prominence", prominence),
        "width": _condition("width", width),
        "plateau_size": _condition("plateau_size", plateau_size),
        "distance": distance,
        "wlen": 2 if wlen and isinstance(wlen, numbers.Real) and 1 < float(wlen) < 2 else wlen,
        "rel_height": rel_height,
        "ranges": ranges,
        "polarity": None if isinstance(polarity, str) and polarity == "positive" else polarity,
        "baseline": baseline,
        "gate": gate,
        "saturation": saturation,
    }
    if backend not in BACKENDS:
        raise InputError(f"`backend` {backend!r} is not a choice; give auto, cuda, cpu or opencl")
    gpu = gpu_of("`records`", records)
    if gpu is None:
        # CPU threads read the array itself. For a GPU, copying costs less than pinning.
        array = on_host("`records`", records)
        array = _searchable(array.T if _runs_down(array.shape, axis) else array)
        if backend in ("auto", "cpu") and _suits_direct_search(array):
            table = plain_table("find_peaks: ", settings)
            rows = _native.peak_rows(array, SAMPLES[array.dtype], array.shape[-1], table)
            return np.frombuffer(rows, PEAK)
        strides = tuple(stride // array.itemsize for stride in array.strides)
        borrowed = BorrowedArray(array, array.ctypes.data, array.dtype.name, array.shape, strides)
        buffers = "none" if backend == "cuda" else "host"
        backend = "cpu" if backend == "auto" else backend
    elif backend in ("cpu", "opencl"):
        raise InputError("`records` lies on a GPU; copy it to the host, or leave out `backend`")
    else:
        borrowed = _from_gpu(records, gpu)
        if _runs_down(borrowed.shape, axis):
            borrowed = _from_gpu(_gpu.transposed("`records`", records), gpu)
        buffers, backend = "gpu", "cuda"
    if len(borrowed.shape) not in (1, 2):
        raise InputError(
            f"`records` has {len(borrowed.shape)} dimensions; give one record, or a row for each"
        )
    if 0 in borrowed.shape or (borrowed.shape[-1] < MIN_SAMPLES and ranges is None):
        return np.empty(0, PEAK)
    return search_by_run(borrowed, buffers, settings, backend, gpu)


def _condition(name: str, value: Any) -> object:
    if value is None or type(value) in (int, float):
        return value
    check_unitless(f"`{name}`", value)
    if _is_many(value) and (len(value) > 2 or any(map(_is_many, value))):
        raise InputError(
            f"`{name}` cannot differ from sample to sample here; give a number or (min, max), or"
            " use headrace.signal.find_peaks"
        )
    return value


def _is_many(value: object) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _runs_down(shape: tuple[int, ...], axis: int | None) -> bool:
    """Whether each column is a record. src/formats/file_choice.cpp has the same rules."""
    if axis not in (None, -1, 0, 1):
        raise InputError(f"`axis` {axis!r} is not a choice; give 0 or 1")
    if len(shape) != 2 or axis is not None:
        return len(shape) == 2 and axis == 0
    rows, columns = shape
    is_tall = columns > 2 and rows > 4 * columns
    if rows > 2 if columns == 2 else is_tall and columns <= MAX_CHANNELS:
        raise InputError(
            f"`records` is ambiguous: it holds {rows}x{columns} samples; set `axis` to 0 for"
            f" {columns} records of {rows}, or to 1 for {rows} records of {columns}"
        )
    if is_tall and columns <= MAX_DOUBTFUL_COLUMNS:
        warnings.warn(
            f"`records` is read as {rows} records of {columns}; set `axis` to 1 if that is meant,"
            " or to 0 if the columns are channels",
            stacklevel=3,
        )
    return columns == 1


def _searchable(array: NDArray[Any]) -> NDArray[Any]:
    """Of a type that the stage takes, with packed rows that run forward."""
    dtype = array.dtype if array.dtype in SAMPLES else array.dtype.newbyteorder("=")
    if dtype not in SAMPLES:
        # SciPy searches a float64 copy too.
        dtype = np.dtype(np.float64)
    has_packed_rows = array.ndim == 2 and array.strides[0] > 0 and array[:1].flags.c_contiguous
    if has_packed_rows and array.dtype == dtype and array.flags.aligned:
        return array
    return packed(array, dtype)


def _suits_direct_search(array: NDArray[Any]) -> bool:
    return (
        array.ndim in (1, 2)
        and 0 < array.size <= MAX_DIRECT_SAMPLES
        and array.shape[-1] >= MIN_SAMPLES
    )


def _from_gpu(records: AnyArray, gpu: int) -> BorrowedArray:
    borrowed = _gpu.borrow("`records`", records, gpu, by_rows=True)
    if borrowed.dtype not in (dtype.name for dtype in SAMPLES):
        converted = _gpu.as_float64("`records`", records, borrowed.dtype)
        borrowed = _gpu.borrow("`records`", converted, gpu, by_rows=True)
    return borrowed
