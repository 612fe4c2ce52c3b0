"""Times networks in Headrace, beside ONNX Runtime on one CPU thread and PyTorch in a CUDA graph.

A trip starts with a record in the host's memory, and ends with the answer there. All ways get the
same records, and Headrace's results are checked against ONNX Runtime's. A way that needs what this
machine lacks is left out. The exit status is 1 if a way fails or a result is wrong.
"""

import argparse
import importlib.util
import itertools
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

# An array for each input or output. In a `Lap`, each has a row for each record.
Arrays: TypeAlias = list[NDArray[Any]]
Lap: TypeAlias = Arrays
Row: TypeAlias = dict[str, Any]

ROTATION = 67
DENSE_WIDTHS = {
    "net-control": [92, 256, 256, 256, 256, 20],
    "net-deep": [64, *[256] * 8, 16],
    "net-readout": [1000, 500, 252, 32],
    "net-recurrent": [96, 1],
    "net-conv": [96, 42, 64, 2],
}
LSTM_STATE = {"h": "h_out", "c": "c_out"}
# Of the largest value in an output.
TOLERANCE = 1e-3

WAYS = {
    "onnxruntime": "ONNX Runtime on one thread, with bound arrays, called from Python",
    "torch-graph": "PyTorch in a CUDA graph that has both copies; standard networks only",
    "graph": "the hand-written CUDA graph of headrace bench; standard networks only",
    "headrace": "Headrace on the GPU, from C++",
    "headrace-cpu": "Headrace on one core, from C++",
    "headrace-python": "Headrace on the best back end, from Python",
}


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


def as_array(output: Any) -> NDArray[Any]:
    """scikit-learn's probabilities come as a list of dicts."""
    return np.array([list(row.values()) for row in output] if isinstance(output, list) else output)


def dtype_of(tensor: Any) -> np.dtype[Any]:
    name = tensor.type.removeprefix("tensor(").removesuffix(")")
    return np.dtype("float32" if name == "float" else name)


def shape_of(tensor: Any, record: list[int]) -> list[int]:
    """As the node settles free axes: by the record's own if they fit, and else by its count."""
    lengths = [length if isinstance(length, int) else -1 for length in tensor.shape]
    padded = [1] * (len(lengths) - len(record)) + record
    if len(padded) == len(lengths) and all(
        length in (-1, given) for length, given in zip(lengths, padded, strict=True)
    ):
        return padded
    return [1, *lengths[1:]] if lengths[:1] == [-1] else lengths


class OnnxRuntime:
    def __init__(self, path: Path, state: dict[str, str]) -> None:
        self.library = imported("onnxruntime")
        options = self.library.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        self.session = self.library.InferenceSession(path, options, ["CPUExecutionProvider"])
        inputs = self.session.get_inputs()
        self.state = {one.name: state[one.name] for one in inputs if one.name in state}
        self.inputs = [one for one in inputs if one.name not in state]
        self.all_outputs = [one.name for one in self.session.get_outputs()]
        others = [name for name in self.all_outputs if name not in self.state.values()]
        self.outputs = others or self.all_outputs

    def start(self, record: Arrays) -> Callable[[Arrays], Arrays]:
        """The trip for records like this one, from a state of zeros."""
        fed = [np.array(values) for values in record]
        kept = {
            one.name: np.zeros([n if isinstance(n, int) else 1 for n in one.shape], dtype_of(one))
            for one in self.session.get_inputs()
            if one.name in self.state
        }
        feed = {one.name: values for one, values in zip(self.inputs, fed, strict=True)} | kept
        given = dict(zip(self.all_outputs, self.session.run(None, feed), strict=True))
        binding = self.session.io_binding()
        can_bind = all(isinstance(values, np.ndarray) for values in given.values())
        for bind, arrays in (
            (binding.bind_ortvalue_input, feed),
            (binding.bind_ortvalue_output, given),
        ):
            for name, values in arrays.items() if can_bind else ():
                bind(name, self.library.OrtValue.ortvalue_from_numpy(values))

        def trip(record: Arrays) -> Arrays:
            for place, values in zip(fed, record, strict=True):
                place[...] = values
            if can_bind:
                self.session.run_with_iobinding(binding)
            else:
                given.update(zip(given, map(as_array, self.session.run(None, feed)), strict=True))
            for name, place in kept.items():
                place[...] = given[self.state[name]].reshape(place.shape)
            return [given[name] for name in self.outputs]

        return trip


class TorchNetwork:
    """A standard network's shape, with PyTorch's own random weights."""

    def __init__(self, name: str, device: str) -> None:
        torch = imported("torch")
        nn = torch.nn
        torch.manual_seed(0)
        layers = []
        for channels, filters in [(1, 16), (16, 16), (16, 24)] if name == "net-conv" else []:
            layers += [nn.Conv2d(channels, filters, 3), nn.ReLU(), nn.MaxPool2d(2)]
        layers.append(nn.Flatten())
        widths = DENSE_WIDTHS[name]
        for inputs, outputs in itertools.pairwise(widths):
            layers += [nn.Linear(inputs, outputs), nn.ReLU()]
        self.layers = nn.Sequential(*layers[:-1]).to(device).requires_grad_(False)
        # For a single step, cells take fewer kernels than nn.LSTM does.
        sizes = [128, 96] if name == "net-recurrent" else []
        self.cells = [nn.LSTMCell(size, 96).to(device).requires_grad_(False) for size in sizes]
        self.states = torch.zeros(len(sizes), 2, 1, 96, device=device)
        self.stack = torch.stack

    def __call__(self, x: Any) -> Any:
        x = x.float()
        for cell, state in zip(self.cells, self.states, strict=True):
            x = self.stack(cell(x.view(1, -1), tuple(state)), out=state)[0]
        return self.layers(x)


def time_torch(name: str, inputs: Lap, count: int) -> Row:
    torch = imported("torch")
    if not torch.cuda.is_available():
        raise LeftOutError("PyTorch finds no GPU")
    # The pixels have 12 bits, and PyTorch does little with uint16.
    records = inputs[0].astype(np.int16 if name == "net-conv" else np.float32)
    network = TorchNetwork(name, "cuda")
    host_in = torch.from_numpy(records[0].copy()).pin_memory()
    host_out = torch.zeros(1, DENSE_WIDTHS[name][-1]).pin_memory()

    def work() -> None:
        host_out.copy_(network(host_in.to("cuda", non_blocking=True)), non_blocking=True)

    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(3):
            work()
        with torch.cuda.graph(graph, stream=stream):
            work()
        network.states.zero_()
        stream.synchronize()
        place, answer = host_in.numpy(), [host_out.numpy()]

        def trip(record: Arrays) -> Arrays:
            place[...] = record[0]
            graph.replay()
            stream.synchronize()
            return answer

        row, found = time_trips(trip, [records], count)
    on_host = TorchNetwork(name, "cpu")
    wanted = np.stack([on_host(torch.from_numpy(record)).numpy() for record in records])
    # By default PyTorch convolves in TF32.
    return checked(row, found, [wanted], 10 * TOLERANCE)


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
