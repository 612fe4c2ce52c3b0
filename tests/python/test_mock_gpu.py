"""Arrays on a GPU, over the mock of the driver, whose memory is the host's."""

import os
import unittest

import numpy as np
from onnx_writer import Model
from support import Case, run_python

SET_UP = """
import ctypes, numpy as np, headrace
from headrace import _native

driver = ctypes.CDLL("libcuda.so.1")

def address(array):
    return ctypes.c_uint64(array.__cuda_array_interface__["data"][0])

def on_host(array):
    owner = _native.DlpackArray(array.__dlpack__(stream=5))
    first, code, bits, shape, _ = owner.layout()
    assert (code, bits, array.__dlpack_device__()) == (2, 32, (2, 0))
    return np.frombuffer(ctypes.string_at(first, 4 * int(np.prod(shape))), "f4").reshape(shape)

calls = []
def copy(stream, record, result):
    calls.append(stream)
    size = ctypes.c_size_t(4 * record.shape[0])
    driver.cuMemcpyAsync(address(result), address(record), size, ctypes.c_void_p(stream))

def start(size):
    pipeline = headrace.Pipeline()
    pipeline.add("records", "input", dtype="float32", shape=size)
    pipeline.connect("records", pipeline.add_launched("own", copy))
    pipeline.connect("own", pipeline.add("results", "output", buffers="gpu"), depth=16)
    return headrace.Run(pipeline, backend="cuda")

records = np.arange(3000, dtype="f4").reshape(300, 10)
"""


@unittest.skipUnless("HEADRACE_MOCK_DRIVER" in os.environ, "this build has no mock of the driver")
class MockGpu(Case):
    def assert_holds(self, code):
        done = run_python(SET_UP + code, LD_LIBRARY_PATH=os.environ["HEADRACE_MOCK_DRIVER"])
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_results_are_arrays_of_their_own_that_outlast_the_run(self):
        self.assert_holds("""
with start(10) as run:
    calls.clear()
    results = [result.values for result in run.stream(records)]
del run
assert calls == [] and np.array_equal([on_host(one) for one in results], records)
""")

    def test_a_borrowed_result_is_a_view_of_the_ring(self):
        self.assert_holds("""
with start(10) as run:
    places = []
    for record in records[:17]:
        run.writer().push(record)
        values = run.reader().take(borrow=True).values
        assert np.array_equal(on_host(values), record)
        places.append(address(values).value)
assert len(set(places)) == 16
""")

    def test_a_batch_goes_round_the_ring_and_keeps_earlier_results(self):
        self.assert_holds("""
with start(10) as run:
    run.writer().push(records[9])
    for count in 0, 1, 300, 17:
        assert np.array_equal(on_host(run.process(records[:count])), records[:count])
    assert np.array_equal(on_host(run.reader().take().values), records[9])
""")

    def test_a_network_that_finds_the_card_full_runs_on_the_cpu(self):
        model = Model()
        model.output("y", model.MatMul(model.input("x", (1, 2)), np.array([[1], [10]], "f4")))
        self.assert_holds(f"""
pipeline = headrace.Pipeline()
pipeline.connect(
    pipeline.add("records", "input", dtype="float32", shape=2),
    pipeline.add("net", "onnx", model={str(model.save(self.folder() / "m.onnx"))!r}),
    pipeline.add("results", "output"),
)
driver.leave_free(ctypes.c_size_t(4096))
with headrace.Run(pipeline, log=lambda line: None) as run:
    assert "is full" in run.description, run.description
    assert run.process([[2, 3], [4, 5]]).ravel().tolist() == [32, 54]
""")
