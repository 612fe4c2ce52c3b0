"""How the `onnx` node loads a model: its files, its limits, and which records its ports take."""

import contextlib

import numpy as np
from network_support import NetworkCase, adding_up, dense, floats, results_of, rows_of
from onnx_writer import Model
from support import chain

import headrace


class Files(NetworkCase):
    def external(self, location):
        folder = self.folder() / "model"
        folder.mkdir()
        for place in folder, folder.parent:
            floats(9, 9, 2, 3).tofile(place / "weights.bin")
        model = Model()
        weight = model.weight(floats(0, 0), location=location.format(folder), offset=8, length=8)
        return model.output("y", model.Mul(model.input("x", [2]), weight)).save(
            folder / "model.onnx"
        )

    def test_weights_may_lie_beside_the_model(self):
        with contextlib.chdir(self.folder()):
            self.assert_same(
                self.answers(self.external("weights.bin"), [{"x": floats(1, 10)}]), [[[2, 30]]]
            )

    def test_they_may_not_lie_elsewhere(self):
        for location in "../weights.bin", "{}/weights.bin", "a/../../weights.bin":
            with self.refused("is not within its own folder"):
                self.answers(self.external(location), [{"x": floats(1, 10)}])
        with self.refused('"absent.bin", which cannot be read'):
            self.answers(self.external("absent.bin"), [{"x": floats(1, 10)}])

    def test_a_damaged_file_is_refused(self):
        whole = dense([4, 3]).bytes()
        path = self.folder() / "model.onnx"
        # Its last bytes name sets of operators that it does not use.
        for length in range(0, len(whole) - 40, 7):
            path.write_bytes(whole[:length])
            with self.refused('net: ".*model.onnx" is not an ONNX model, or is damaged'):
                self.answers(path, rows_of(1, 4))

    def test_every_node_at_fault_is_named(self):
        model = Model()
        x = model.input("x", [4])
        lost = model.Relu(model.Det(x, name="first"))
        shaped = model.Reshape(x, model.Cast(x, to=7), name="second")
        model.Unique(x, name="unneeded")
        model.output("y", model.Sum(lost, shaped, model.Det(lost, name="third")))
        with self.refused("cannot be run") as raised:
            self.answers(self.saved(model), rows_of(1, 4))
        self.assertRegex(
            str(raised.exception), 'Det "first", Det "third": Headrace has no such operator'
        )
        self.assertRegex(str(raised.exception), 'Reshape "second": has a shape .* on the data')
        self.assertNotIn("unneeded", str(raised.exception))

    def test_what_is_past_a_limit_is_refused(self):
        model = Model()
        model.output("y", model.Relu(model.Expand(model.input("x", [4]), [10**4, 10**4, 4])))
        with self.refused("past the limit of 16777216"):
            self.answers(self.saved(model), rows_of(1, 4))
        model = Model()
        model.output("y", model.MatMul(model.input("x", [1]), [[1e6]]))
        with self.refused("which float16 cannot hold"):
            self.answers(self.saved(model), rows_of(1, 1), precision="float16")


class Ports(NetworkCase):
    def test_a_record_of_the_input_s_count_takes_its_shape(self):
        model = Model()
        model.output("y", model.Transpose(model.input("x", ["batch", 2, 3]), perm=[0, 2, 1]))
        path = self.saved(model)
        self.assert_same(
            self.answers(path, [{"x": floats(1, 2, 3, 4, 5, 6)}]), [[[[1, 4], [2, 5], [3, 6]]]]
        )
        self.assertEqual(self.answers(path, rows_of(1, 5, 2, 3))[0][0].shape, (5, 3, 2))
        with self.refused('"x" takes any x 2 x 3, but gets 12 float32'):
            self.answers(path, rows_of(1, 12))
        with self.refused("takes a fixed count of real numbers"):
            self.answers(path, [{"x": np.zeros(6, "c8")}])

    def test_a_second_input_needs_a_connection_or_a_state(self):
        path = str(self.saved(adding_up()))
        with self.refused("has the inputs x, before; connect each by its name.*`state`"):
            self.start(chain("onnx", shape=2, model=path))
        with self.refused('`state` names "aftr".*did you mean after'):
            self.start(chain("onnx", shape=2, model=path, state={"before": "aftr"}))
        (result,) = self.start(chain("onnx", shape=2, model=path, state="before=after")).stream(
            [[1, 2]]
        )
        self.assert_same(result.values, [1, 2])

    def test_an_input_may_be_held_or_delayed(self):
        path = str(self.saved(adding_up()))
        pipeline = headrace.Pipeline()
        pipeline.add("in0", "input", dtype="float32", shape=2)
        pipeline.add("net", "onnx", model=path)
        pipeline.add("out0", "output")
        pipeline.connect("in0", "net.before")
        pipeline.connect("net.after", "net.x", delay=True)
        pipeline.connect("net.y", "out0")
        run = self.start(pipeline)
        self.assert_same(
            [results_of(run, {"x": floats(1, 2)})[0].values for _ in range(2)], [[1, 2], [2, 4]]
        )

    def test_check_shows_each_layer_s_place_and_size(self):
        text = chain("onnx", shape=92, model=str(self.saved(dense([92, 256, 256, 256, 20])))).check(
            backend="cuda"
        )
        self.assertRegex(text, r"stage: 4 steps in float32 on \d+ blocks")
        self.assertRegex(text, r"256 +256 +\d+ in each block, exchanged +[\d.]+ KiB on chip")
