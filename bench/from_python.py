"""Times Headrace's calls from Python, each beside what a user would call instead.

A case that needs what this machine lacks is left out. Every result is checked first.
"""

import argparse
import contextlib
import importlib
import json
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import headrace

Calls = dict[str, Callable[[], object]]
CONDITIONS: dict[str, Any] = {"height": 200, "prominence": 150}


def adder(shape: int, records: str | None = None, results: str | None = None) -> headrace.Run:
    pipeline = headrace.Pipeline()
    pipeline.connect(
        pipeline.add("in", "input", dtype="float32", shape=shape, buffers=records),
        pipeline.add("add", "add", amount=1),
        pipeline.add("out", "output", buffers=results),
    )
    return headrace.Run(pipeline)


def trip_of(run: headrace.Run, record: Any) -> Callable[[], Any]:
    push, take = run.writer().push, run.reader().take

    def trip() -> Any:
        push(record)
        return take().values  # type: ignore[union-attr]

    assert (trip() == 1).all()
    return trip


def on_gpu(name: str) -> Any:
    library = importlib.import_module(name)
    if not library.cuda.is_available():
        raise ImportError(f"{name} finds no GPU")
    return library


def pulses() -> NDArray[np.float32]:
    times = np.arange(4000)
    signal = np.random.default_rng(1).normal(0, 20, len(times))
    for centre in times[100::300]:
        signal += 1000 * np.exp(-0.5 * ((times - centre) / 6) ** 2)
    return signal.astype(np.float32)


def four_floats() -> Iterator[Calls]:
    with adder(4) as run:
        yield {"headrace": trip_of(run, np.zeros(4, np.float32))}


def cupy_record() -> Iterator[Calls]:
    record = on_gpu("cupy").zeros(2000, np.float32)
    yield {"cupy": lambda: (record + 1).get()}
    with adder(2000, "gpu") as run:
        yield {"headrace": trip_of(run, record)}


def gpu_rows() -> Iterator[Calls]:
    rows = on_gpu("torch").zeros(10_000, 256, device="cuda")
    for results in "host", "gpu":
        with adder(256, "gpu", results) as run:
            assert (run.process(rows) == 1).all()  # type: ignore[union-attr]
            yield {f"to {results}": lambda: run.process(rows)}


def peaks() -> Iterator[Calls]:
    record, scipy = pulses(), importlib.import_module("scipy.signal")
    calls: dict[str, Callable[[], Any]] = {
        "scipy": lambda: scipy.find_peaks(record, **CONDITIONS)[0],
        "signal": lambda: headrace.signal.find_peaks(record, **CONDITIONS)[0],
        "headrace": lambda: headrace.find_peaks(record, **CONDITIONS)["index"],
    }
    assert all(np.array_equal(call(), calls["scipy"]()) for call in calls.values())
    yield calls


def gpu_peaks() -> Iterator[Calls]:
    record = on_gpu("cupy").asarray(pulses())

    def find() -> Any:
        return headrace.find_peaks(record, **CONDITIONS)

    assert np.array_equal(find(), headrace.find_peaks(pulses(), **CONDITIONS))
    yield {"alone": find}
    with adder(4):
        yield {"beside a run": find}


def median_us(call: Callable[[], object], seconds: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.5, help="to repeat each call (0.5)")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each")
    flags = parser.parse_args()
    for case in four_floats, cupy_record, gpu_rows, peaks, gpu_peaks:
        with contextlib.suppress(ImportError):
            for calls in case():
                for variant, call in calls.items():
                    us = median_us(call, flags.seconds)
                    row = {"case": case.__name__, "variant": variant, "p50_us": us}
                    print(
                        json.dumps(row)
                        if flags.json
                        else "{:12} {:13} {:9.1f} us".format(*row.values())
                    )


if __name__ == "__main__":
    main()
