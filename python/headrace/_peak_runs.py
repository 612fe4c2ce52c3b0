"""Searches for peaks through a run. One on a GPU is kept for a moment, for the next call."""

import math
import os
import threading
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import PIECE_BYTES, BorrowedArray
from ._errors import InputError
from ._pipeline import Pipeline
from ._progress import Progress
from ._session import Session
from ._settings import plain_table
from ._waiting import EMPTY, FULL, OK, SLICE

PEAK = np.dtype(
    [("record", "i8"), ("range", "u4"), ("index", "i8")]
    + [(name, "f8") for name in ("height", "prominence", "width", "left", "right", "area")]
    + [("flags", "u4")]
)
# Enough records in flight to keep every team busy.
MAX_DEPTH = 256
MAX_RING_BYTES = 16 * 2**20
# A kept run launches a kernel for each record, so that while it is idle nothing waits for it. More
# records than this repay the start of a resident one.
MAX_KEPT_RECORDS = 1024
KEPT_SECONDS = 2.0


class PeakRun:
    def __init__(
        self, form: tuple[Any, ...], depth: int, settings: dict[str, Any], options: dict[str, Any]
    ) -> None:
        dtype, samples, buffers, *_ = form
        pipeline = Pipeline()
        pipeline.add("records", "input", dtype=dtype, shape=samples, buffers=buffers)
        pipeline.add("find_peaks", "peaks", **settings)
        pipeline.add("results", "output")
        pipeline.connect("records", "find_peaks", depth=depth)
        pipeline.connect("find_peaks", "results")
        self.form = form
        self.settings = plain_table("find_peaks: ", settings)
        # A long search is nothing to log.
        self.session = Session(pipeline, {**options, "stall_timeout": "forever"})
        self.found = self.session.type_of("results")[0]
        self.last_use = time.monotonic()

    def takes(self, form: tuple[Any, ...], settings: dict[str, Any]) -> bool:
        """Whether it can search such records, with the settings that it then has."""
        table = plain_table("find_peaks: ", settings)
        if (form, table.keys()) != (self.form, self.settings.keys()) or self.session.native.wait(0):
            return False
        # An array is only borrowed, so its values may have changed.
        changes = {
            key: value
            for key, value in table.items()
            if isinstance(value, tuple) or value != self.settings[key]
        }
        try:
            if changes:
                self.session.native.set({"find_peaks": changes}, 0)
        except InputError:
            return False
        self.settings = table
        return True

    def search(self, records: BorrowedArray, stride: int, count: int) -> NDArray[np.void]:
        session, itemsize = self.session, self.found.itemsize
        ends = session.input_end("records"), session.output_end("results")
        batch = _native.Batch(session.native, *ends, records.owner, records.address, stride, count)
        room = np.empty(min(PIECE_BYTES // itemsize, math.prod(records.shape)), self.found)
        parts = []
        status = EMPTY
        with Progress("records") as progress:
            while status in (EMPTY, FULL):
                status, first, sizes = batch.advance(SLICE, room.ctypes.data, room.nbytes)
                counts = np.frombuffer(sizes, np.intp) // itemsize
                parts.append(_rows(room[: counts.sum()], first, counts))
                progress.show(batch.sent(), count)
        if status != OK:
            session.raise_failure()
        self.last_use = time.monotonic()
        return parts[0] if len(parts) == 1 else _joined(parts)


# A thread takes the run out of the list while it uses it.
_idle: list[PeakRun] = []
os.register_at_fork(after_in_child=_idle.clear)


def search_by_run(
    records: BorrowedArray, buffers: str, settings: dict[str, Any], backend: str, gpu: int | None
) -> NDArray[np.void]:
    count = math.prod(records.shape[:-1])
    itemsize = np.dtype(records.dtype).itemsize
    size = records.shape[-1] * itemsize
    is_kept = backend == "cuda" and count <= MAX_KEPT_RECORDS
    form = records.dtype, records.shape[-1], buffers, gpu
    run = _take_idle() if is_kept else None
    if run is None or not run.takes(form, settings):
        if run is not None:
            run.session.stopper.abandon()
        depth = max(min(MAX_DEPTH if is_kept else count, MAX_DEPTH, MAX_RING_BYTES // size), 2)
        options = {"backend": backend, "device": gpu, "mode": "launch" if is_kept else None}
        run = PeakRun(form, depth, settings, options)
        if is_kept:
            threading.Thread(target=_stop_once_idle, args=[run], daemon=True).start()
    try:
        peaks = run.search(records, records.strides[0] * itemsize if count > 1 else size, count)
        if is_kept:
            _idle.append(run)
        else:
            run.session.stopper.stop(0)
    except BaseException:
        run.session.stopper.abandon()
        raise
    return peaks


def stop_idle_run() -> None:
    """Leaves its multiprocessors to a run of the program's."""
    while run := _take_idle():
        run.session.stopper.abandon()


def _take_idle() -> PeakRun | None:
    try:
        return _idle.pop()
    except IndexError:
        return None


def _stop_once_idle(run: PeakRun) -> None:
    while not run.session.native.wait(0):
        time.sleep(KEPT_SECONDS / 8)
        if time.monotonic() - run.last_use > KEPT_SECONDS:
            try:
                _idle.remove(run)
            except ValueError:
                continue
            run.session.stopper.abandon()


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
