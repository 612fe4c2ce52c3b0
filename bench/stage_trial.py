"""Times one case of stages.py: its pipelines, and the plain expression beside them."""

import contextlib
import functools
import importlib
import json
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from stage_cases import Case
from stage_expressions import Library

import headrace

Backend = Literal["cuda", "cpu"]

# Where the record lies at the start.
PLACES = {"cuda": ["host", "gpu", "file"], "cpu": ["host", "file"]}
LEAST_TRIPS = 5
FIRST_RESULT_TIMEOUT = 30.0
BYTES = {"B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}


@dataclass
class Figures:
    """The times are in microseconds, by place."""

    stage: str
    kind: str
    case: str
    headrace_us: dict[str, float]
    expression_us: dict[str, float]
    plan_bytes: float


@functools.cache
def library_for(backend: str) -> Library:
    arrays, scipy = ("cupy", "cupyx.scipy") if backend == "cuda" else ("numpy", "scipy")
    names = [arrays, *(f"{scipy}.{part}" for part in ("ndimage", "signal", "fft"))]
    return Library(*map(importlib.import_module, names))


def times_us(trip: Callable[[], object], seconds: float) -> list[float]:
    """Slow trips get up to ten times `seconds` to reach their least count."""
    times: list[float] = []
    begun = now = time.perf_counter()
    while not times or now - begun < seconds * (10 if len(times) < LEAST_TRIPS else 1):
        start = time.perf_counter()
        trip()
        now = time.perf_counter()
        times.append((now - start) * 1e6)
    return times


def outputs_of(case: Case) -> list[str]:
    return ["out0", "out1"] if case.stage == "split" else ["out"]


def pipeline_of(case: Case, place: str) -> headrace.Pipeline:
    pipeline = headrace.Pipeline()
    shape = "x".join(map(str, case.record.shape))
    buffers = "gpu" if place == "gpu" else None
    pipeline.add("in", "input", dtype=case.record.dtype.name, shape=shape, buffers=buffers)
    pipeline.connect("in", pipeline.add("stage", case.stage, **case.settings))
    for port in outputs_of(case):
        pipeline.connect(f"stage.{port}", pipeline.add(port, "output"))
    return pipeline


def pipeline_file_of(case: Case, folder: Path) -> headrace.Pipeline:
    """Its source reads the record from a file, over and over."""

    def text(name: str, value: object) -> str:
        if not isinstance(value, np.ndarray):
            return json.dumps(value)
        np.save(folder / name, value)
        return f'"{name}.npy"'

    ports, record = outputs_of(case), text("in", case.record[None])
    connections = ["in -> stage", *(f"stage.{port} -> {port}" for port in ports)]
    lines = [
        f"connect = {json.dumps(connections)}",
        f'node.in = {{ type = "file", path = {record}, repeat = "forever" }}',
        *(f'node.{port}.type = "output"' for port in ports),
        f'node.stage.type = "{case.stage}"',
        *(f"node.stage.{name} = {text(name, value)}" for name, value in case.settings.items()),
    ]
    (folder / "pipeline.toml").write_text("\n".join(lines))
    return headrace.load_pipeline(folder / "pipeline.toml")


def pipelines_of(case: Case, backend: Backend) -> Iterator[tuple[str, headrace.Pipeline]]:
    with tempfile.TemporaryDirectory() as folder:
        for place in PLACES[backend]:
            is_file = place == "file"
            yield (
                place,
                pipeline_file_of(case, Path(folder)) if is_file else pipeline_of(case, place),
            )


def expression_of(case: Case, library: Library, record: Any) -> Callable[[], NDArray[Any]]:
    settings = {
        name: library.np.asarray(value) if isinstance(value, np.ndarray) else value
        for name, value in case.settings.items()
    }
    evaluate, fetch = case.expression, getattr(library.np, "asnumpy", np.asarray)

    def trip() -> NDArray[Any]:
        result: NDArray[Any] = fetch(evaluate(library, library.np.asarray(record), settings))
        return result

    return trip


def bytes_in(plan: str) -> float:
    sizes = re.findall(r"([\d.]+) (\w*B)", plan[plan.index("memory:") :].splitlines()[0])
    return sum(float(number) * BYTES[unit] for number, unit in sizes)


def check(actual: NDArray[Any], expected: NDArray[Any]) -> None:
    """NumPy's own test takes longer than all the trips, so it only words a failure."""
    expected = expected.astype(np.result_type(expected, "f4"), copy=False)
    tolerance = 1e-4 * max(np.abs(expected).max(initial=0), 1)
    if actual.shape != expected.shape or not np.abs(actual - expected).max(initial=0) <= tolerance:
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def take_backlog(readers: list[headrace.Reader]) -> None:
    """A file's results pile up while its run starts. One that outruns the reader has no end."""
    end = time.monotonic() + 0.05
    with contextlib.suppress(TimeoutError):
        while time.monotonic() < end:
            readers[0].take(0)
            for reader in readers[1:]:
                reader.take()


def time_run(
    case: Case, run: headrace.Run, record: Any, expected: NDArray[Any], seconds: float
) -> float:
    """With no record to push, it is the time from one result to the next."""
    readers = [run.reader(port) for port in outputs_of(case)]
    writers = [] if record is None else [run.writer()] * case.records

    def trip(timeout: float | None = None) -> list[Any]:
        for writer in writers:
            writer.push(record)
        return [reader.take(timeout) for reader in readers]

    first = trip(FIRST_RESULT_TIMEOUT)
    if record is None:
        take_backlog(readers)
    # A file's results come in bursts, as its replicas finish, so only their mean is its speed.
    times_us(trip, seconds / 2)
    us = (statistics.mean if record is None else statistics.median)(times_us(trip, seconds))
    run.stop(0)  # nobody takes a file's further results
    values = np.concatenate([result.values for result in first])
    check(case.compared(values).ravel(), expected.ravel())
    return us


def measure(case: Case, backend: Backend, seconds: float) -> Figures:
    """The expression is timed first, while no run takes a share of the processor."""
    library = library_for(backend)
    figures = Figures(case.stage, case.kind, case.text, {}, {}, 0)
    records = {"host": case.record}
    if backend == "cuda":
        records["gpu"] = library.np.asarray(case.record)
    for place, record in records.items():
        expression = expression_of(case, library, record)
        expected = expression()
        figures.expression_us[place] = statistics.median(times_us(expression, seconds))
    figures.expression_us["file"] = figures.expression_us["host"]
    for place, pipeline in pipelines_of(case, backend):
        with headrace.Run(pipeline, backend=backend) as run:
            figures.headrace_us[place] = time_run(case, run, records.get(place), expected, seconds)
        if place == "host":
            figures.plan_bytes = bytes_in(pipeline.check(backend=backend))
    return figures
