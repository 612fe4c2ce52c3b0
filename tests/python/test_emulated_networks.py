"""The code that a network gets on a GPU, run on emulated blocks against ONNX Runtime."""

import ctypes
import os
import subprocess
from pathlib import Path

import numpy as np
from network_support import NetworkCase, assert_close, expected_of
from random_networks import RandomNetwork
from support import ROOT, instrument_file

ENTRY = """
namespace headrace::{name} {{
using emulator::Exchange;
#include "{name}.hpp"
extern "C" void {name}(u32* chip, u32* far, u32 turn, void* input, u8* outputs, u64 bytes) {{
  emulator::run<Network<true>>(sizes, chip, far, turn, input, outputs, bytes);
}}
}}
"""
MOST_BLOCKS = 64


def address(array):
    return ctypes.c_void_p(array.ctypes.data)


def weights_in(path):
    return np.fromfile(path, "u4") if path.exists() else np.zeros(4, "u4")


class Emulated(NetworkCase):
    def check(self, cases):
        """Each case is a model's file, its records, and the node's settings."""
        if (
            "HEADRACE_WRITE_NETWORK" not in os.environ
            or not Path(os.environ["HEADRACE_WRITE_NETWORK"]).exists()
        ):
            self.skipTest("optional: write_network is not built")
        folder = self.folder()
        text = '#include "emulator.hpp"\n'
        for number, (path, records, settings, _) in enumerate(cases):
            (first,) = records[0].values()
            pairs = ",".join(f"{name}={value}" for name, value in settings.get("state", {}).items())
            given = [
                f"{name}={value}"
                for name, value in (settings | {"state": pairs, "model": path}).items()
            ]
            shape = "x".join(map(str, first.shape))
            command = [
                os.environ["HEADRACE_WRITE_NETWORK"],
                folder / f"net{number}",
                first.dtype.name,
                shape,
            ]
            subprocess.run([*command, *given], check=True)
            text += ENTRY.format(name=f"net{number}")
        (folder / "all.cpp").write_text(text)
        flags = [
            "-std=c++20",
            "-shared",
            "-fPIC",
            "-fsanitize=alignment",
            "-fsanitize-undefined-trap-on-error",
        ]
        folders = [f"-I{ROOT}/include", f"-I{ROOT}/tests/model/emulated"]
        subprocess.run(["c++", *flags, *folders, "all.cpp", "-o", "all.so"], cwd=folder, check=True)
        library = ctypes.CDLL(str(folder / "all.so"))

        for number, (path, records, settings, output) in enumerate(cases):
            weights = [
                weights_in(folder / f"net{number}.{name}") for name in ("on_chip", "streamed")
            ]
            expected = expected_of(path, records, [output], settings.get("state"))
            for turn, (record, (wanted,)) in enumerate(zip(records, expected, strict=True)):
                outputs = np.zeros((MOST_BLOCKS, wanted.size), wanted.dtype)
                (values,) = record.values()
                size = ctypes.c_uint64(wanted.nbytes)
                library[f"net{number}"](
                    *map(address, weights), turn, address(values), address(outputs), size
                )
                with self.subTest(path.name, turn=turn, **settings):
                    assert_close(
                        outputs[0], wanted, 1e-2 if settings.get("precision") == "float16" else 2e-4
                    )

    def random_case(self, seed, layers=8, **settings):
        made = RandomNetwork(seed, layers)
        path = made.model.save(self.folder() / f"random{seed}.onnx")
        return path, made.records(2), settings | {"state": made.state}, "y"

    def test_random_networks_agree(self):
        choices = [
            {},
            {"team_size": 3},
            {"team_size": 8},
            {"team_size": 4, "precision": "float64"},
            {"precision": "float16"},
        ]
        self.check([self.random_case(seed, **choices[seed % len(choices)]) for seed in range(15)])

    def test_a_network_whose_steps_are_in_a_table_agrees(self):
        self.check([self.random_case(50, 30, team_size=4)])

    def test_real_models_agree(self):
        def case(name, port, shape, output, **settings):
            values = np.random.default_rng(1).normal(size=(2, *shape)).astype("f4")
            return (
                instrument_file(f"models/{name}.onnx"),
                [{port: row} for row in values],
                settings,
                output,
            )

        self.check(
            [
                case("go1_policy", "obs", (1, 48), "continuous_actions"),
                case("hls4ml_jet_mlp", "input_1_0", (1, 16), "output_softmax_Softmax_01"),
                case("mlperf_ad_autoencoder", "input_1", (1, 640), "Identity"),
                case("mlperf_kws_dscnn", "input_1", (1, 49, 10, 1), "Identity"),
                case("mnist_cnn", "Input3", (1, 1, 28, 28), "Plus214_Output_0"),
                case("silero_vad_16k", "input", (1, 576), "output", state={"state": "stateN"}),
            ]
        )
