"""Runs a model in Headrace and in ONNX Runtime. A record is a dictionary of arrays."""

import itertools

import numpy as np
from onnx_writer import Model
from support import WAIT_LIMIT, Case, installed

import headrace


def floats(*values):
    return np.array(values, "f4")


def dense(widths, seed=0):
    random = np.random.default_rng(seed)
    model = Model()
    x = model.input("x", ["batch", widths[0]])
    for terms, rows in itertools.pairwise(widths):
        weights = (random.normal(size=(rows, terms)) * (2 / terms) ** 0.5).astype("f4")
        x = model.Relu(model.Gemm(x, weights, random.normal(size=rows).astype("f4"), transB=1))
    return model.output("y", x)


def rows_of(count, *shape):
    return [
        {"x": row} for row in np.random.default_rng(7).normal(size=(count, *shape)).astype("f4")
    ]


def adding_up():
    """Gives the sum of its records so far."""
    model = Model()
    total = model.Add(model.input("x", [2]), model.input("before", [2]))
    return model.output("y", total).output("after", total)


def network(path, record, outputs=("y",), **settings):
    """A pipeline whose sources and sinks are numbered as the record's arrays and the outputs."""
    pipeline = headrace.Pipeline()
    pipeline.add("net", "onnx", model=str(path), **settings)
    for number, (name, array) in enumerate(record.items()):
        shape = array.shape if 1 <= array.ndim <= 4 else array.size
        pipeline.add(f"in{number}", "input", dtype=array.dtype, shape=shape)
        pipeline.connect(f"in{number}", f"net.{name}", depth=4)
    for number, name in enumerate(outputs):
        pipeline.add(f"out{number}", "output")
        pipeline.connect(f"net.{name}", f"out{number}")
    return pipeline


def results_of(run, record, outputs=1):
    for number, array in enumerate(record.values()):
        run.writer(f"in{number}").push(
            array if 1 <= array.ndim <= 4 else array.ravel(), timeout=WAIT_LIMIT
        )
    return [run.reader(f"out{number}").take(timeout=WAIT_LIMIT) for number in range(outputs)]


def expected_of(path, records, outputs=("y",), state=None):
    """For each record, ONNX Runtime's outputs."""
    runtime = installed("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = runtime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    state = state or {}
    kept = {
        port.name: np.zeros(port.shape, "f4") for port in session.get_inputs() if port.name in state
    }
    expected = []
    for record in records:
        values = session.run([*outputs, *state.values()], record | kept)
        expected.append(values[: len(outputs)])
        kept = dict(zip(state, values[len(outputs) :], strict=True))
    return expected


def assert_close(actual, expected, tolerance=2e-4):
    """The tolerance is relative to the greatest value."""
    expected = np.asarray(expected, "f8").ravel()
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1e-3)
    np.testing.assert_allclose(np.ravel(actual), expected, rtol=0, atol=tolerance * scale)


class NetworkCase(Case):
    def saved(self, model):
        return model.save(self.folder() / "model.onnx")

    def answers(self, path, records, outputs=("y",), **settings):
        with headrace.Run(
            network(path, records[0], outputs, **settings), backend=self.backend
        ) as run:
            return [
                [result.values for result in results_of(run, record, len(outputs))]
                for record in records
            ]

    def assert_agrees(self, path, records, outputs=("y",), tolerance=2e-4, **settings):
        answers = self.answers(path, records, outputs, **settings)
        expected = expected_of(path, records, outputs, settings.get("state"))
        for own, theirs in zip(answers, expected, strict=True):
            for actual, wanted in zip(own, theirs, strict=True):
                assert_close(actual, wanted, tolerance)
        return answers
