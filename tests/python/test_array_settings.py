"""Arrays as settings: in their own type, from the host or a GPU."""

import ctypes

import numpy as np
from fake_gpu import Array, LibraryArray, fake_gpu
from support import WAIT_LIMIT, Case, chain

from headrace._settings import DTYPES, plain

LOOK_UP = """
struct LookUp {
  Array<c128> waves;
  Array<u64> keys;
  void parameters(auto& declare) {
    declare(waves, {"waves"});
    declare(keys, {"keys"});
  }
  static u32 output_size(u32 /*size*/) { return 3; }
  void run(auto team, In<u32> in, Out<double> out) const {
    const c128 wave = waves.value_or(in[0], 0);
    const double results[] = {wave.re, wave.im, double(keys.value_or(in[0], 0) % 1000)};
    for (const u32 i : team.indices(3)) out[i] = results[i];
  }
};
"""


def answer(run, record):
    run.writer().push(record)
    return run.reader().take(WAIT_LIMIT).values.tolist()


class OnEachBackend(Case):
    def test_an_array_of_any_type_and_layout_is_a_setting(self):
        run = self.start(chain("matvec", shape=2, matrix=np.zeros((2, 2))))
        for dtype in *DTYPES[:11], ">i8", ">f2", "?", "longdouble":
            for matrix in np.array([[1, 0], [3, 4]], dtype), np.array([[1, 3], [0, 5]], dtype).T:
                with self.subTest(dtype):
                    run.set("stage", matrix=matrix)
                    self.assertEqual(answer(run, [1, 10]), (matrix @ [1, 10]).tolist())

    def test_an_array_may_be_changed_once_the_call_has_returned(self):
        matrix = np.ones((1, 2), np.float32)
        pipeline = chain("matvec", shape=2, matrix=matrix)
        matrix[:] = 2
        run = self.start(pipeline)
        self.assertEqual(answer(run, [1, 1]), [2])
        run.set("stage", matrix=matrix)
        matrix[:] = 3
        self.assertEqual(answer(run, [1, 1]), [4])

    def test_complex_numbers_and_every_digit_of_an_integer_reach_a_stage(self):
        keys = np.array([0, 2**64 - 1], np.uint64)
        run = self.start(chain("LookUp", source=LOOK_UP, dtype="uint32", shape=1, keys=keys))
        for waves in np.array([0, 1 + 2j], ">c8"), [0, 1 + 2j], [[0], [1 + 2j]], 1 + 2j:
            run.set("stage", waves=0)
            run.set("stage", waves=waves)
            self.assertEqual(answer(run, np.ones(1, np.uint32)), [1, 2, 615])


class OnGpu(OnEachBackend):
    backend = "cuda"


class FromFakeGpu(Case):
    def setUp(self):
        super().setUp()
        self.enterContext(fake_gpu())

    def test_an_array_is_handed_over_packed_and_once_its_stream_has_made_it(self):
        matrix = np.arange(6, dtype=np.float16).reshape(2, 3)
        for array, expected in (
            (Array(matrix.copy()), matrix),
            (LibraryArray(matrix.copy().T), matrix.T),
            (LibraryArray(matrix > 2), (matrix > 2).astype(np.float64)),
        ):
            given = plain("`matrix`", array)
            self.assertEqual(DTYPES[given.dtype], expected.dtype.str[1:])
            self.assertEqual((given.size, given.columns), (6, expected.shape[1]))
            self.assertTrue(given.on_gpu)
            self.assertEqual(ctypes.string_at(given.address, expected.nbytes), expected.tobytes())

    def test_a_run_without_cuda_refuses_it(self):
        run = self.start(chain("fir", taps=[1]))
        with self.refused("stage: `taps` lies on a GPU, but this run does not use CUDA"):
            run.set("stage", taps=Array(np.ones(1)))
        with self.refused("stage: `taps` .*GPU"):
            chain("fir", taps=Array(np.ones(1)))
