"""Times every built-in stage as users call it, beside the plain CuPy or NumPy expression for it.

Both sides start with the record where the column says, and end with the result in the host's
memory. Times are medians in microseconds, and each is followed by its share of the expression's.
A ! marks one that misses its target. The exit status is 1 if a result is wrong.
"""

import argparse
import functools
import importlib
import json
import multiprocessing
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from stage_cases import Case, Cases, Library

import headrace

# The most that Headrace may take of the expression's time.
TARGETS = {"small": 2.0, "tenth": 2.0, "large": 1.0, "awkward": 2.0}
SMALL_ON_HOST = 1 / 3
FILE_DEPTH = 2
BYTES = {"B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}


@functools.cache
def library_for(backend: str) -> Library:
    arrays, scipy = ("cupy", "cupyx.scipy") if backend == "cuda" else ("numpy", "scipy")
    return Library(*map(importlib.import_module, [arrays, f"{scipy}.ndimage", f"{scipy}.signal"]))


@functools.cache
def chosen_cases(seed: int, pattern: str) -> list[Case]:
    return [case for case in Cases(seed) if re.search(pattern, f"{case.stage} {case.kind}")]


def median_us(trip: Callable[[], object], seconds: float) -> float:
    trip()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        trip()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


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
    results = [
        f'{{ from = "stage.{port}", to = "{port}", depth = {FILE_DEPTH} }}' for port in ports
    ]
    lines = [
        f'connect = ["in -> stage", {", ".join(results)}]',
        f'node.in = {{ type = "file", path = {record}, repeat = "forever" }}',
        *(f'node.{port}.type = "output"' for port in ports),
        f'node.stage.type = "{case.stage}"',
        *(f"node.stage.{name} = {text(name, value)}" for name, value in case.settings.items()),
    ]
    (folder / "pipeline.toml").write_text("\n".join(lines))
    return headrace.load_pipeline(folder / "pipeline.toml")


class Trial:
    """One case on one back end."""

    def __init__(self, case: Case, backend: Literal["cuda", "cpu"], seconds: float) -> None:
        self.case, self.backend, self.seconds = case, backend, seconds
        self.library = library_for(backend)
        self.records = {"host": case.record}
        if backend == "cuda":
            self.records["gpu"] = self.library.np.asarray(case.record)
        self.expected = self.expression("host")()

    def expression(self, place: str) -> Callable[[], NDArray[Any]]:
        library, record, evaluate = self.library, self.records[place], self.case.expression
        settings = {
            name: library.np.asarray(value) if isinstance(value, np.ndarray) else value
            for name, value in self.case.settings.items()
        }
        fetch = getattr(library.np, "asnumpy", np.asarray)

        def trip() -> NDArray[Any]:
            result: NDArray[Any] = fetch(evaluate(library, library.np.asarray(record), settings))
            return result

        return trip

    def time_run(self, pipeline: headrace.Pipeline, record: Any = None) -> float:
        """With no record to push, it is the time from one result to the next."""
        with headrace.Run(pipeline, backend=self.backend) as run:
            readers = [run.reader(port) for port in outputs_of(self.case)]
            writers = [] if record is None else [run.writer()] * self.case.records

            def trip() -> list[Any]:
                for writer in writers:
                    writer.push(record)
                return [reader.take() for reader in readers]

            self.check(np.concatenate([result.values for result in trip()]))
            # The results that a file has piled up meanwhile would come at once.
            for _ in range(FILE_DEPTH if record is None else 0):
                trip()
            return median_us(trip, self.seconds)

    def check(self, values: NDArray[Any]) -> None:
        actual, expected = self.case.compared(values).ravel(), self.expected.ravel()
        tolerance = 1e-4 * max(np.abs(expected.astype("f8")).max(initial=0), 1)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)

    def measure(self) -> dict[str, Any]:
        case = self.case
        row: dict[str, Any] = {"stage": case.stage, "kind": case.kind, "case": case.text}
        for place, record in self.records.items():
            row[place] = self.time_run(pipeline_of(case, place), record)
            row[f"{place}_expression"] = median_us(self.expression(place), self.seconds)
        with tempfile.TemporaryDirectory() as folder:
            row["file"] = self.time_run(pipeline_file_of(case, Path(folder)))
        row["file_expression"] = row["host_expression"]
        plan = pipeline_of(case, "host").check(backend=self.backend)
        sizes = re.findall(r"([\d.]+) (\w*B)", plan[plan.index("memory:") :].splitlines()[0])
        row["bytes"] = sum(float(number) * BYTES[unit] for number, unit in sizes)
        return row


def compile_kernels(seed: int, pattern: str, index: int) -> None:
    """Fills Headrace's cache and CuPy's. `measure` reports what fails."""
    case = chosen_cases(seed, pattern)[index]
    for place in Trial(case, "cuda", 0).records:
        pipeline_of(case, place).check(backend="cuda")


def line_of(row: dict[str, Any], backend: str) -> str:
    line = f"{row['stage']:<11}{row['kind']:<8}{row['case']:<33}"
    for place in "host", "gpu", "file":
        if place not in row:
            continue
        share = row[place] / row[f"{place}_expression"]
        is_strict = (backend, row["kind"], place) == ("cuda", "small", "host")
        mark = "!" if share > (SMALL_ON_HOST if is_strict else TARGETS[row["kind"]]) else " "
        line += f"{row[place]:9.1f}{share:6.2f}{mark}"
    return line


def growth_of(rows: list[dict[str, Any]]) -> list[str]:
    tenths = {row["stage"]: row for row in rows if row["kind"] == "tenth"}
    return [
        f"{row['stage']} {row['host'] / tenth['host']:.1f}, {row['bytes'] / tenth['bytes']:.1f}"
        for row in rows
        if row["kind"] == "large" and (tenth := tenths.get(row["stage"]))
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("pattern", nargs="?", default="", help='of the cases to time, such as "fir large"')
    add("--backend", choices=["cuda", "cpu"], default="cuda", help="cpu is timed beside NumPy")
    add("--seed", type=int, default=1, help="draws the sizes")
    add("--seconds", type=float, default=0.1, help="for each figure")
    add("--json", type=Path, metavar="FILE", help="also save the figures")
    arguments = parser.parse_args()
    cases = chosen_cases(arguments.seed, arguments.pattern)
    if arguments.backend == "cuda":
        print(f"Compiling the kernels of {len(cases)} cases", file=sys.stderr, flush=True)
        with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
            for index in range(len(cases)):
                pool.submit(compile_kernels, arguments.seed, arguments.pattern, index)

    places = ["host", "gpu", "file"] if arguments.backend == "cuda" else ["host", "file"]
    print(" " * 52 + "".join(f"{place:>9}{'':7}" for place in places))
    rows = []
    for case in cases:
        try:
            rows.append(Trial(case, arguments.backend, arguments.seconds).measure())
            print(line_of(rows[-1], arguments.backend), flush=True)
        except (AssertionError, headrace.Error) as error:
            print(f"{case.stage} {case.kind} {case.text} FAILED: {error}", flush=True)
    if growth := growth_of(rows):
        print("Growth of time and memory at ten times the size:", "; ".join(growth))
    if arguments.json:
        arguments.json.write_text(json.dumps(rows, indent=1))
    return int(len(rows) < len(cases))


if __name__ == "__main__":
    sys.exit(main())
