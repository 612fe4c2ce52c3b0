"""A program's ends of a run: the writer of an input, and the reader of an output."""

import enum
import math
import operator
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _gpu
from ._arrays import AnyArray, BorrowedArray, gpu_of, on_host
from ._errors import Error, InputError
from ._session import Session
from ._unitless import check_unitless
from ._waiting import ENDED, FAILED, FULL, INVALID, OK, SLICE, UNFIT, first_slice, later_slices

# How long `push` waits, with no result being taken, before it warns.
STALL = 2.0
# A default, which is known by its identity and needs no check.
_ZERO = 0


class RecordFlag(enum.IntFlag):
    """Bits of a result's flags. Bits 8 to 23 are for a program and its stages."""

    AFTER_LOSS = 1
    TRUNCATED = 2
    HAS_NAN = 4
    LATE = 8
    NO_FLUX = 16
    INCOMPLETE = 32
    SATURATED = 64
    PARTIAL = 128
    PARKED = 1 << 24


@dataclass(slots=True, eq=False)
class Result:
    """The whole answer to one record."""

    # The native module sets these fields by name, and calls no `__init__`.
    values: NDArray[Any]  # or a `GpuArray`, if the output's `buffers` are "gpu"
    sequence: int
    timestamp: float  # the record's, in the seconds of `time.monotonic`
    tag: int
    version: int  # of the parameters that made it
    flags: int
    omitted: int  # values that a cap left out


class Writer:
    """Puts records into a run. `Run.writer` gives one."""

    def __init__(self, session: Session, node: str) -> None:
        self._session = session
        self._node = node
        self._end = session.input_end(node)
        self._is_zero_copy = session.is_zero_copy(node)
        self._dtype, self._shape, _ = session.type_of(node)
        self._dtype_name = self._dtype.name
        self._subject = f"{node}: the record"

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of number to which `push` converts."""
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """Of each record."""
        return self._shape

    def push(
        self,
        record: AnyArray,
        *,
        tag: int = 0,
        timestamp: float | None = None,
        ranges: Iterable[Sequence[int]] | None = None,
        flags: int = 0,
        timeout: float | None = None,
    ) -> None:
        """Publishes one record, once the ring has room, or raises TimeoutError.

        A record on the host is copied. One on the GPU is read where it lies, and must not be
        written to until its result has come.
        """
        if not (tag is flags is _ZERO and timestamp is None):
            self._check_metadata(tag, timestamp, flags)
        pairs = () if ranges is None else self._pairs(ranges)
        wait = SLICE if timeout is None else first_slice(timeout)
        memory, address = self._lent(record) if self._is_zero_copy else (record, 0)
        status = self._end.push(memory, address, tag, timestamp, pairs, flags, wait)
        if status == UNFIT:
            memory = self._packed(record)
            status = self._end.push(memory, address, tag, timestamp, pairs, flags, wait)
        if status == OK or self._is_sent(status):
            return
        taken, warn_at = self._session.results_taken(), time.monotonic() + STALL
        for wait in later_slices(timeout):
            if self._is_sent(self._end.push(memory, address, tag, timestamp, pairs, flags, wait)):
                return
            if timeout is None and time.monotonic() > warn_at:
                warn_at = math.inf
                if self._session.outputs and self._session.results_taken() == taken:
                    warnings.warn(
                        f"{self._node}: the ring is full and no result is being taken; take results"
                        " as you push, or use Run.stream",
                        RuntimeWarning,
                        stacklevel=2,
                    )
        raise TimeoutError(f"{self._node}: the ring stayed full for {timeout} s")

    def count_lost(self) -> None:
        """Gives up a record: uses up a sequence number, counts it, and flags the next result."""
        while not self._end.count_lost(SLICE):
            pass

    def close(self) -> None:
        """Ends the stream. Readers get the remaining results."""
        self._end.close()

    def _check_metadata(self, tag: int, timestamp: float | None, flags: int) -> None:
        if not (
            type(tag) is type(flags) is int and (timestamp is None or type(timestamp) is float)
        ):
            for name, value in ("tag", tag), ("timestamp", timestamp), ("flags", flags):
                check_unitless(f"{self._node}: `{name}`", value)
        if not (0 <= tag < 2**64 and 0 <= flags < 2**32):
            raise InputError(f"{self._node}: `tag` has 64 bits and `flags` 32, without a sign")
        if timestamp is not None and not 0 <= timestamp < 2**32:
            raise InputError(f"{self._node}: `timestamp` is not a time from time.monotonic()")

    def _is_sent(self, status: int) -> bool:
        if status == FAILED:
            self._session.raise_failure()
        if status == ENDED:
            raise Error(f"{self._node}: is closed, or the run has stopped; start another run")
        if status == INVALID:
            raise InputError(
                f"{self._node}: `ranges` must run forward within the record, and keep to the"
                " input's `max_ranges` and `max_range_length`"
            )
        return status != FULL

    def _pairs(self, ranges: Iterable[Sequence[int]]) -> list[tuple[int, int]]:
        try:
            rows = list(ranges)
            check_unitless(f"{self._node}: `ranges`", rows)
            pairs = [(operator.index(first), operator.index(last)) for first, last in rows]
            if all(0 <= first <= last < 2**32 for first, last in pairs):
                return pairs
        except InputError:
            raise
        except (TypeError, ValueError):
            pass
        raise InputError(f"{self._node}: `ranges` must be pairs (first, last), in samples from 0")

    def _packed(self, record: AnyArray) -> NDArray[Any]:
        """The record as the native module copies it: a plain, packed array of the right type."""
        return np.asarray(self._on_host(self._subject, record), order="C")

    def _lent(self, record: AnyArray) -> tuple[object, int]:
        """For a zero-copy input: the owner of the record's memory, and its address."""
        borrowed = self._on_gpu(self._subject, record)
        return borrowed.owner, borrowed.address

    def _on_host(self, subject: str, records: AnyArray, is_batch: bool = False) -> NDArray[Any]:
        if gpu_of(subject, records) is not None:
            raise InputError(
                f'{subject} lies on a GPU; give the input buffers="gpu", or copy it to the host'
            )
        array = on_host(subject, records, self._dtype.kind == "c")
        self._check_shape(subject, array.shape, is_batch)
        if array.dtype == self._dtype:
            return array
        with np.errstate(invalid="ignore"):
            cast = array.astype(self._dtype, order="C")
        if self._dtype.kind in "iu" and not np.array_equal(cast, array):
            raise InputError(
                f"{subject} has values that {self._dtype} cannot hold; convert it, or change the"
                " input's `dtype`"
            )
        return cast

    def _on_gpu(self, subject: str, records: AnyArray, is_batch: bool = False) -> BorrowedArray:
        gpu = gpu_of(subject, records)
        if gpu != self._session.device:
            place = "the host" if gpu is None else f"GPU {gpu}"
            raise InputError(
                f"{subject} lies on {place}, but the input's `buffers` are on GPU"
                f" {self._session.device}; copy it there"
            )
        borrowed = _gpu.borrow(subject, records, gpu, is_batch and len(self._shape) == 1)
        self._check_shape(subject, borrowed.shape, is_batch)
        if borrowed.dtype != self._dtype_name:
            raise InputError(f"{subject} holds {borrowed.dtype}; convert it to {self._dtype}")
        return borrowed

    def _check_shape(self, subject: str, shape: tuple[int, ...], is_batch: bool) -> None:
        if (shape[1:] if is_batch else shape) != self._shape:
            wanted = f"(N, {', '.join(map(str, self._shape))})" if is_batch else self._shape
            raise InputError(f"{subject} has the shape {shape}; give one of {wanted}")


