"""The `peaks` stage as one call."""

import enum
import math
import numbers
import warnings
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _gpu, _native
from ._arrays import PIECE_BYTES, AnyArray, BorrowedArray, gpu_of, on_host, packed
from ._errors import InputError
from ._pipeline import BACKENDS, Backend, Pipeline
from ._session import Session
from ._unitless import check_unitless
from ._waiting import EMPTY, FULL, OK, SLICE

Condition: TypeAlias = float | Sequence[float | None] | None

PEAK = np.dtype(
    [("record", "i8"), ("range", "u4"), ("index", "i8")]
    + [(name, "f8") for name in ("height", "prominence", "width", "left", "right", "area")]
    + [("flags", "u4")]
)
SAMPLES = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "float32", "float64")
MIN_SAMPLES = 3
MAX_CHANNELS = 16
# Longer rows than this are surely traces.
MAX_DOUBTFUL_COLUMNS = 256
# Enough records in flight to keep every team busy.
MAX_DEPTH = 256
MAX_RING_BYTES = 16 * 2**20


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
        "wlen": 2 if isinstance(wlen, numbers.Real) and 1 < float(wlen) < 2 else wlen,
        "rel_height": rel_height,
        "ranges": ranges,
        "polarity": polarity,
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
        borrowed = _from_host(array.T if _runs_down(array.shape, axis) else array)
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
    # A long search is nothing to log.
    options: dict[str, object] = {"backend": backend, "device": gpu, "stall_timeout": "forever"}
    return _search(borrowed, buffers, settings, options)


def _condition(name: str, value: Any) -> object:
    check_unitless(f"`{name}`", value)
    if _is_many(value) and (len(value) > 2 or any(map(_is_many, value))):
        raise InputError(
            f"`{name}` cannot differ from sample to sample; give a number or (min, max), and"
            " filter the result"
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


def _from_host(array: NDArray[Any]) -> BorrowedArray:
    # SciPy searches a float64 copy too.
    dtype = np.dtype(array.dtype.name if array.dtype.name in SAMPLES else "float64")

    def borrow(array: NDArray[Any]) -> BorrowedArray:
        strides = tuple(stride // dtype.itemsize for stride in array.strides)
        return BorrowedArray(array, array.ctypes.data, dtype.name, array.shape, strides)

    is_usable = array.dtype == dtype and array.flags.aligned
    if is_usable and (borrowed := borrow(array)).is_packed(by_rows=True):
        return borrowed
    return borrow(packed(array, dtype))


def _from_gpu(records: AnyArray, gpu: int) -> BorrowedArray:
    borrowed = _gpu.borrow("`records`", records, gpu, by_rows=True)
    if borrowed.dtype not in SAMPLES:
        converted = _gpu.as_float64("`records`", records, borrowed.dtype)
        borrowed = _gpu.borrow("`records`", converted, gpu, by_rows=True)
    return borrowed


def _search(
    borrowed: BorrowedArray, buffers: str, settings: dict[str, Any], options: dict[str, object]
) -> NDArray[np.void]:
    count = math.prod(borrowed.shape[:-1])
    itemsize = np.dtype(borrowed.dtype).itemsize
    size = borrowed.shape[-1] * itemsize
    stride = borrowed.strides[0] * itemsize if count > 1 else size
    depth = max(min(count, MAX_DEPTH, MAX_RING_BYTES // size), 2)

    pipeline = Pipeline()
    pipeline.add(
        "records", "input", dtype=borrowed.dtype, shape=borrowed.shape[-1], buffers=buffers
    )
    pipeline.add("find_peaks", "peaks", **settings)
    pipeline.add("results", "output")
    pipeline.connect("records", "find_peaks", depth=depth)
    pipeline.connect("find_peaks", "results")

    session = Session(pipeline, options)
    try:
        ends = session.input_end("records"), session.output_end("results")
        batch = _native.Batch(
            session.native, *ends, borrowed.owner, borrowed.address, stride, count
        )
        found, _, _ = session.type_of("results")
        room = np.empty(min(PIECE_BYTES // found.itemsize, math.prod(borrowed.shape)), found)
        parts = []
        status = EMPTY
        while status in (EMPTY, FULL):
            status, first, sizes = batch.advance(SLICE, room)
            counts = np.frombuffer(sizes, np.intp) // found.itemsize
            parts.append(_rows(room[: counts.sum()], first, counts))
        if status != OK:
            session.raise_failure()
        session.stopper.stop(0)
    except BaseException:
        session.stopper.abandon()
        raise
    return parts[0] if len(parts) == 1 else _joined(parts)


def _joined(parts: list[NDArray[np.void]]) -> NDArray[np.void]:
    """Unlike `np.concatenate`, it answers Ctrl-C, and frees each part as it goes."""
    end = sum(map(len, parts))
    rows = np.empty(end, PEAK)
    while parts:
        part = parts.pop()
        rows[end - len(part) : end] = part
        end -= len(part)
    return rows


def _rows(peaks: NDArray[np.void], first: int, counts: NDArray[np.intp]) -> NDArray[np.void]:
    rows = np.empty(len(peaks), PEAK)
    rows["record"] = np.repeat(np.arange(first, first + len(counts)), counts)
    for name in peaks.dtype.names or ():
        rows[name] = peaks[name]
    return rows
