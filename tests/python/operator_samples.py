"""A small model for each family of operators. They are tests, and the fuzzer's first inputs."""

import numpy as np
from onnx_writer import Model

ML = {"domain": "ai.onnx.ml"}
RUNTIME = {"domain": "com.microsoft"}
SAMPLES = {}


def weights(*shape):
    return np.sin(np.arange(1, np.prod(shape) + 1) ** 2).reshape(shape).astype("f4")


def sample(*shape, opset=18):
    """The function gets a model and its input. It yields outputs: floats, or each with its type."""

    def add(outputs_of):
        def made():
            model = Model(opset)
            for number, output in enumerate(outputs_of(model, model.input("x", shape))):
                model.output(f"y{number}", *([output] if isinstance(output, str) else output))
            return model

        SAMPLES[outputs_of.__name__] = made

    return add


def graph_of(outputs_of, **inputs):
    """`inputs` has the type of each: all but floats are scalars. Outputs come with their types."""
    graph = Model()
    names = [
        graph.input(name, None if dtype == "f4" else [], dtype) for name, dtype in inputs.items()
    ]
    for value, dtype in outputs_of(graph, *names):
        graph.output(graph.new_name(), value, dtype)
    return graph


@sample(2, 3)
def matrices(m, x):
    yield m.Gemm(x, weights(4, 3), weights(4), transB=1, alpha=2.0)
    yield m.MatMul(m.Transpose(x), x)
    yield m.Einsum(x, weights(3, 2), equation="...j,jk->k...")


@sample(1, 2, 4, 5)
def windows(m, x):
    yield m.Conv(x, weights(4, 1, 2, 3), weights(4), group=2, pads=[1, 0, 1, 2], dilations=[2, 1])
    yield m.AveragePool(x, kernel_shape=[2, 3], strides=[2, 2], auto_pad="SAME_UPPER")
    yield m.GlobalLpPool(x)
    for order in 0, 1:
        greatest, places = m.MaxPool(
            x, kernel_shape=[2, 2], pads=[1, 1, 0, 0], storage_order=order, outputs=2
        )
        yield from (greatest, (places, "i8"))


@sample(1, 2, 3, 4)
def transposed_convolutions(m, x):
    yield m.ConvTranspose(x, weights(2, 3, 2, 2), weights(3), strides=[2, 2])
    yield m.ConvTranspose(
        x, weights(2, 2, 3, 1), strides=[2, 3], pads=[1, 0, 2, 0], output_padding=[1, 2], group=2
    )
    yield m.ConvTranspose(
        x, weights(2, 1, 3, 2), strides=[2, 1], dilations=[3, 2], pads=[0, 1, 1, 0]
    )


@sample(1, 1, 3, 4)
def resizing(m, x):
    yield m.Resize(x, "", [1.0, 1.0, 2.0, 1.5])
    yield m.Resize(x, "", "", [5, 2], axes=[2, 3], mode="cubic")


@sample(3, 1, 2)
def recurrent_layers(m, x):
    yield m.LSTM(
        x,
        weights(2, 8, 2),
        weights(2, 8, 2),
        weights(2, 16),
        hidden_size=2,
        direction="bidirectional",
    )
    yield m.GRU(x, weights(1, 6, 2), weights(1, 6, 2), "", np.array([2], "i4"), hidden_size=2)
    yield m.RNN(
        x, weights(1, 2, 2), weights(1, 2, 2), hidden_size=2, activations=["Relu"], clip=0.5
    )


@sample(1, 4, 2, 3)
def normalisations(m, x):
    yield m.BatchNormalization(x, *3 * [weights(4)], weights(4) + 2)
    yield m.InstanceNormalization(x, weights(4), weights(4))
    yield m.LayerNormalization(x, weights(2, 3), axis=2)
    yield from (m.LRN(x, size=3), m.LpNormalization(x))


@sample(2, 3)
def element_wise(m, x):
    yield m.Where(m.Less(x, 0.5), m.Pow(m.Abs(x), 1.5), m.Clip(m.Elu(x), -1.0, 1.0))
    whole = m.Cast(m.Mul(x, 50.0), to=3)
    yield m.Mod(m.Cast(m.Add(whole, whole), to=7), 7), "i8"


@sample(2, 5, 3)
def reductions(m, x):
    yield from (m.ReduceLogSumExp(x, [0, 2]), m.Softmax(x, axis=1), m.CumSum(x, 1))
    yield m.ArgMin(x, axis=1, keepdims=0), "i8"
    for largest in 0, 1:
        values, places = m.TopK(m.Round(x), [3], axis=1, largest=largest, outputs=2)
        yield from (values, (places, "i8"))


@sample(1, 4, 2, 3)
def movers(m, x):
    yield m.Concat(*reversed(m.Split(x, [1, 3], axis=1, outputs=2)), axis=1)
    yield m.Pad(m.Slice(x, [-1], [-9], [1], [-2]), [0, 0, 1, 2, 0, 0, 0, 1], mode="reflect")
    yield m.Tile(m.Squeeze(m.DepthToSpace(x, blocksize=2)), [2, 1])
    yield m.Trilu(m.Expand(m.Flatten(x, axis=3), [2, 1, 1]))
    yield m.Reshape(x, m.Concat(m.Shape(x, start=2), [-1], axis=0))
    yield m.Add(m.ConstantOfShape([3]), m.Range(m.Constant(value_float=0.0), 3.0, 1.0))


