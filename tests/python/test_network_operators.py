"""ONNX's operators as exporters write them, large integers, and odd models that are refused."""

import math

import numpy as np
from network_support import NetworkCase, assert_close, network
from onnx_writer import Model, field
from operator_samples import ML, SAMPLES, graph_of, weights

LARGE = 2**24 + 1


class OperatorCase(NetworkCase):
    def saved(self, model):
        return model.save(self.folder() / "model.onnx")

    def model_of(self, output_of, x, dtype="f4"):
        model = Model(18)
        return self.saved(
            model.output("y", output_of(model, model.input("x", x.shape, x.dtype)), dtype)
        )

    def result_of(self, output_of, x, dtype="f4"):
        return self.answers(self.model_of(output_of, x, dtype), [{"x": x}])[0][0]


class OnEachBackend(OperatorCase):
    def assert_family_agrees(self, name):
        model = SAMPLES[name]()
        arrays = np.random.default_rng(1).normal(size=(6, *model.inputs["x"][1])).astype("f4")
        records = [{"x": array} for array in arrays]
        for team_size in 1, 3:
            with self.subTest(team_size=team_size):
                self.assert_agrees(
                    self.saved(model), records, list(model.outputs), team_size=team_size
                )

    def test_keras_s_erfc_runs_although_onnx_lacks_it(self):
        assert_close(
            self.result_of(lambda m, x: m.Erfc(x), weights(4)), [*map(math.erfc, weights(4))]
        )

    def test_the_first_nan_is_the_greatest_and_the_least(self):
        def both(m, x):
            return m.Concat(m.ArgMax(x), m.ArgMin(x), axis=0)

        self.assert_same(
            self.result_of(both, np.array([1, 5, np.nan, 0, np.nan], "f4"), "i8"), [2, 2]
        )

    def test_a_cast_like_truth_values_is_not_one_like_bytes(self):
        x = np.array([0, 0.5, 7], "f4")
        truths = self.result_of(lambda m, x: m.CastLike(x, m.Tile(m.IsNaN(x), [2])), x, "?")
        self.assert_same(truths, [0, 1, 1])
        self.assert_same(
            self.result_of(lambda m, x: m.CastLike(x, np.uint8(1)), x, "u1"), [0, 0, 7]
        )

    def test_a_large_label_is_exact(self):
        def label(m, x):
            linear = {"coefficients": [1.0, -1.0], "intercepts": [0.0, 0.0]}
            return m.LinearClassifier(x, classlabels_ints=[LARGE, 0], outputs=2, **linear, **ML)[0]

        self.assert_same(self.result_of(label, np.ones((1, 1), "f4"), "i8"), [LARGE])

    def test_large_integers_are_exact_before_a_layer(self):
        times = np.array([10**12 + 1, 10**12 + 4])
        for small in (lambda m, x: m.Sub(x, 10**12), lambda m, x: m.Mod(x, 10)):

            def layer(m, x, small=small):
                return m.MatMul(m.Cast(small(m, x), to=1), [1.0, 2.0])

            self.assert_same(self.result_of(layer, times), [9])

    def test_sums_and_products_of_small_integers_are_exact(self):
        pixels = np.full(1001, 65535, "u2")
        self.assert_same(
            self.result_of(lambda m, x: m.ReduceSum(m.Cast(x, to=7)), pixels, "i8"), [1001 * 65535]
        )
        self.assert_same(self.result_of(lambda m, x: m.Mul(x, x), pixels, "u2"), pixels * pixels)


# A test for each family, so that their kernels can be compiled side by side.
for family in SAMPLES:
    setattr(
        OnEachBackend,
        f"test_{family}_agree_with_onnx_runtime",
        lambda self, name=family: self.assert_family_agrees(name),
    )


class OnGpu(OnEachBackend):
    backend = "cuda"


class Loading(OperatorCase):
    def assert_refused(self, pattern, output_of):
        with self.subTest(pattern), self.refused(pattern):
            self.result_of(output_of, weights(1, 1, 4))

    def test_indices_leave_a_network_in_float32(self):
        def embedded(m, x):
            index = m.Where(m.Less(x, 0), m.Add(x, 5), x)
            return m.MatMul(m.Gather(weights(5, 2), index), weights(2, 2))

        words = np.zeros(3, "i8")
        pipeline = network(self.model_of(embedded, words), {"x": words})
        self.assertIn("in float32", pipeline.check(backend="cpu"))

    def test_an_attribute_with_only_its_kind_is_zero(self):
        model = Model()
        axis = field(1, "axis") + field(20, 2)
        model.nodes.append(
            field(1, 2 * [model.input("x", [1])])
            + field(2, "y")
            + field(4, "Concat")
            + field(5, axis)
        )
        model.outputs["y"] = (np.dtype("f4"), None)
        self.assert_same(self.answers(self.saved(model), [{"x": np.ones(1, "f4")}]), [[[1, 1]]])

    def test_what_would_be_wrong_is_refused(self):
        whole = graph_of(lambda g: [("x", "f4")])
        part = graph_of(lambda g: [(g.ReduceSum("x"), "f4")])
        for pattern, output_of in {
            "2\\^53 or more": lambda m, x: m.Mul(m.Cast(x, to=7), 2**60 + 1),
            "do not add up": lambda m, x: m.Split(x, [2, 9], axis=2, outputs=2)[1],
            "repeats an axis": lambda m, x: m.Einsum(x, equation="abc->cc"),
            "no values to choose": lambda m, x: m.ArgMax(m.Slice(x, [0], [0])),
            "to two tensors": lambda m, x: m.Relu(x, outputs=[x]),
            "which nothing before it gives": lambda m, x: m.Add(x, "own", outputs=["own"]),
            "a label for each class": lambda m, x: m.LinearClassifier(
                m.Flatten(x),
                coefficients=12 * [1.0],
                intercepts=3 * [0.0],
                classlabels_ints=[1, 2],
                **ML,
            ),
            "unlike shapes": lambda m, x: m.If(
                m.IsNaN(m.ReduceSum(x)), then_branch=whole, else_branch=part
            ),
            "write where": lambda m, x: m.NonZero(x),
            "place within a sequence of 1": lambda m, x: m.SequenceAt(m.SequenceConstruct(x), 1),
        }.items():
            self.assert_refused(pattern, output_of)

    def test_a_small_file_cannot_ask_for_much_memory_or_time(self):
        much = 10**8
        for output_of in (
            lambda m, x: m.Range(0, much, 1),
            lambda m, x: m.Neg(m.ConstantOfShape([much])),
            lambda m, x: m.Pad(x, [0, 0, much, 0, 0, 0]),
            lambda m, x: m.OneHot(0, much, [0.0, 1.0]),
            lambda m, x: m.ConvTranspose(x, weights(1, 1, 1), strides=[much]),
            lambda m, x: m.DFT(m.Transpose(x), 10**7, axis=0),
        ):
            self.assert_refused("values in one tensor, past the limit", output_of)
        self.assert_refused("axes, past the limit", lambda m, x: m.Expand(x, m.Expand(1, [10**5])))
        endless = graph_of(lambda g, _, go: [(go, "?"), ("x", "f4")], n="i8", go="?")
        endless.Identity("x", name=10**6 * "n")
        self.assert_refused(
            "with loops written out, past", lambda m, x: m.Loop("", True, body=endless)
        )
