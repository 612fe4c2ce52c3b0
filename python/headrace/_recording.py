"""A recording, read whole into arrays."""

import math
import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import PIECE_BYTES
from ._progress import Progress
from ._settings import dtype_of

HEAD = np.dtype(
    [("sequence", "u8"), ("timestamp", "i8")]
    + [(name, "u8") for name in ("tag", "version", "omitted")]
    + [("flags", "u4"), ("count", "u4")]
)


@dataclass(frozen=True, eq=False)
class Recording:
    """The fields of a `Result`, as arrays with an entry for each record.

    If the records vary in length, `values` has their rows end to end, and `count` says how many
    each has.
    """

    values: NDArray[Any]
    sequence: NDArray[np.int64]
    timestamp: NDArray[np.float64]  # in the seconds of the recording machine's `time.monotonic`
    time: NDArray[np.datetime64]  # the same in UTC
    tag: NDArray[np.uint64]
    version: NDArray[np.uint64]
    flags: NDArray[np.uint32]
    omitted: NDArray[np.uint64]
    count: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.sequence)


def load_recording(path: str | os.PathLike[str]) -> Recording:
    """Reads what a `recording` node has written. Raises InputError if that is damaged.

    One that was not closed, or is cut off, gives its whole records and a RuntimeWarning.
    """
    file = _native.RecordingFile(os.fsencode(path))
    type = file.type()
    shape, varies = type[2:4]
    heads, values = bytearray(), bytearray()
    size = Path(path).stat().st_size
    with Progress("MB") as progress:
        while (piece := file.read(PIECE_BYTES))[0]:
            heads += piece[0]
            values += piece[1]
            progress.show((len(heads) + len(values)) // 10**6, size // 10**6)
    if note := file.note():
        warnings.warn(f"{os.fsdecode(path)}: {note}", RuntimeWarning, stacklevel=2)

    head = np.frombuffer(heads, HEAD)
    return Recording(
        values=np.frombuffer(values, dtype_of(type)).reshape(-1, *shape[varies:]),
        sequence=head["sequence"].astype(np.int64),
        timestamp=head["timestamp"] / 1e9,
        time=(head["timestamp"] + file.epoch_ns()).view("datetime64[ns]"),
        tag=head["tag"].copy(),
        version=head["version"].copy(),
        flags=head["flags"].copy(),
        omitted=head["omitted"].copy(),
        count=head["count"].astype(np.intp) // math.prod(shape[1:]),
    )
