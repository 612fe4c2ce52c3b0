"""How networks.py times any way of running a network, and checks its answers."""

import importlib
import random
import time
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# An array for each input or output. In a `Lap`, each has a row for each record.
Arrays: TypeAlias = list[NDArray[Any]]
Lap: TypeAlias = Arrays
Row: TypeAlias = dict[str, Any]

ROTATION = 67
# Of the largest value in an output.
TOLERANCE = 1e-3


class LeftOutError(Exception):
    """This machine lacks what a way needs."""


class FailedError(Exception):
    """Headrace has refused a model, or given a wrong result."""


def imported(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise LeftOutError(f"{name} cannot be imported") from error


def time_trips(trip: Callable[[Arrays], Arrays], inputs: Lap, count: int) -> tuple[Row, Lap]:
    """Also gives the answers of the first lap. That lap also warms up, and is not timed."""
    records = [[lap[number, ...] for lap in inputs] for number in range(ROTATION)]
    answers = [[np.array(values) for values in trip(record)] for record in records]
    times = []
    for number in range(count):
        record = records[number % ROTATION]
        due = time.perf_counter_ns() + random.randrange(2000, 5000)
        while (start := time.perf_counter_ns()) < due:
            pass
        trip(record)
        times.append(time.perf_counter_ns() - start)
    p50, p99 = np.percentile(times, [50, 99]) / 1000
    return {"p50_us": p50, "p99_us": p99}, [np.stack(lap) for lap in zip(*answers, strict=True)]


def checked(row: Row, found: Lap, wanted: Lap, tolerance: float = TOLERANCE) -> Row:
    """The row, with the largest error as a share of its output's largest value."""
    errors = []
    for ours, theirs in zip(found, wanted, strict=True):
        if ours.size != theirs.size:
            raise FailedError(f"an output has {ours.size} values in place of {theirs.size}")
        a, b = ours.ravel().astype(float), theirs.ravel().astype(float)
        differs = (a != b) & ~(np.isnan(a) & np.isnan(b))
        scale = np.abs(b[np.isfinite(b)]).max(initial=1e-6)
        errors.append(
            np.nan_to_num(np.abs(a[differs] - b[differs]), nan=1e30).max(initial=0) / scale
        )
    return row | {"error": float(max(errors)), "right": bool(max(errors) <= tolerance)}
