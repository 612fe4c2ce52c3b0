"""`headrace infer`, tensors' names as ports, and new weights from `headrace set`."""

import os
import unittest
from pathlib import Path

import numpy as np
from onnx import helper, numpy_helper
from support import FileCase, OnGpu, chain, npy_bytes
from test_watching import NamedCase

WEIGHTS = np.arange(12, dtype="f4").reshape(6, 2) - 4
ROWS = np.arange(24, dtype="f4").reshape(4, 6) % 7


def model_bytes(nodes, inputs, outputs, **constants):
    """`inputs` and `outputs` have the shapes of float32 tensors, by name."""
    ports = (
        [helper.make_tensor_value_info(name, 1, shape) for name, shape in shapes.items()]
        for shapes in (inputs, outputs)
    )
    tensors = [numpy_helper.from_array(values, name) for name, values in constants.items()]
    graph = helper.make_graph([helper.make_node(*node) for node in nodes], "g", *ports, tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def linear(weights=WEIGHTS, x="x", y="y"):
    return model_bytes([("MatMul", [x, "w"], [y])], {x: ["n", 6]}, {y: ["n", 2]}, w=weights)


RUNNING_SUM = model_bytes(
    [("Add", ["x", "h"], ["h_out"]), ("Neg", ["h_out"], ["y"])],
    {"x": [1, 6], "h": [1, 6]},
    {"y": [1, 6], "h_out": [1, 6]},
)


class InferCase(FileCase):
    def infer(self, model, *arguments, **options):
        return self.peaks(self.write("m.onnx", model), *arguments, command="infer", **options)


class Inference(InferCase):
    def test_an_array_is_cut_by_the_model_s_input(self):
        for shape in (4, 6), (4, 1, 2, 3), (2, 2, 6), (24,), (1, 24):
            with self.subTest(shape):
                self.assert_gives(
                    self.infer(linear(), self.save(ROWS.reshape(shape))), ROWS @ WEIGHTS
                )
        for shape in (6,), (2, 3), (1, 1, 3, 2):
            with self.subTest(shape):
                outcome = self.infer(linear(), self.save(ROWS[0].reshape(shape)))
                self.assert_gives(outcome, ROWS[:1] @ WEIGHTS)

    def test_raw_files_tables_and_pipes_are_cut_too(self):
        np.savetxt(self.folder / "in.csv", ROWS, delimiter=",", header="a,b,c,d,e,f", comments="")
        for arguments, feed in [
            ([self.write("in.f32", ROWS.tobytes())], None),
            ([self.write("in.raw", ROWS.astype("u2").tobytes()), "--dtype", "uint16"], None),
            (["in.csv"], None),
            (["-", "--dtype", "float32"], ROWS.tobytes()),
            (["-"], npy_bytes(ROWS)),
        ]:
            with self.subTest(arguments):
                self.assert_gives(self.infer(linear(), *arguments, feed=feed), ROWS @ WEIGHTS)

    def test_state_is_carried_and_its_output_needs_no_choice(self):
        flags = self.save(ROWS), "--state", "h=h_out"
        self.assert_gives(self.infer(RUNNING_SUM, *flags), -ROWS.cumsum(axis=0))
        self.assert_gives(self.infer(RUNNING_SUM, *flags, "--result", "h_out"), ROWS.cumsum(axis=0))

    def test_precision_rounds_the_weights(self):
        weights = WEIGHTS + np.float32(2**-14) * (WEIGHTS != 0)
        outcome = self.infer(linear(weights), self.save(ROWS), "--precision", "float16")
        self.assert_gives(outcome, ROWS @ WEIGHTS)

    def test_the_anomaly_detector_has_its_published_error(self):
        if "HEADRACE_TEST_DATA" not in os.environ:
            raise unittest.SkipTest("HEADRACE_TEST_DATA is not set")
        data = Path(os.environ["HEADRACE_TEST_DATA"])
        model = (data / "models/mlperf_ad_autoencoder.onnx").read_bytes()
        records = data / "models/mlperf_ad_input_40x640.f32"
        self.assertIn("40 records, 25600 values", self.infer(model, records, "-o", "o.npy").err)
        errors = np.load(self.folder / "o.npy").ravel() - np.fromfile(records, "f4")
        self.assertAlmostEqual(np.mean(errors**2), 9.70883, 3)


class InferenceOnGpu(OnGpu, Inference):
    pass


class Choices(InferCase):
    def test_an_array_whose_rows_do_not_fit_is_refused_unless_a_shape_says_so(self):
        name = self.save(ROWS.reshape(6, 4))
        self.assert_refused(self.infer(linear(), name), "6x4", '"x" takes 6')
        self.assert_gives(self.infer(linear(), name, "--shape", 6), ROWS @ WEIGHTS)

    def test_a_raw_file_s_type_is_not_guessed(self):
        self.assert_refused(self.infer(linear(), self.write("in.raw", ROWS.tobytes())), "--dtype")

    def test_a_model_of_any_size_takes_the_file_s_rows(self):
        model = model_bytes([("Neg", ["x"], ["y"])], {"x": ["n", "m"]}, {"y": ["n", "m"]})
        self.assert_gives(self.infer(model, self.save(ROWS)), -ROWS)

    def test_one_of_several_outputs_must_be_picked(self):
        nodes = [("Neg", ["x"], ["a:0"]), ("Abs", ["x"], ["b"])]
        model, name = model_bytes(nodes, {"x": [6]}, {"a:0": [6], "b": [6]}), self.save(ROWS)
        self.assert_refused(self.infer(model, name), '"a:0", "b"', "--result")
        self.assert_refused(self.infer(model, name, "--result", "c"), '"c" is not an output')
        self.assert_gives(self.infer(model, name, "--result", "a:0"), -ROWS)

    def test_several_inputs_and_a_state_at_fault_are_explained(self):
        for flags, *words in [
            ([], '"x", "h"', "--state"),
            (["--state", "h=h_ou"], "--state", "did you mean h_out"),
            (["--state", "h"], "INPUT=OUTPUT"),
            (["--state", "h=h_out,x=y"], "no input left"),
        ]:
            with self.subTest(flags):
                self.assert_refused(self.infer(RUNNING_SUM, self.save(ROWS), *flags), *words)

    def test_a_file_that_is_no_model_is_named(self):
        self.assert_refused(self.infer(linear()[:-20], "in.npy"), "m.onnx")
        self.assert_refused(self.peaks("no.onnx", "in.npy", command="infer"), "no.onnx")
        self.assert_refused(self.peaks("-", "in.npy", command="infer", feed=linear()), "pipe")

    def test_tensors_names_serve_as_ports_in_a_pipeline_file(self):
        self.save(ROWS)
        for x, y in ("onnx::Gemm_0", "/fc/out"), ("input.1", "1.2.3"), ("x:0", "a/b;c " * 20 + "d"):
            with self.subTest(x):
                self.write("m.onnx", linear(x=x, y=y))
                connect = f'"card -> stage.{x}", {{ from = "stage.{y}", to = "table" }}'
                text = chain('type = "onnx"\nmodel = "m.onnx"', connect=connect)
                self.assert_gives(self.run_file(text), ROWS @ WEIGHTS)


class NewWeights(NamedCase):
    def start_inference(self, model, *flags):
        flags = self.write("m.onnx", model), "-", "--dtype", "float32", "--name", "daq", *flags
        run = self.start(*flags, command="infer")
        self.await_name()
        return run

    def set_from(self, folder, change, **options):
        home, self.folder = self.folder, folder
        outcome = self.peaks("daq", change, command="set", backend="", **options)
        self.folder = home
        return outcome

    def test_a_model_is_looked_for_in_the_client_s_folder_and_then_in_the_run_s(self):
        other = self.folder / "other"
        other.mkdir()
        for factor, name in enumerate(["other/both.onnx", "run.onnx", "open.onnx", "both.onnx"], 2):
            self.write(name, linear(factor * WEIGHTS))
        run = self.start_inference(linear())
        self.feed(run, ROWS[:1])
        for number, name in enumerate(["both.onnx", "run.onnx", "/dev/stdin"], 1):
            with (self.folder / "open.onnx").open("rb") as file:
                outcome = self.set_from(other, f"onnx.model={name}", stdin=file)
            self.assertEqual(outcome.out, f"version {number}\n", outcome.err)
            self.feed(run, ROWS[number : number + 1])
        for name, words in ("-", "give `model` a file"), ("none.onnx", "none.onnx"):
            outcome = self.set_from(other, f"onnx.model={name}", feed=linear())
            self.assertEqual(outcome.status, 2)
            self.assertIn(words, outcome.err)
        self.assert_gives(self.finish(run), ROWS @ WEIGHTS * np.arange(1, 5)[:, None])

    def test_reset_clears_the_state(self):
        run = self.start_inference(RUNNING_SUM, "--state", "h=h_out")
        self.feed(run, ROWS[:2])
        self.assertEqual(self.ask("set", "daq", "onnx.reset=true").status, 0)
        self.feed(run, ROWS[2:])
        self.assert_gives(self.finish(run), -ROWS.reshape(2, 2, 6).cumsum(axis=1).reshape(4, 6))


class NewWeightsOnGpu(OnGpu, NewWeights):
    pass
