"""ONNX's own cases, for every operator that the docs list."""

import re
import warnings

import numpy as np
from network_support import NetworkCase, expected_of
from support import ROOT, installed

import headrace

# What the docs say is refused, by the words of the refusal.
REFUSED = "has opset|training mode|needs opset 9"
# Here ONNX Runtime differs from the cases, and Headrace follows it.
AS_IN_ONNX_RUNTIME = (
    "downsample_scales_(linear|cubic)_align_corners$|include_pad_is_1_ceil_mode_is_True"
)
# test_networks.py has these.
WITHOUT_CASES = {"Scaler", "Normalizer", "Imputer", "LinearRegressor", "LinearClassifier", "ZipMap"}
# test_network_operators.py has these.
WITHOUT_CASES |= {"Erfc", "SplitToSequence", "ConcatFromSequence", "QGemm", "DynamicQuantizeLSTM"}
WITHOUT_CASES |= {f"Sequence{name}" for name in ("Empty", "Construct", "Insert", "At", "Length")}
WITHOUT_CASES |= {f"QLinear{name}" for name in ("Add", "Mul", "Sigmoid", "LeakyRelu", "Softmax")}
WITHOUT_CASES |= {
    f"QLinear{name}" for name in ("AveragePool", "GlobalAveragePool", "Concat", "Where")
}
KINDS = "biuf"


def listed_operators():
    page = (ROOT / "docs/reference/networks.md").read_text()
    table = page[page.index("## Operators") :].split("\n## ")[0]
    return set(re.findall(r"`([A-Z]\w+)`", table))


class Conformance(NetworkCase):
    def run_case(self, onnx, case, known):
        """Inputs that are `known` become weights."""
        model = onnx.ModelProto.FromString(case.model.SerializeToString())
        inputs, expected = case.data_sets[0]
        record = {}
        for port, array in zip(model.graph.input, inputs, strict=True):
            if port.name in known or (np.size(array) == 0):
                model.graph.initializer.append(
                    onnx.numpy_helper.from_array(np.asarray(array), port.name)
                )
            else:
                record[port.name] = np.asarray(array, "u1" if array.dtype == bool else array.dtype)
        if not record:
            model.graph.input.append(onnx.helper.make_tensor_value_info("pace", 1, [1]))
            record["pace"] = np.zeros(1, "f4")
        path = self.folder() / "case.onnx"
        path.write_bytes(model.SerializeToString())
        if re.search(AS_IN_ONNX_RUNTIME, case.name):
            (expected,) = expected_of(path, [record], [port.name for port in model.graph.output])
        pairs = zip(model.graph.output, expected, strict=True)
        wanted = {port.name: array for port, array in pairs if np.size(array) != 0}
        (answers,) = self.answers(path, [record], list(wanted))
        for actual, array in zip(answers, wanted.values(), strict=True):
            self.assertEqual(actual.dtype, "u1" if array.dtype == bool else array.dtype)
            shape = np.trim_zeros(np.array(array.shape, int) - 1, "f") + 1
            self.assertEqual(actual.shape[-3:], tuple(shape[-3:]) or (1,))
            rough = array.dtype == "f2"
            np.testing.assert_allclose(
                actual.ravel(),
                array.ravel(),
                rtol=1e-2 if rough else 1e-3,
                atol=1e-3 if rough else 1e-5,
            )

    def check(self, onnx, case):
        """Tries it with as many inputs as may be given at run time, and with only one."""
        names = [port.name for port in case.model.graph.input]
        known = set(names[8:])
        for _ in range(len(names) + 1):
            try:
                self.run_case(onnx, case, known)
                break
            except headrace.InputError as error:
                if "on the data" not in str(error):
                    raise
                needed = set(re.findall(r'by its input "([^"]+)"', str(error))) & set(names) - known
                known |= needed or set(names[1:] if set(names[1:]) - known else names)
        for weights in set(names[1:]), set(names):
            if not weights <= known:
                self.run_case(onnx, case, known | weights)

    def test_each_listed_operator_passes_its_cases(self):
        onnx = installed("onnx")
        with warnings.catch_warnings(action="ignore"):
            cases = installed("onnx.backend.test.case.node").collect_testcases(None)
        listed, passed = listed_operators(), set()
        for case in cases:
            types = {node.op_type for node in case.model.graph.node}
            arrays = [*case.data_sets[0][0], *case.data_sets[0][1]]
            are_plain = all(
                isinstance(a, np.ndarray | np.generic)
                and a.dtype.isbuiltin == 1
                and a.dtype.kind in KINDS
                for a in arrays
            )
            is_empty = are_plain and all(np.size(array) == 0 for array in case.data_sets[0][1])
            if not types <= listed or not are_plain or is_empty:
                continue
            with self.subTest(case.name):
                try:
                    self.check(onnx, case)
                    passed |= types
                except headrace.InputError as error:
                    if not re.search(REFUSED, str(error)):
                        raise
        self.assertLessEqual(listed - passed, WITHOUT_CASES)
