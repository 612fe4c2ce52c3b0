"""Times every built-in stage as users call it, beside the plain CuPy or NumPy expression for it.

Both sides start with the record where the column says, and end with the result in the host's
memory. Times are in microseconds: the median trip, or for a file the mean time between results.
Each is followed by its share of the expression's, and by a ! if that misses its target. The exit
status is 1 if a result is wrong, or if the time limit leaves a case out. With HEADRACE_PRECOMPILE
set, it only compiles, and needs no GPU.
"""

import argparse
import concurrent.futures
import dataclasses
import functools
import json
import math
import multiprocessing
import os
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from stage_cases import Case, Cases
from stage_trial import PLACES, Backend, Figures, expression_of, library_for, measure, pipelines_of

import headrace

# The most that Headrace may take of the expression's time.
TARGETS = {"small": 2.0, "tenth": 2.0, "large": 1.0, "awkward": 2.0}
SMALL_ON_HOST = 1 / 3
# At ten times the size. The time may also grow as the expression's does, since a large record falls
# out of the caches that hold a tenth of it.
MOST_MEMORY_GROWTH = 11
MOST_TIME_GROWTH = 15


@functools.cache
def chosen_cases(seed: int, pattern: str) -> list[Case]:
    return [case for case in Cases(seed) if re.search(pattern, f"{case.stage} {case.kind}")]


def compile_pipelines(seed: int, pattern: str, index: int) -> None:
    for _, pipeline in pipelines_of(chosen_cases(seed, pattern)[index], "cuda"):
        pipeline.check(backend="cuda")


def compile_expressions(seed: int, pattern: str, stage: str) -> None:
    """A stage's cases share most of CuPy's kernels, so one process takes them all."""
    for case in chosen_cases(seed, pattern):
        if case.stage == stage:
            expression_of(case, library_for("cuda"), case.record)()


def compile_kernels(seed: int, pattern: str, with_cupy: bool, seconds: float | None) -> list[Case]:
    """Fills Headrace's cache and CuPy's on all cores. Gives the cases that are then ready."""
    cases = chosen_cases(seed, pattern)
    print(f"Compiling the kernels of {len(cases)} cases", flush=True)
    # The workers inherit the cases. This process has not opened the GPU yet, so each of them can.
    with concurrent.futures.ProcessPoolExecutor(
        len(os.sched_getaffinity(0)), multiprocessing.get_context("fork")
    ) as pool:
        for stage in dict.fromkeys(case.stage for case in cases if with_cupy):
            pool.submit(compile_expressions, seed, pattern, stage)
        jobs = [pool.submit(compile_pipelines, seed, pattern, i) for i in range(len(cases))]
        concurrent.futures.wait(jobs, seconds)
        pool.shutdown(cancel_futures=True)
    ready = []
    for case, job in zip(cases, jobs, strict=True):
        if not job.cancelled() and (error := job.exception()):
            report_failure(case, error)
        elif not job.cancelled():
            ready.append(case)
    return ready


def report_failure(case: Case, error: BaseException) -> None:
    print(f"{case.stage} {case.kind} {case.text} FAILED: {error}", flush=True)


def misses(row: Figures, place: str, backend: Backend) -> bool:
    is_strict = (backend, row.kind, place) == ("cuda", "small", "host")
    target = SMALL_ON_HOST if is_strict else TARGETS[row.kind]
    return row.headrace_us[place] > target * row.expression_us[place]


def holds(row: Figures, backend: Backend) -> bool:
    return not any(misses(row, place, backend) for place in PLACES[backend])


def line_of(row: Figures, backend: Backend) -> str:
    line = f"{row.stage:<12}{row.kind:<8}{row.case:<33}"
    for place, us in row.headrace_us.items():
        mark = "!" if misses(row, place, backend) else " "
        line += f"{us:9.1f} {us / row.expression_us[place]:6.2f}{mark}"
    return line + ("  holds " if holds(row, backend) else "  MISSES")


def growth_lines(rows: list[Figures]) -> Iterator[str]:
    """A stage's large cases come in the order of its tenths."""
    for stage in dict.fromkeys(row.stage for row in rows):
        tenths, larges = (
            [row for row in rows if (row.stage, row.kind) == (stage, kind)]
            for kind in ("tenth", "large")
        )
        if len(tenths) != len(larges):
            continue
        for tenth, large in zip(tenths, larges, strict=True):
            own = large.headrace_us["host"] / tenth.headrace_us["host"]
            theirs = large.expression_us["host"] / tenth.expression_us["host"]
            memory = large.plan_bytes / tenth.plan_bytes
            is_linear = own <= max(MOST_TIME_GROWTH, theirs) and memory <= MOST_MEMORY_GROWTH
            verdict = "holds" if is_linear else "MISSES"
            yield f"{stage:<12}{own:6.1f}{theirs:12.1f}{memory:8.1f}  {verdict}"


def time_cases(
    cases: list[Case], backend: Backend, seconds: float, end: float
) -> Iterator[Figures]:
    print(" " * 53 + "".join(f"{place:>9}{'':8}" for place in PLACES[backend]) + "  Must  took, s")
    for case in cases:
        if (start := time.monotonic()) > end:
            return
        try:
            row = measure(case, backend, seconds)
        except (AssertionError, TimeoutError, headrace.Error) as error:
            report_failure(case, error)
            continue
        print(f"{line_of(row, backend)}{time.monotonic() - start:7.2f}", flush=True)
        yield row


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("pattern", nargs="?", default="", help='of the cases to time, such as "fir large"')
    add("--backend", choices=["cuda", "cpu"], default="cuda", help="cpu is timed beside NumPy")
    add("--seed", type=int, default=1, help="draws the sizes")
    add("--seconds", type=float, default=0.02, help="for each figure")
    add("--time-limit", type=float, metavar="SECONDS", help="of which compiling gets up to half")
    add("--json", type=Path, metavar="FILE", help="also save the figures, as they come")
    arguments = parser.parse_args()
    if not chosen_cases(arguments.seed, arguments.pattern):
        parser.error(f'no case matches "{arguments.pattern}"; give one such as "fir large"')
    return arguments


def main() -> int:
    start = time.monotonic()
    arguments = parse_arguments()
    backend, limit = arguments.backend, arguments.time_limit
    cases = ready = chosen_cases(arguments.seed, arguments.pattern)
    if backend == "cuda":
        has_gpu = "HEADRACE_PRECOMPILE" not in os.environ
        seconds = limit / 2 if limit and has_gpu else limit
        ready = compile_kernels(arguments.seed, arguments.pattern, has_gpu, seconds)
        print(f"{len(ready)} are ready after {time.monotonic() - start:.0f} s", flush=True)
        if not has_gpu:
            return int(len(ready) < len(cases))

    rows = []
    for row in time_cases(ready, backend, arguments.seconds, start + (limit or math.inf)):
        rows.append(row)
        if arguments.json:
            arguments.json.write_text(json.dumps(list(map(dataclasses.asdict, rows)), indent=1))
    if growth := list(growth_lines(rows)):
        print(
            "\nGrowth at ten times the size", f"{'time':>18}  expression  memory", *growth, sep="\n"
        )
    held = sum(holds(row, backend) for row in rows)
    print(
        f"\nOf {len(cases)} cases, {len(rows)} are timed and right, and {held} hold their targets"
    )
    return int(len(rows) < len(cases))


if __name__ == "__main__":
    sys.exit(main())
