"""The `onnx` node: small models with known results, real ones, its state, and new weights."""

import os
import wave
from unittest import mock

import numpy as np
from network_support import (
    NetworkCase,
    adding_up,
    assert_close,
    dense,
    expected_of,
    floats,
    network,
    results_of,
    rows_of,
)
from onnx_writer import Model
from random_networks import RandomNetwork
from support import chain, instrument_file

import headrace

ML = {"domain": "ai.onnx.ml"}


class OnEachBackend(NetworkCase):
    def assert_gives(self, model, values, record, **settings):
        """`values` has what the model's outputs hold, by tensor."""
        for number, name in enumerate(values):
            model.output(f"y{number}", name, "f2" if settings.pop("halves", False) else "f4")
        (answers,) = self.answers(self.saved(model), [record], list(model.outputs))
        for actual, expected in zip(answers, values.values(), strict=True):
            np.testing.assert_allclose(
                actual.ravel(), expected, rtol=2e-3 if actual.dtype == "f2" else 3e-6, atol=1e-30
            )

    def test_recurrent_layers_have_onnx_s_order_of_gates(self):
        model = Model()
        x = model.input("x", [2, 1, 1])
        weights = floats(0, 0, 1).reshape(1, 3, 1)
        gru = (x, weights, weights, floats(0, 0, 0, 0, 0, 1)[None])
        lstm = model.LSTM(
            x, floats(1, 2, -1, 0.5).reshape(1, 4, 1), np.zeros((1, 4, 1), "f4"), hidden_size=1
        )
        values = {
            model.GRU(*gru, hidden_size=1): [0.482014, 0.729823],
            model.GRU(*gru, hidden_size=1, linear_before_reset=1): [0.452574, 0.695595],
            lstm: [0.286737, 0.356043],
        }
        self.assert_gives(model, values, {"x": floats(1, 1)})

    def test_softmax_follows_its_opset(self):
        for opset, plain, second in (11, 1 / 6, 1 / 6), (13, 1 / 3, 1 / 2):
            model = Model(opset)
            x = model.input("x", [1, 2, 3])
            values = {model.Softmax(x): [plain] * 6, model.Softmax(x, axis=1): [second] * 6}
            self.assert_gives(model, values, {"x": np.zeros(6, "f4")})

    def test_windows_are_padded_as_onnx_runtime_pads_them(self):
        model = Model()
        x = model.input("x", [1, 1, 4])  # 3 6 9 12
        three = model.Slice(x, [0], [3], [2])
        negative = model.Sub(model.Div(x, 3.0), 5.0)
        average = {"kernel_shape": [3], "strides": [2], "pads": [1, 1], "ceil_mode": 1}
        most = {"kernel_shape": [2], "strides": [2]}
        ramp = model.Div(three, 3.0)
        values = {
            model.Conv(ramp, [[[1.0, 10.0]]], auto_pad="SAME_UPPER"): [21, 32, 3],
            model.Conv(ramp, [[[1.0, 10.0]]], auto_pad="SAME_LOWER"): [10, 21, 32],
            model.AveragePool(x, **average): [4.5, 9, 12],
            model.AveragePool(x, count_include_pad=1, **average): [3, 9, 6],
            model.MaxPool(three, pads=[1, 1], ceil_mode=1, **most): [3, 9],
            model.MaxPool(negative, pads=[1, 1], **most): [-4, -2, -1],
            model.MaxPool(model.Pad(negative, [0, 0, 1, 0, 0, 1]), **most): [0, -2, 0],
        }
        self.assert_gives(model, values, {"x": floats(3, 6, 9, 12)})

    def test_gemm_resize_and_activations_of_large_values(self):
        model = Model()
        a, b, c = model.input("a", [2, 1]), model.input("b", [1, 2]), model.input("c", [3])
        gemm = model.Gemm(
            a, [[1.0, 2.0], [3.0, 4.0]], [100.0, 200.0], transA=1, transB=1, alpha=2.0, beta=0.5
        )
        values = {
            gemm: [92, 186],
            model.Softplus(c): [0, 0.693147, 120],
            model.Tanh(c): [-1, 0, 1],
            model.Sigmoid(c): [0, 0.5, 1],
        }
        modes = {
            "half_pixel": [0, 3, 9, 12],
            "asymmetric": [0, 6, 12, 12],
            "align_corners": [0, 4, 8, 12],
        }
        for mode, expected in modes.items():
            values[
                model.Resize(b, "", [1.0, 2.0], mode="linear", coordinate_transformation_mode=mode)
            ] = expected
        self.assert_gives(
            model, values, {"a": floats(1, 10), "b": floats(0, 12), "c": floats(-120, 0, 120)}
        )

    def test_float16_is_summed_in_float32(self):
        model = Model()
        normalised = model.LayerNormalization(model.input("x", [4], "f2"), np.ones(4, "f2"))
        record = {"x": np.array([-600, -200, 200, 600], "f2")}
        self.assert_gives(
            model, {normalised: [-1.342, -0.4473, 0.4473, 1.342]}, record, halves=True
        )

    def test_integer_records_are_converted_and_indices_may_come_with_the_data(self):
        model = Model()
        pixels = model.input("x", [1, 4])
        words = model.Gather(floats(10, 20, 30), model.input("words", [2], "i8"))
        model.output("y", words).output("best", model.ArgMax(pixels, axis=1), "i8")
        record = {"x": np.array([5, 65000, 7, 65000], "u2"), "words": np.array([-1, 0])}
        ((y, best),) = self.answers(self.saved(model), [record], ["y", "best"])
        self.assert_same(y, [30, 10])
        np.testing.assert_array_equal(best, np.array([1]), strict=True)

    def test_state_is_carried_until_a_reset_and_a_nan_leaves_it_alone(self):
        record = {"x": floats(1, 2)}
        run = self.start(network(self.saved(adding_up()), record, state={"before": "after"}))
        self.assert_same(
            [results_of(run, record)[0].values for _ in range(3)], [[1, 2], [2, 4], [3, 6]]
        )
        self.assertTrue(
            results_of(run, {"x": floats(np.nan, 1)})[0].flags & headrace.RecordFlag.HAS_NAN
        )
        self.assert_same(results_of(run, record)[0].values, [4, 8])
        run.set("net", reset=True)
        self.assert_same([results_of(run, record)[0].values for _ in range(2)], [[1, 2], [2, 4]])

    def test_new_weights_apply_whole_from_one_record_on(self):
        paths = [self.saved(dense([92, 256, 256, 20], seed)) for seed in range(2)]
        records = rows_of(5, 1, 92)
        expected = [expected_of(path, records) for path in paths]
        run = self.start(network(paths[0], records[0]))
        for version in range(6):
            for record, (wanted,) in zip(records, expected[version % 2], strict=True):
                (result,) = results_of(run, record)
                self.assertEqual(result.version, version)
                assert_close(result.values, wanted)
            run.set("net", model=str(paths[(version + 1) % 2]))
        with self.refused("net: .* has another graph"):
            run.set("net", model=str(self.saved(dense([92, 256, 20]))))
        with self.refused("`precision` is fixed"):
            run.set("net", precision="float16")
        assert_close(results_of(run, records[0])[0].values, expected[0][0][0])

    def test_weights_past_the_chip_s_memory_are_streamed(self):
        path = self.saved(dense([1500, 1301, 700, 3]))
        self.assert_agrees(path, rows_of(3, 1, 1500), team_size=4)
        self.assert_agrees(path, rows_of(3, 1, 1500), precision="float16", tolerance=3e-3)

    def test_values_past_the_chip_s_memory_lie_in_main_memory(self):
        made = RandomNetwork(0, 0)
        model = Model()
        x = model.Relu(
            model.Conv(model.input("x", [1, 3, 96, 96]), made.weights(12, 3, 3, 3), pads=[1] * 4)
        )
        model.output("y", model.Conv(x, made.weights(4, 12, 3, 3), strides=[3, 3]))
        self.assert_agrees(self.saved(model), rows_of(2, 1, 3, 96, 96))

    def test_a_stream_keeps_its_order_through_many_leases(self):
        path = self.saved(dense([300, 256, 256, 8]))
        records = rows_of(61, 1, 300)
        expected = expected_of(path, records)
        run = self.start(chain("onnx", shape=300, model=str(path)), lease="200us")
        count = 0
        for count, result in enumerate(run.stream(records[n % 61]["x"][0] for n in range(3000)), 1):
            assert_close(result.values, expected[(count - 1) % 61][0])
        self.assertEqual(count, 3000)

    def real(self, name, port, arrays, output, **settings):
        path = instrument_file(f"models/{name}.onnx")
        answers = self.assert_agrees(
            path, [{port: array} for array in arrays], [output], **settings
        )
        return np.array(answers)[:, 0]

    def test_a_walking_policy(self):
        y = self.real(
            "go1_policy", "obs", [np.sin(np.arange(48, dtype="f4"))[None]], "continuous_actions"
        )
        assert_close(y[0, :3], [-0.63058, 0.485885, -0.466176])

    def test_a_collider_s_trigger(self):
        sines = np.sin(np.arange(16, dtype="f4"))[None]
        y = self.real("hls4ml_jet_mlp", "input_1_0", [sines], "output_softmax_Softmax_01")
        assert_close(y[0, :3], [0.0162203, 0.932118, 0.0230723])

    def test_a_reader_of_digits(self):
        y = self.real(
            "mnist_cnn",
            "Input3",
            [np.load(instrument_file("models/mnist_input.npy"))],
            "Plus214_Output_0",
        )
        self.assertEqual(y.argmax(), 2)
        assert_close(y.max(), 6574.57)

    def test_an_anomaly_detector(self):
        x = np.fromfile(instrument_file("models/mlperf_ad_input_40x640.f32"), "f4").reshape(
            40, 1, 640
        )
        y = self.real("mlperf_ad_autoencoder", "input_1", x, "Identity")
        assert_close(np.mean((y - x[:, 0]) ** 2), 9.70883)

    def test_a_keyword_spotter(self):
        y = self.real(
            "mlperf_kws_dscnn",
            "input_1",
            [np.load(instrument_file("models/mlperf_kws_input.npy"))],
            "Identity",
        )
        self.assertEqual(y.argmax(), 5)
        assert_close(y.max(), 0.999970)

    def test_a_voice_detector_over_all_its_steps(self):
        with wave.open(str(instrument_file("silero_speech_8s.wav"))) as sound:
            speech = np.frombuffer(sound.readframes(sound.getnframes()), "<i2").astype("f4") / 32768
        speech = np.concatenate([np.zeros(64, "f4"), speech])
        steps = [speech[None, 512 * step : 512 * step + 576] for step in range(250)]
        y = self.real("silero_vad_16k", "input", steps, "output", state={"state": "stateN"}).ravel()
        assert_close(y[:3], [0.208342, 0.817943, 0.891196])
        self.assertEqual((y > 0.5).sum(), 181)


