"""Times networks in Headrace, beside ONNX Runtime on one CPU thread and PyTorch in a CUDA graph.

A trip starts with a record in the host's memory, and ends with the answer there. All ways get the
same records, and Headrace's results are checked against ONNX Runtime's. A way that needs what this
machine lacks is left out. The exit status is 1 if a way fails or a result is wrong.
"""

import argparse
import importlib.util
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from network_baselines import DENSE_WIDTHS, OnnxRuntime, dtype_of, shape_of, time_torch
from network_trips import (
    ROTATION,
    Arrays,
    FailedError,
    Lap,
    LeftOutError,
    Row,
    checked,
    imported,
    time_trips,
)

LSTM_STATE = {"h": "h_out", "c": "c_out"}

WAYS = {
    "onnxruntime": "ONNX Runtime on one thread, with bound arrays, called from Python",
    "torch-graph": "PyTorch in a CUDA graph that has both copies; standard networks only",
    "graph": "the hand-written CUDA graph of headrace bench; standard networks only",
    "headrace": "Headrace on the GPU, from C++",
    "headrace-cpu": "Headrace on one core, from C++",
    "headrace-python": "Headrace on the best back end, from Python",
}


@dataclass
class Comparison:
    """All ways on one model, which is a standard network's name or a file."""

    model: str
    flags: argparse.Namespace
    folder: Path
    state: dict[str, str] = field(default_factory=dict)
    on_gpu: dict[str, Row] | None = None

    def rows(self) -> Iterator[tuple[str, Row]]:
        ways = self.flags.ways
        if not self.is_standard:
            self.state = OnnxRuntime(self.path, self.flags.state).state
        elif self.model == "net-recurrent":
            self.state = LSTM_STATE
        # This also saves a standard network, and the records that all ways get.
        count = self.flags.records if "headrace-cpu" in ways else 100
        on_cpu = self.bench(count, "--backend=cpu")["results"][0]
        reference = OnnxRuntime(self.path, self.state)
        inputs = [
            np.stack([row.reshape(shape_of(tensor, self.flags.shape)) for row in lap]).astype(
                dtype_of(tensor)
            )
            for tensor, lap in zip(reference.inputs, self.saved("in"), strict=True)
        ]
        trip = reference.start([lap[0, ...] for lap in inputs])
        count = self.flags.records if "onnxruntime" in ways else 1
        by_reference, wanted = time_trips(trip, inputs, count)
        cpu_results = self.saved("out")
        measures: dict[str, Callable[[], Row]] = {
            "onnxruntime": lambda: by_reference,
            "torch-graph": lambda: time_torch(self.model, inputs, self.flags.records),
            "graph": lambda: self.from_gpu("graph") | {"right": True},
            "headrace": lambda: checked(self.from_gpu("headrace"), self.saved("out"), wanted),
            "headrace-cpu": lambda: checked(on_cpu, cpu_results, wanted),
            "headrace-python": lambda: checked(*self.from_python(reference, inputs), wanted),
        }
        for way in ways:
            if self.is_standard or not way.endswith("graph"):
                yield way, outcome_of(measures[way])

    @property
    def is_standard(self) -> bool:
        return self.model in DENSE_WIDTHS

    @property
    def workload(self) -> str:
        return self.model if self.is_standard else "net"

    @property
    def path(self) -> Path:
        return self.folder / f"{self.model}.onnx" if self.is_standard else Path(self.model)

    def bench(self, count: int, *flags: str) -> Any:
        command = [self.flags.headrace, "bench", self.workload, "--json", *flags]
        command += ["--records", str(count), "--save", str(self.folder)]
        if not self.is_standard:
            state = ",".join(f"{name}={output}" for name, output in self.state.items())
            shape = "x".join(map(str, self.flags.shape))
            command += ["--model", self.model]
            command += ["--state", state] * bool(state) + ["--shape", shape] * bool(shape)
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise FailedError((done.stderr.strip().splitlines() or ["headrace failed"])[-1])
        return json.loads(done.stdout)

    def saved(self, end: str) -> Lap:
        """What the last bench has fed, or has got."""
        files = self.folder.glob(f"{self.workload}.{end}*.f64")
        in_order = sorted(files, key=lambda file: (len(file.name), file.name))
        return [np.fromfile(file).reshape(ROTATION, -1) for file in in_order]

    def from_gpu(self, variant: str) -> Row:
        """One process times both variants."""
        if self.on_gpu is None:
            has_graph = self.is_standard and "graph" in self.flags.ways
            report = self.bench(self.flags.records, "--variants=headrace" + ",graph" * has_graph)
            rows = report["results"] if report["machine"]["backend"] == "cuda" else []
            self.on_gpu = {row["variant"]: row for row in rows}
        if variant not in self.on_gpu:
            raise LeftOutError("this build has no nvcc" if self.on_gpu else "there is no GPU")
        return self.on_gpu[variant]

    def from_python(self, reference: OnnxRuntime, inputs: Lap) -> tuple[Row, Lap]:
        headrace = imported("headrace")
        laps = [lap.astype(np.uint16 if self.model == "net-conv" else np.float32) for lap in inputs]
        laps = [
            lap if self.flags.shape and 1 < lap.ndim <= 5 else lap.reshape(ROTATION, -1)
            for lap in laps
        ]
        pipeline = headrace.Pipeline()
        pipeline.add("net", "onnx", model=self.path, state=self.state)
        sources, sinks = [], []
        for number, (tensor, lap) in enumerate(zip(reference.inputs, laps, strict=True)):
            sources.append(
                pipeline.add(f"in{number}", "input", dtype=lap.dtype, shape=lap.shape[1:])
            )
            pipeline.connect(sources[-1], f"net.{tensor.name}")
        for number, name in enumerate(reference.outputs):
            sinks.append(pipeline.add(f"out{number}", "output"))
            pipeline.connect(f"net.{name}", sinks[-1])
        try:
            with headrace.Run(pipeline) as run:
                writers, readers = list(map(run.writer, sources)), list(map(run.reader, sinks))

                def trip(record: Arrays) -> Arrays:
                    for writer, values in zip(writers, record, strict=True):
                        writer.push(values)
                    return [reader.take().values for reader in readers]

                row, found = time_trips(trip, laps, self.flags.records)
                return row | {"backend": run.backend}, found
        except headrace.Error as error:
            raise FailedError(str(error)) from error