class Reader:
    """Takes a run's results, in order. `Run.reader` gives one."""

    def __init__(self, session: Session, node: str) -> None:
        self._session = session
        self._node = node
        self._end = session.output_end(node)
        self._ready = self._end.ready()
        self._dtype, self._shape, self._varies = session.type_of(node)

    @property
    def dtype(self) -> np.dtype[Any]:
        """Of each result's values. It is structured for peaks and their like."""
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...] | None:
        """Of each result's values, or None if their number varies."""
        return None if self._varies else self._shape

    def take(self, timeout: float | None = None, *, borrow: bool = False) -> Result | None:
        """The next result, or None after the last. Raises TimeoutError if none comes in time.

        With `borrow`, the values may be a read-only view of the ring, which the next `take` ends.
        """
        wait = SLICE if timeout is None else first_slice(timeout)
        if (taken := self._take(wait, borrow)) is not False:
            return taken
        for wait in later_slices(timeout):
            if (taken := self._take(wait, borrow)) is not False:
                return taken
        raise TimeoutError(f"{self._node}: no result came within {timeout} s")

    def __iter__(self) -> Iterator[Result]:
        """Each result, until the inputs have been closed or the run has stopped."""
        return iter(self.take, None)

    def _take(self, wait: float, borrow: bool = False) -> Result | Literal[False] | None:
        """The next result, None after the last, or False if none has come yet.

        Python runs a signal's handler only at a call or at the end of a loop's iteration. So a
        result stays in `_ready` through all of those, and a caller must have none of them before it
        hands the result on.
        """
        status = self._end.take(wait, borrow)
        if self._ready:
            result = self._ready[0]
            del self._ready[0]
            return result
        if status == FAILED:
            self._session.raise_failure()
        if status != ENDED:
            return False
        # A source that fails ends its stream in the usual way.
        self._session.stopper.raise_if_failed()
        return None


def stream(writer: Writer, reader: Reader, records: Iterable[AnyArray]) -> Iterator[Result]:
    """See `Run.stream`."""
    for record in records:
        memory, address = writer._lent(record) if writer._is_zero_copy else (record, 0)
        is_sent = False
        while not is_sent:
            status = writer._end.push(memory, address, 0, None, (), 0, 0.0)
            if status == UNFIT:
                memory = writer._packed(record)
                continue
            # The results from before a failure come first. Room may come without any result.
            wait = 0.001 if status == FULL else SLICE if status == FAILED else 0
            while taken := reader._take(wait):
                yield taken
                wait = SLICE if status == FAILED else 0
            is_sent = writer._is_sent(status)
    writer.close()
    yield from reader