class OnGpu(OnEachBackend):
    backend = "cuda"

    def test_a_network_runs_without_clusters_too(self):
        self.enterContext(mock.patch.dict(os.environ, HEADRACE_NO_CLUSTERS="1"))
        self.assert_agrees(
            self.saved(dense([300, 256, 256, 8])), rows_of(200, 1, 300), team_size=16
        )


class Classical(NetworkCase):
    def test_scikit_learn_s_operators_agree(self):
        made = RandomNetwork(0, 0)

        def numbers(count):
            return made.weights(count).tolist()

        model = Model()
        x = model.Imputer(
            model.input("x", ["batch", 5]),
            imputed_value_floats=numbers(5),
            replaced_value_float=np.nan,
            **ML,
        )
        x = model.Scaler(x, offset=numbers(5), scale=numbers(5), **ML)
        model.output(
            "fit",
            model.LinearRegressor(
                x, coefficients=numbers(10), intercepts=numbers(2), targets=2, **ML
            ),
        )
        for norm in "MAX", "L1", "L2":
            model.output(norm, model.Normalizer(x, norm=norm, **ML))
        for scores, labels, transform in (
            (3, [7, 8, 9], "SOFTMAX"),
            (2, [0, 5], "LOGISTIC"),
            (1, [3, 4], "NONE"),
            (1, [3, 4], "LOGISTIC"),
        ):
            label, chances = model.LinearClassifier(
                x,
                coefficients=numbers(5 * scores),
                intercepts=numbers(scores),
                classlabels_ints=labels,
                post_transform=transform,
                outputs=2,
                **ML,
            )
            model.output(f"label{scores}{transform}", label, "i8").output(
                f"chances{scores}{transform}", chances
            )
        records = rows_of(20, 1, 5)
        records[3]["x"][0, 2] = np.nan
        self.assert_agrees(self.saved(model), records, list(model.outputs))
