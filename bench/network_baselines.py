"""What users would pick instead, for networks.py: ONNX Runtime, and PyTorch in a CUDA graph."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from network_trips import TOLERANCE, Arrays, Lap, LeftOutError, Row, checked, imported, time_trips
from numpy.typing import NDArray

DENSE_WIDTHS = {
    "net-control": [92, 256, 256, 256, 256, 20],
    "net-deep": [64, *[256] * 8, 16],
    "net-readout": [1000, 500, 252, 32],
    "net-recurrent": [96, 1],
    "net-conv": [96, 42, 64, 2],
}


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
