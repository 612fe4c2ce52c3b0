"""Writes ONNX models for tests. A machine with a GPU may have ONNX Runtime but no `onnx`."""

import struct

import numpy as np

TYPES = ["", "f4", "u1", "i1", "u2", "i2", "i4", "i8", "", "?", "f2", "f8", "u4", "u8"]


def type_number(dtype):
    return next(n for n, code in enumerate(TYPES) if code and np.dtype(code) == dtype)


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(tag, value):
    if isinstance(value, list | tuple):
        return b"".join(field(tag, item) for item in value)
    if isinstance(value, int | np.integer):
        return varint(tag << 3) + varint(int(value))
    if isinstance(value, float):
        return varint(tag << 3 | 5) + struct.pack("<f", value)
    data = value.encode() if isinstance(value, str) else value
    return varint(tag << 3 | 2) + varint(len(data)) + data


def tensor(name, array, **external):
    head = field(1, array.shape) + field(2, type_number(array.dtype)) + field(8, name)
    entries = [field(1, key) + field(2, str(value)) for key, value in external.items()]
    return head + (field(13, entries) + field(14, 1) if external else field(9, array.tobytes()))


def port(name, dtype, shape):
    axes = [field(2 if isinstance(length, str) else 1, length) for length in shape or []]
    kind = field(1, type_number(dtype)) + (b"" if shape is None else field(2, field(1, axes)))
    return field(1, name) + field(2, field(1, kind))


def attribute(name, value):
    if isinstance(value, np.ndarray):
        return field(1, name) + field(5, tensor("", value)) + field(20, 4)
    if isinstance(value, Model):
        return field(1, name) + field(6, value.graph()) + field(20, 5)
    is_list = isinstance(value, list | tuple)
    first = value[0] if is_list else value
    kind = (1 if isinstance(first, float) else 3 if isinstance(first, str) else 2) + 5 * is_list
    return field(1, name) + field(kind + 1, value) + field(20, kind)


class Model:
    """`model.Relu(x)` adds a node, and gives its output's name. An array becomes a weight."""

    count = 0

    def __init__(self, opset=17):
        self.opset = opset
        self.inputs, self.outputs = {}, {}
        self.nodes, self.weights = [], []

    def new_name(self):
        Model.count += 1
        return f"t{Model.count}"

    def input(self, name, shape, dtype="f4"):
        self.inputs[name] = (np.dtype(dtype), shape)
        return name

    def output(self, name, value, dtype="f4"):
        self.node("Identity", value, outputs=[name])
        self.outputs[name] = (np.dtype(dtype), None)
        return self

    def weight(self, values, **external):
        """Plain Python floats become float32."""
        array = np.asarray(values)
        if array.dtype == "f8" and not isinstance(values, np.ndarray):
            array = array.astype("f4")
        name = self.new_name()
        self.weights.append(tensor(name, array, **external))
        return name

    def node(self, type, *inputs, outputs=1, name="", domain="", **attributes):
        names = [self.new_name() for _ in range(outputs)] if isinstance(outputs, int) else outputs
        reads = [given if isinstance(given, str) else self.weight(given) for given in inputs]
        self.nodes.append(
            field(1, reads)
            + field(2, names)
            + field(3, name)
            + field(4, type)
            + field(5, [attribute(*item) for item in attributes.items()])
            + field(7, domain)
        )
        return names[0] if len(names) == 1 else names

    def __getattr__(self, type):
        return lambda *inputs, **attributes: self.node(type, *inputs, **attributes)

    def graph(self):
        inputs, outputs = (
            [port(name, *kind) for name, kind in ports.items()]
            for ports in (self.inputs, self.outputs)
        )
        body = field(1, self.nodes) + field(2, "graph") + field(5, self.weights)
        return body + field(11, inputs) + field(12, outputs)

    def bytes(self):
        opsets = [field(2, self.opset), field(1, "ai.onnx.ml") + field(2, 1)]
        opsets.append(field(1, "com.microsoft") + field(2, 1))
        return field(1, 9) + field(7, self.graph()) + field(8, opsets)

    def save(self, path):
        path.write_bytes(self.bytes())
        return path