@sample(4, 3)
def indexing(m, x):
    rows = m.ArgMax(x, axis=0)
    yield from (m.Gather(x, rows), m.GatherND(x, [[1, 2], [-1, 0]]), m.OneHot(rows, 4, [0.0, 1.0]))
    yield m.ScatterND(x, m.Transpose(m.NonZero([1.0, 0.0, 2.0])), weights(2, 3))
    columns = m.ArgMax(x, axis=1, keepdims=0)
    yield m.ReverseSequence(x, m.Add(columns, 1), batch_axis=0, time_axis=1)
    for reduction in "none", "add", "mul", "max":
        yield m.ScatterElements(
            weights(3), columns, m.ReduceSum(x, [1], keepdims=0), reduction=reduction
        )


@sample(3, 2)
def control_flow(m, x):
    doubled, negated = (graph_of(lambda g, by=by: [(g.Mul(x, by), "f4")]) for by in (2.0, -1.0))
    yield m.If(m.Less(m.ReduceSum(x), 0.0), then_branch=doubled, else_branch=negated)
    turn = graph_of(
        lambda g, _, go, h: [(go, "?"), (g.Sin(h), "f4"), (h, "f4")], n="i8", go="?", h="f4"
    )
    yield from m.Loop(3, True, x, body=turn, outputs=2)
    step = graph_of(lambda g, h, row: [(g.Add(h, row), "f4"), (h, "f4")], sum="f4", row="f4")
    yield from m.Scan(weights(2), x, body=step, num_scan_inputs=1, outputs=2)


@sample(5, 2)
def sequences(m, x):
    parts = m.SplitToSequence(x, 2)
    yield m.SequenceAt(parts, -1)
    yield m.SequenceLength(parts), "i8"
    yield m.ConcatFromSequence(m.SequenceInsert(parts, x, 1), axis=0)
    yield m.ConcatFromSequence(m.SplitToSequence(x, keepdims=0), axis=-1, new_axis=1)
    yield m.ConcatFromSequence(m.SequenceConstruct(x, m.Neg(x)), axis=1)
    yield m.SequenceAt(m.SequenceInsert(m.SequenceEmpty(), x), 0)


@sample(1, 3, 8, opset=23)
def attention(m, x):
    keys = m.RotaryEmbedding(x, weights(5, 2), weights(5, 2) / 2, [[4, 0, 1]], num_heads=2)
    yield m.Attention(x, keys, x, weights(3, 3), q_num_heads=2, kv_num_heads=2, is_causal=1)


@sample(1, 12, 1)
def spectra(m, x):
    yield m.STFT(x, 3, weights(4))
    yield m.DFT(m.DFT(x, 8), inverse=1)


@sample(1, 2, 4)
def quantised(m, x):
    scale, zero = m.weight(0.0213), m.weight(np.uint8(120))
    bytes = (m.QuantizeLinear(x, scale, zero), scale, zero)
    kernel = ((weights(3, 2, 2) * 99 + 120).astype("u1"), 0.0071, zero)
    yield m.DequantizeLinear(m.QLinearConv(*bytes, *kernel, scale, zero), scale, zero)
    rounded, _, own_zero = m.DynamicQuantizeLinear(x, outputs=3)
    yield m.MatMulInteger(rounded, (weights(4, 2) * 9 + 9).astype("u1"), own_zero), "i4"


@sample(1, 2, 4)
def onnx_runtime_s_quantised(m, x):
    zero, result = m.weight(np.uint8(120)), (0.0171, np.uint8(100))
    a = (m.QuantizeLinear(x, 0.0213, zero), 0.0213, zero)
    b = ((weights(1, 2, 4) * 99 + 120).astype("u1"), 0.0071, zero)
    for name in "Add", "Mul":
        yield m.node(f"QLinear{name}", *a, *b, *result, **RUNTIME), "u1"
    for name in "Sigmoid", "LeakyRelu", "GlobalAveragePool":
        yield m.node(f"QLinear{name}", *a, *result, **RUNTIME), "u1"
    yield m.QLinearAveragePool(*a, *result, kernel_shape=[3], **RUNTIME), "u1"
    yield m.QLinearSoftmax(*a, 1 / 256, np.uint8(0), opset=13, **RUNTIME), "u1"
    yield m.QLinearConcat(*result, *a, *b, axis=1, **RUNTIME), "u1"
    yield m.QLinearWhere(m.Less(x, 0.0), *a, *b, *result, **RUNTIME), "u1"
    matrix = (b[0][0], weights(2) / 99 + 0.02, np.array([120, 110], "u1"))
    for ending in (), result:
        product = m.QGemm(
            m.Squeeze(a[0]),
            *a[1:],
            *matrix,
            np.array([50, -900], "i4"),
            *ending,
            transB=1,
            **RUNTIME,
        )
        yield product, "u1" if ending else "f4"
    gates = [(weights(1, rows, 8) * 60).astype("i1") for rows in (4, 2)]
    scales = [weights(1, 8) / 999 + 0.01, np.zeros((1, 8), "i1"), [0.02], np.zeros(1, "i1")]
    yield m.DynamicQuantizeLSTM(
        m.Transpose(x, perm=[1, 0, 2]), *gates, *5 * [""], *scales, hidden_size=2, **RUNTIME
    )


@sample(2, 3)
def classical(m, x):
    x = m.Normalizer(m.Scaler(x, offset=[1.0], scale=[2.0], **ML), norm="L2", **ML)
    linear = {"coefficients": weights(6).tolist(), "intercepts": [0.5, 0.25]}
    yield m.LinearRegressor(m.ArrayFeatureExtractor(x, [2, 0, 1], **ML), targets=2, **linear, **ML)
    label, scores = m.LinearClassifier(x, classlabels_ints=[3, 5], outputs=2, **linear, **ML)
    yield from ((label, "i8"), scores)