def outcome_of(measure: Callable[[], Row]) -> Row:
    try:
        row = measure()
    except LeftOutError as reason:
        return {"left_out": str(reason)}
    except Exception as error:  # One way's failure must not cost the others' figures.
        return {"failed": str(error).strip().partition("\n")[0] or repr(error), "right": False}
    return {
        key: row[key] for key in ("p50_us", "p99_us", "error", "right", "backend") if key in row
    }


def results_of(model: str, flags: argparse.Namespace) -> Iterator[Row]:
    name = Path(model).name
    with tempfile.TemporaryDirectory() as folder:
        try:
            for way, row in Comparison(model, flags, Path(folder)).rows():
                yield {"model": name, "way": way, **row}
        except Exception as error:  # Nor must one model's. ONNX Runtime's errors share no class.
            yield {"model": name, "way": "all", "failed": str(error).strip(), "right": False}


def line_of(result: Row) -> str:
    text = f"{result['model']:28} {result['way']:16}"
    if "p50_us" not in result:
        reason = "left_out" if "left_out" in result else "failed"
        return f"{text} {reason.replace('_', ' ')}: {result[reason]}"
    text += f" {result['p50_us']:9.2f} {result['p99_us']:9.2f}"
    if "error" in result:
        text += f" {result['error']:8.0e}  {'right' if result['right'] else 'WRONG'}"
    return text


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="ways:\n" + "\n".join(f"  {name:17}{text}" for name, text in WAYS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    built = Path(__file__).resolve().parents[1] / "build/bin/headrace"
    add = parser.add_argument
    add(
        "models",
        nargs="*",
        metavar="MODEL",
        help=f"an ONNX file, or any of {', '.join(DENSE_WIDTHS)}; by default all these",
    )
    add("--ways", default=",".join(WAYS), metavar="WAY,...", help="by default, all")
    add("--records", type=int, default=5000, help="for each way; at least 100 (5000)")
    add(
        "--state",
        action="append",
        default=[],
        metavar="INPUT=OUTPUT",
        help="for each file that has this input",
    )
    add("--shape", default="", help="of a record, where a file leaves its size free")
    add("--headrace", default=str(built) if built.exists() else "headrace", help="the command")
    add("--json", action="store_true", help="print JSON, and the table to standard error")
    flags = parser.parse_args()
    flags.ways = flags.ways.split(",")
    if flags.records < 100 or set(flags.ways) - set(WAYS):
        parser.error(f"give at least 100 records, and ways from {', '.join(WAYS)}")
    try:
        pairs = [pair.split("=") for given in flags.state for pair in given.split(",")]
        flags.state = dict(pairs)
        flags.shape = [int(length) for length in flags.shape.split("x") if flags.shape]
    except ValueError:
        parser.error("give --state as INPUT=OUTPUT, and --shape as N or ROWSxCOLUMNS")
    if shutil.which(flags.headrace) is None:
        parser.error(f"there is no command {flags.headrace}; give its path with --headrace")
    if importlib.util.find_spec("onnxruntime") is None:
        parser.error("the results are checked against ONNX Runtime's; pip install onnxruntime")
    return flags


def main() -> int:
    flags = parse_flags()
    table = sys.stderr if flags.json else sys.stdout
    print(f"{'model':28} {'way':16} {'p50 us':>9} {'p99 us':>9} {'error':>8}", file=table)
    results = []
    for model in flags.models or DENSE_WIDTHS:
        for result in results_of(model, flags):
            print(line_of(result), file=table, flush=True)
            results.append(result)
    if flags.json:
        print(json.dumps({"results": results}))
    return 0 if all(result.get("right", True) for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
