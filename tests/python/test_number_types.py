"""Arrays of float16, complex64 and complex128."""

import numpy as np
from fake_gpu import Array, fake_gpu
from support import Case, chain
from test_dlpack import ON_GPU, HostProducer

TYPES = (np.float16, np.complex64, np.complex128)
LINES = """\
struct Line {
  f16 size;
  c64 value;
  void columns(auto& declare) const { declare(size, "size"), declare(value, "z"); }
};
struct Lines {
  Line map(c64 z) const { return {abs(z), conj(z)}; }
};
"""


def samples(dtype):
    values = np.array([0.1 + 2j, -3, 6e4j, 1e-7])
    return (values if np.dtype(dtype).kind == "c" else values.real).astype(dtype)


class TypeCase(Case):
    def answer(self, pipeline, record):
        (result,) = self.start(pipeline).stream([record])
        return result.values

    def assert_same(self, actual, expected):
        np.testing.assert_array_equal(actual, expected, strict=True)


class OnEachBackend(TypeCase):
    def test_they_come_back_as_they_went_in(self):
        for dtype in TYPES:
            pipeline = chain("convert", dtype=dtype, to=dtype)
            self.assertEqual(self.start(pipeline).writer().dtype, dtype)
            for record in samples(dtype), HostProducer(samples(dtype)):
                self.assert_same(self.answer(pipeline, record), samples(dtype))

    def test_a_struct_has_fields_of_them(self):
        lines = self.answer(chain("Lines", source=LINES, dtype="complex64", shape=1), [3 + 4j])
        self.assert_same(lines["size"], np.array([5], "f2"))
        self.assert_same(lines["z"], np.array([3 - 4j], "c8"))


class OnGpu(OnEachBackend):
    backend = "cuda"


class Conversions(TypeCase):
    def test_push_converts_to_the_input_s_type(self):
        for dtype in TYPES:
            for given in "f8", ">f2", *([] if dtype is np.float16 else ["c16", ">c8"]):
                values = self.answer(chain("convert", dtype=dtype, to=dtype), samples(given))
                self.assert_same(values, samples(given).astype(dtype))

    def test_complex_values_never_lose_their_imaginary_part(self):
        for dtype in "float16", "float64", "int16":
            with self.refused("holds complex64; give real numbers"):
                self.start(chain("convert", dtype=dtype)).writer().push(samples("c8"))
        with self.refused("`taps` holds complex64; give real numbers"):
            self.start(chain("fir", taps=samples("c8")))

    def test_a_setting_may_be_an_array_of_float16(self):
        matrix = samples("f2")[np.newaxis]
        values = self.answer(chain("matvec", matrix=matrix), [1, 0, 0, 0])
        self.assert_same(values, matrix[:, 0].astype("f4"))

    def test_they_are_read_where_they_lie_on_a_gpu(self):
        self.enterContext(fake_gpu())
        for dtype in TYPES:
            pipeline = chain("convert", dtype=dtype, to=dtype, input_settings=ON_GPU)
            self.assert_same(self.answer(pipeline, Array(samples(dtype))), samples(dtype))
        with self.refused("holds complex64; convert it to complex128"):
            self.answer(pipeline, Array(samples("c8")))
