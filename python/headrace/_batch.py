"""Many records in and all their results out, with no Python code for each."""

import itertools
import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import AnyArray, packed
from ._ends import Reader, RecordFlag, Writer
from ._gpu_array import GpuArray, address_of, library_of
from ._progress import Progress
from ._waiting import EMPTY, FULL, OK, SLICE

# An array of values has no place for flags, so these are warned of.
DOUBTFUL = (
    RecordFlag.TRUNCATED
    | RecordFlag.HAS_NAN
    | RecordFlag.NO_FLUX
    | RecordFlag.INCOMPLETE
    | RecordFlag.SATURATED
)


def process(writer: Writer, reader: Reader, records: AnyArray) -> AnyArray | list[NDArray[Any]]:
    """See `Run.process`."""
    owner, address, stride, count = _rows_of(writer, records)
    # Results of varying length get a row each, to begin with.
    values, sizes = reader._end.allocate(count), np.empty(0, np.intp)
    if count == 0:
        return [] if reader.shape is None else _first_rows(values, 0, records)
    row_bytes = math.prod(values.shape[1:]) * values.dtype.itemsize
    _set_earlier_results_aside(reader)
    batch = _native.Batch(
        writer._session.native, writer._end, reader._end, owner, address, stride, count
    )
    filled, status = 0, EMPTY
    with Progress("records") as progress:
        while status in (EMPTY, FULL):
            if status == FULL:
                values, old = reader._end.allocate(2 * len(values)), values
                reader._end.copy(address_of(values), address_of(old), filled)
            room = len(values) * row_bytes - filled
            status, first, more = batch.advance(SLICE, address_of(values) + filled, room)
            new = np.frombuffer(more, np.intp)
            filled += int(new.sum())
            if reader.shape is None:
                sizes = np.pad(sizes, (0, max(first + len(new) - len(sizes), 0)))
                sizes[first : first + len(new)] += new
            progress.show(batch.sent(), count)
    writer._is_sent(status)
    if flags := RecordFlag(batch.flags() & DOUBTFUL):
        warnings.warn(
            f"{reader._node}: some results are flagged {flags.name}; Run.stream shows which",
            RuntimeWarning,
            stacklevel=3,
        )
    if reader.shape is not None:
        return _first_rows(values, filled // row_bytes, records)
    ends = (sizes.cumsum() // row_bytes).tolist()
    return [values[start:end] for start, end in itertools.pairwise([0, *ends])]


def _first_rows(values: AnyArray, count: int, like: AnyArray) -> AnyArray:
    if not isinstance(values, GpuArray):
        return values[:count]
    values.shape = (count, *values.shape[1:])
    library = library_of(like)
    return values if library is None else library.from_dlpack(values)


def _rows_of(writer: Writer, records: AnyArray) -> tuple[object, int, int, int]:
    """The records' owner, the first one's address, the bytes from one to the next, and how many."""
    subject = f"{writer._node}: the batch"
    if writer._is_zero_copy:
        borrowed = writer._on_gpu(subject, records, is_batch=True)
        stride = borrowed.strides[0] * writer.dtype.itemsize
        return borrowed.owner, borrowed.address, stride, borrowed.shape[0]
    array = writer._on_host(subject, records, is_batch=True)
    if not array[:1].flags.c_contiguous:
        array = packed(array, writer.dtype)
    return array, array.ctypes.data, array.strides[0], len(array)


def _set_earlier_results_aside(reader: Reader) -> None:
    """Waits for the records that are under way, and keeps their results for `take`."""
    while True:
        is_settled = _native.is_settled(reader._session.native)
        status = reader._end.set_aside(0.0 if is_settled else SLICE / 50)
        if status != OK and (is_settled or status != EMPTY):
            return
