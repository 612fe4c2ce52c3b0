"""Seeded random networks through `headrace infer`, which the sanitizers can watch."""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
from support import FileCase

sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))
from random_networks import RandomNetwork


class RandomModels(FileCase):
    def test_they_agree_with_onnx_runtime(self):
        for seed in range(1000, 1040):
            made = RandomNetwork(seed)
            model = made.model.bytes()
            (record,) = made.records(1)
            state = {name: np.zeros(made.model.inputs[name][1], "f4") for name in made.state}
            (expected,) = onnxruntime.InferenceSession(model).run(["y"], record | state)
            pairs = ",".join(f"{name}={output}" for name, output in made.state.items())
            output = self.folder / f"{seed}.npy"
            arguments = [
                self.save(record["x"]),
                "-o",
                output,
                *(["--state", pairs] if pairs else []),
            ]
            with self.subTest(seed):
                outcome = self.peaks(self.write("m.onnx", model), *arguments, command="infer")
                self.assertEqual(outcome.status, 0, outcome.err)
                bound = 2e-4 * max(np.abs(expected).max(), 1e-3)
                np.testing.assert_allclose(np.load(output).ravel(), expected.ravel(), atol=bound)
