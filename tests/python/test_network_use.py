"""Networks as a script uses them: the node, `model_info`, the example and the benchmark."""

import importlib.util
import json
import os
import re

import numpy as np
import onnx
from onnx import helper, numpy_helper
from support import ROOT, WAIT_LIMIT, Case, chain, run_python
from test_documents import run_script

import headrace

EXAMPLE = (ROOT / "examples/21_network_loop.py").read_text()
STATE = {"onnx::h.1": "/sum/out:0"}


def save_model(path, nodes, inputs, outputs, **constants):
    ports = (
        [helper.make_tensor_value_info(name, 1, shape) for name, shape in shapes.items()]
        for shapes in (inputs, outputs)
    )
    tensors = [
        numpy_helper.from_array(np.float32(values), name) for name, values in constants.items()
    ]
    graph = helper.make_graph([helper.make_node(*node) for node in nodes], "g", *ports, tensors)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path
    )
    return path


def save_running_sum(path, gain):
    ((before, after),) = STATE.items()
    nodes = [("Add", ["input.1", before], [after]), ("MatMul", [after, "gain"], ["y"])]
    inputs, outputs = {"input.1": ["n", 2], before: [1, 2]}, {"y": ["n", 2], after: [1, 2]}
    return save_model(path, nodes, inputs, outputs, gain=np.array([[1, 2], [3, 4]]) * gain)


def save_spring(target):
    """What the example's network learns."""
    nodes = [("Gemm", ["x", "w", "b"], ["y"])]
    return save_model(
        "policy.onnx", nodes, {"x": [1, 2]}, {"y": [1, 1]}, w=[[-1], [-1]], b=[target]
    )


class Networks(Case):
    def test_weights_are_set_and_state_is_cleared_while_it_runs(self):
        first, second = (save_running_sum(self.folder() / "m.onnx", gain) for gain in (1, 10))
        run = self.start(chain("onnx", shape=2, model=first, state=STATE))
        answers = []
        for change in {}, {}, {"model": second}, {"reset": True}:
            if change:
                run.set("stage", **change)
            run.writer().push([1, 0])
            answers.append(run.reader().take(WAIT_LIMIT).values.ravel())
        self.assert_same(answers, [[1, 2], [2, 4], [30, 60], [10, 20]])

    def test_ports_have_the_tensors_names(self):
        pipeline = headrace.Pipeline()
        pipeline.add(
            "net", "onnx", model=save_running_sum(self.folder() / "m.onnx", 1), state=STATE
        )
        pipeline.connect(pipeline.add("card", "input", dtype="float32", shape=2), "net.input.1")
        pipeline.connect("net./sum/out:0", pipeline.add("sums", "output"))
        with self.refused("cannot name a port"):
            pipeline.connect("net.a\nb", "sums")
        run = self.start(pipeline)
        self.assert_same([sums.values.ravel() for sums in run.stream(np.eye(2))], [[1, 0], [1, 1]])
        self.assertIn("net./sum/out:0 -> sums", pipeline.check(backend="cpu"))

    def assert_settles(self, code):
        code = code.replace("Run(pipeline)", f"Run(pipeline, backend={self.backend!r})")
        done = run_python(code, cwd=self.folder())
        rests = re.findall(r"weights (\d): the cart rests at (.*)", done.stdout)
        self.assertEqual(done.returncode, 0, done.stderr)
        np.testing.assert_allclose(np.array(rests, float), [[0, 1], [1, -1]], atol=0.1)

    def test_the_example_s_loop_follows_each_model(self):
        loop = EXAMPLE[EXAMPLE.index("pipeline = ") :]
        self.assert_settles(f"import headrace\nfrom {__name__} import save_spring as train\n{loop}")

    def test_the_example_goes_from_pytorch_to_a_closed_loop(self):
        for name in "torch", "onnxscript":
            if importlib.util.find_spec(name) is None:
                self.skipTest(f"optional: {name} is not installed")
        self.assert_settles(EXAMPLE)


class NetworksOnGpu(Networks):
    backend = "cuda"


class Models(Case):
    def test_model_info_lists_the_ports_that_the_state_leaves(self):
        path = save_running_sum(self.folder() / "m.onnx", 1)
        x, y = (headrace.ModelTensor(name, np.dtype("f4"), (None, 2)) for name in ("input.1", "y"))
        self.assertEqual(headrace.model_info(path, STATE), ([x], [y]))
        self.assertEqual(
            [one.name for one in headrace.model_info(path).inputs], ["input.1", *STATE]
        )
        with self.refused('"h", which is no input'):
            headrace.model_info(path, {"h": "y"})
        with self.refused("none.onnx"):
            headrace.model_info(path.with_name("none.onnx"))

    def test_the_benchmark_checks_headrace_against_onnx_runtime(self):
        if "HEADRACE_BIN" not in os.environ:
            self.skipTest("HEADRACE_BIN is not set")
        models = "net-recurrent", "net-conv", save_running_sum(self.folder() / "m.onnx", 1)
        ways = "onnxruntime", "headrace-cpu", "headrace-python"
        done = run_script(
            "bench/networks.py",
            *models,
            "--state=onnx::h.1=/sum/out:0",
            "--ways=" + ",".join(ways),
            "--records=100",
            "--headrace=" + os.environ["HEADRACE_BIN"],
            "--json",
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        results = json.loads(done.stdout)["results"]
        self.assertEqual([result["way"] for result in results if "p50_us" in result], [*ways] * 3)
        self.assertEqual([result.get("right") for result in results], [None, True, True] * 3)
