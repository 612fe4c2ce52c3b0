"""Seeded random networks, of the layers that people export and in awkward sizes."""

import math

import numpy as np
from onnx_writer import Model

ACTIVATIONS = ["Relu", "Tanh", "Sigmoid", "LeakyRelu", "Elu", "Softplus", "HardSwish", "Selu"]
MOST_VALUES = 6000


class RandomNetwork:
    """Each layer takes the tensor `x` of `shape`, and replaces both. Weights follow `weights`."""

    def __init__(self, seed, layers=8, weights=0):
        self.random = np.random.default_rng(seed)
        self.values = np.random.default_rng([seed, weights])
        self.model = Model()
        self.state = {}
        space = [self.pick(3, 12) for _ in range(self.pick(0, 2))]
        self.shape = [self.choose([1, 1, 1, 2]), self.pick(1, 9 if space else 150), *space]
        self.x = self.model.input("x", self.shape)
        self.earlier = {}
        names = [name for name in dir(self) if name.startswith("add_")]
        for _ in range(layers):
            self.earlier[tuple(self.shape)] = self.x
            # A layer that does not suit the shape gives False.
            while getattr(self, self.choose(names))() is False:
                pass
            if math.prod(self.shape) > MOST_VALUES:
                self.add_slice()
        self.model.output("y", self.x)

    def pick(self, least, most):
        return int(self.random.integers(least, most + 1))

    def choose(self, options):
        return options[self.pick(0, len(options) - 1)]

    def weights(self, *shape, terms=1):
        return (self.values.normal(size=shape) / math.sqrt(terms)).astype("f4")

    def axis(self):
        return self.pick(min(1, len(self.shape) - 1), len(self.shape) - 1)

    def apply(self, type, *inputs, **attributes):
        self.x = self.model.node(type, self.x, *inputs, **attributes)

    def records(self, count):
        shape = self.model.inputs["x"][1]
        return [{"x": self.weights(*shape)} for _ in range(count)]

    def add_dense(self):
        rows = self.choose([self.pick(1, 40), 64, 128] if len(self.shape) < 3 else [5, 8, 16])
        terms = self.shape[-1]
        self.apply("MatMul", self.weights(terms, rows, terms=terms))
        self.apply("Add", self.weights(rows))
        self.shape = [*self.shape[:-1], rows]
        self.add_activation()

    def add_activation(self):
        self.apply(self.choose(ACTIVATIONS))

    def window(self, most_stride):
        space = self.shape[2:]
        kernel = [self.pick(1, min(4, length)) for length in space]
        strides = [self.pick(1, most_stride) for _ in space]
        pads = [self.pick(0, length - 1) for length in kernel * 2]
        padded = np.add(space, np.add(pads[: len(space)], pads[len(space) :]))
        return padded, {"kernel_shape": kernel, "strides": strides, "pads": pads}

    def add_convolution(self):
        if len(self.shape) not in (3, 4):
            return False
        channels = self.shape[1]
        groups = self.choose([1, channels, math.gcd(channels, 2)])
        rows = groups * self.choose([1, 2] if groups > 2 else [3, 8, 16, 20])
        padded, window = self.window(2)
        kernel = np.array(window["kernel_shape"])
        dilations = np.where(padded >= 2 * kernel, self.pick(1, 2), 1)
        shape = (channels // groups, *kernel)
        weights = self.weights(rows, *shape, terms=math.prod(shape))
        self.apply(
            "Conv", weights, self.weights(rows), group=groups, dilations=list(dilations), **window
        )
        space = (padded - (kernel - 1) * dilations - 1) // window["strides"] + 1
        self.shape = [self.shape[0], rows, *space.tolist()]
        return self.add_activation()

    add_second_convolution = add_third_convolution = add_convolution

    def add_transposed_convolution(self):
        if len(self.shape) not in (3, 4) or math.prod(self.shape[2:]) > 100:
            return False
        rows, channels = self.pick(1, 6), self.shape[1]
        kernel, strides = ([self.pick(2, 3) for _ in self.shape[2:]] for _ in range(2))
        pads = [self.pick(0, 1) for _ in kernel] + [0] * len(kernel)
        weights = self.weights(channels, rows, *kernel, terms=channels)
        self.apply("ConvTranspose", weights, strides=strides, pads=pads)
        space = (np.array(self.shape[2:]) - 1) * strides + kernel - pads[: len(kernel)]
        self.shape = [self.shape[0], rows, *space.tolist()]
        return None

    def add_pooling(self):
        if len(self.shape) not in (3, 4):
            return False
        padded, window = self.window(3)
        self.apply(self.choose(["MaxPool", "AveragePool"]), **window)
        space = (padded - window["kernel_shape"]) // window["strides"] + 1
        self.shape = [*self.shape[:2], *space.tolist()]
        return None

    def add_resize(self):
        if len(self.shape) != 4:
            return False
        self.shape = [*self.shape[:2], self.pick(2, 14), self.pick(2, 14)]
        self.apply("Resize", "", "", self.shape, mode=self.choose(["nearest", "linear"]))
        return None

    def add_normalisation(self):
        channels, last = self.shape[1], self.shape[-1]
        if self.pick(0, 1) == 0:
            values = [self.weights(channels) for _ in range(3)]
            self.apply("BatchNormalization", *values, 1 + self.weights(channels) ** 2)
        else:
            self.apply("LayerNormalization", self.weights(last), self.weights(last), epsilon=0.1)

    def add_softmax(self):
        self.apply(self.choose(["Softmax", "LogSoftmax"]), axis=self.axis())

    def add_gate(self):
        reduced = self.model.node(
            self.choose(["ReduceMean", "ReduceMax", "ReduceMin"]), self.x, axes=[self.axis()]
        )
        self.apply(self.choose(["Mul", "Sub"]), self.model.Sigmoid(reduced))

    def add_residual(self):
        other = self.earlier[tuple(self.shape)]
        self.add_activation()
        self.apply(self.choose(["Add", "Max"]), self.model.Mul(other, self.weights(self.shape[-1])))

    def add_attention(self):
        if len(self.shape) < 3 or self.shape[-2] > 24:
            return False
        order = [*range(len(self.shape) - 2), len(self.shape) - 1, len(self.shape) - 2]
        keys = self.model.Tanh(self.x)
        scores = self.model.MatMul(keys, self.model.Transpose(keys, perm=order))
        self.x = self.model.MatMul(self.model.Softmax(scores), self.x)
        return None

    def add_transpose(self):
        order = [0, *(1 + self.random.permutation(len(self.shape) - 1)).tolist()]
        self.apply("Transpose", perm=order)
        self.shape = [self.shape[axis] for axis in order]

    def add_reshape(self):
        size = math.prod(self.shape[1:])
        first = self.choose([n for n in range(1, 33) if size % n == 0])
        self.shape = (
            [self.shape[0], first, size // first] if self.pick(0, 1) else [self.shape[0], size]
        )
        batch = self.model.Slice(self.model.Shape(self.x), [0], [1])
        self.apply("Reshape", self.model.Concat(batch, self.shape[1:], axis=0))

    def add_slice(self):
        axis = int(np.argmax(self.shape))
        step, length = self.choose([2, 3, -2]), self.shape[axis]
        self.apply("Slice", [0 if step > 0 else -1], [step * 10**10], [axis], [step])
        self.shape = [*self.shape[:axis], -(-length // abs(step)), *self.shape[axis + 1 :]]

    def add_gather(self):
        axis = self.axis()
        indices = [
            self.pick(-self.shape[axis], self.shape[axis] - 1) for _ in range(self.pick(2, 9))
        ]
        self.apply("Gather", indices, axis=axis)
        self.shape = [*self.shape[:axis], len(indices), *self.shape[axis + 1 :]]

    def add_concat(self):
        axis = self.axis()
        self.apply("Concat", self.model.Cos(self.x), axis=axis)
        self.shape = [*self.shape[:axis], 2 * self.shape[axis], *self.shape[axis + 1 :]]

    def add_pad(self):
        pads = [0] * (2 * len(self.shape))
        pads[len(self.shape) - 1] = pads[-1] = min(2, self.shape[-1] - 1)
        self.apply("Pad", pads, mode=self.choose(["constant", "reflect", "edge"]))
        self.shape = [*self.shape[:-1], self.shape[-1] + 2 * pads[-1]]

    def add_recurrent(self):
        if len(self.shape) == 2:
            self.apply("Unsqueeze", [0])
            self.shape = [1, *self.shape]
        if len(self.shape) != 3 or self.shape[1] > 20:
            return False
        type, gates = self.choose([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
        direction = self.choose(["forward", "reverse", "bidirectional"])
        ways, units = 1 + (direction == "bidirectional"), self.choose([3, 10, 32])
        steps, batch, terms = self.shape[1], self.shape[0], self.shape[2]
        names = [f"state{len(self.state) + i}" for i in range(1 + (type == "LSTM"))]
        options = {"linear_before_reset": self.pick(0, 1)} if type == "GRU" else {}
        all_steps, *last = self.model.node(
            type,
            self.model.Transpose(self.x, perm=[1, 0, 2]),
            self.weights(ways, gates * units, terms, terms=terms),
            self.weights(ways, gates * units, units, terms=units),
            self.weights(ways, 2 * gates * units),
            "",
            *(self.model.input(name, [ways, batch, units]) for name in names),
            outputs=1 + len(names),
            hidden_size=units,
            direction=direction,
            **options,
        )
        for name, value in zip(names, last, strict=True):
            self.state[name] = f"next_{name}"
            self.model.output(self.state[name], value)
        self.shape = [batch, steps, ways * units]
        self.x = self.model.Reshape(self.model.Transpose(all_steps, perm=[2, 0, 1, 3]), self.shape)
        return None
