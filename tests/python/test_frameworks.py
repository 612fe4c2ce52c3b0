"""CuPy and PyTorch on a real GPU. Each test takes float32 records, so they share few kernels."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from support import MUON_SEARCH, WAIT_LIMIT, Case, chain, installed, instrument_file, run_python

from headrace import find_peaks

RECORDS = np.random.default_rng(1).normal(0, 20, (60, 4000)).astype(np.float32)
ON_GPU = {"buffers": "gpu"}
# About a tenth of a second.
DELAY_CYCLES = 200_000_000


class Producer:
    """A subclass has `upload`, `on_a_side_stream`, `delay` and `bytes_in_use`."""

    backend = "cuda"

    def assert_finds_the_same(self, on_gpu, on_host):
        self.assert_same(find_peaks(on_gpu, height=40), find_peaks(on_host, height=40))

    def test_the_muon_pulses_have_131_peaks(self):
        records = np.load(instrument_file("pmt_muon_double_pulses.npy"))
        peaks = find_peaks(self.upload(records), **MUON_SEARCH)
        self.assertEqual(len(peaks), 131)
        self.assert_same(peaks, find_peaks(records, **MUON_SEARCH))

    def test_slices_give_what_the_host_s_do(self):
        records = self.upload(RECORDS)
        for part in np.s_[7], np.s_[1::2, 3:-4], np.s_[:, ::2], np.s_[:0]:
            with self.subTest(part):
                self.assert_finds_the_same(records[part], RECORDS[part])
        self.assert_finds_the_same(self.upload(RECORDS.T.copy()).T, RECORDS)

    def test_a_type_that_the_stage_lacks_is_converted(self):
        self.assert_finds_the_same(self.upload(RECORDS.astype("f2")), RECORDS.astype("f2"))

    def test_a_record_is_read_only_once_its_stream_has_made_it(self):
        run = self.start(chain(shape=4000, input_settings=ON_GPU))
        with self.on_a_side_stream():
            records = self.upload(RECORDS)
            # The first round also loads the kernels, which hides a missing wait.
            for number in range(3):
                record = self.upload(np.zeros(4000, np.float32))
                self.delay()
                record += records[number]
                run.writer().push(record)
                self.assert_same(run.reader().take(WAIT_LIMIT).values, RECORDS[number])
            late = self.upload(np.zeros_like(RECORDS))
            self.delay()
            late += records
            self.assert_finds_the_same(late, RECORDS)
            self.delay()
            late += records
            self.assert_same(run.process(late[::2]), 2 * RECORDS[::2])

    def test_fresh_arrays_are_held_while_they_are_read_and_no_longer(self):
        records = self.upload(RECORDS)
        before = self.bytes_in_use()
        run = self.start(chain(shape=4000, input_settings=ON_GPU, depth=16))
        for result in run.stream(records[number % 60] * 2 for number in range(600)):
            self.assert_same(result.values, RECORDS[result.sequence % 60] * 2)
            self.assertLess(self.bytes_in_use() - before, 32 * RECORDS[0].nbytes)
        self.assertEqual(result.sequence, 599)
        run.stop()
        self.assertLessEqual(self.bytes_in_use(), before)

    def test_a_setting_is_read_only_once_its_stream_has_made_it(self):
        ones = np.ones(4000, np.float32)
        run = self.start(chain("matvec", shape=4000, matrix=self.upload(RECORDS * 0)))
        with self.on_a_side_stream():
            for number in range(3):
                matrix = self.upload(np.zeros_like(RECORDS))
                self.delay()
                matrix += number
                run.set("stage", matrix=matrix)
                matrix += 1
                run.writer().push(ones)
                self.assertEqual(run.reader().take(WAIT_LIMIT).values[-1], 4000 * number)
            with self.refused("`matrix`"):
                run.set("stage", matrix=self.upload(RECORDS * np.nan))

    def test_a_gpu_array_is_refused_where_the_host_s_is_wanted(self):
        with self.refused("lies on a GPU"):
            find_peaks(self.upload(RECORDS), backend="cpu")


class CupyOnGpu(Producer, Case):
    def setUp(self):
        super().setUp()
        self.cupy = installed("cupy")
        self.spin = self.cupy.RawKernel(
            'extern "C" __global__ void spin(long long cycles) {'
            "  for (const long long start = clock64(); clock64() - start < cycles;) {}"
            "}",
            "spin",
        )

    def upload(self, values):
        return self.cupy.asarray(values)

    def on_a_side_stream(self):
        return self.cupy.cuda.Stream(non_blocking=True)

    def delay(self):
        self.spin((1,), (1,), (np.int64(DELAY_CYCLES),))

    def bytes_in_use(self):
        return self.cupy.get_default_memory_pool().used_bytes()

    def test_backward_slices_give_what_the_host_s_do(self):
        for part in np.s_[::-1], np.s_[:, ::-1]:
            self.assert_finds_the_same(self.upload(RECORDS)[part], RECORDS[part])


class TorchOnGpu(Producer, Case):
    def setUp(self):
        super().setUp()
        self.torch = installed("torch")
        if not self.torch.cuda.is_available():
            self.skipTest("this PyTorch has no CUDA")

    def upload(self, values):
        return self.torch.from_numpy(values).cuda()

    def on_a_side_stream(self):
        return self.torch.cuda.stream(self.torch.cuda.Stream())

    def delay(self):
        self.torch.cuda._sleep(DELAY_CYCLES)

    def bytes_in_use(self):
        return self.torch.cuda.memory_allocated()

    def test_tensors_on_the_host_or_with_a_gradient_are_taken(self):
        on_host = self.torch.from_numpy(RECORDS)
        for records in on_host, on_host.pin_memory(), on_host.cuda().requires_grad_():
            self.assert_finds_the_same(records, RECORDS)

    def test_a_tensor_may_span_the_pages_of_an_expandable_segment(self):
        done = run_python(
            """
            import numpy as np, torch
            from headrace import find_peaks
            from test_frameworks import RECORDS

            records = np.tile(RECORDS, (64, 1))
            peaks = find_peaks(torch.from_numpy(records).cuda(), height=40)
            np.testing.assert_array_equal(peaks, find_peaks(records, height=40))
            """,
            PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True",
        )
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_pytorch_allocates_launches_frees_and_synchronises_beside_a_live_run(self):
        torch = self.torch
        run = self.start(chain(shape=4000, depth=8))
        is_done = threading.Event()

        def records():
            while not is_done.is_set():
                yield from RECORDS

        def check_results():
            for result in run.stream(records()):
                self.assert_same(result.values, RECORDS[result.sequence % 60])
            return result.sequence + 1

        with ThreadPoolExecutor(1) as pool:
            checked = pool.submit(check_results)
            try:
                # Each operation's first use loads a kernel.
                for number, name in enumerate(("sin", "tanh", "exp", "floor", "sqrt", "log1p")):
                    block = torch.empty((number + 1) * 2**24, device="cuda")
                    block[:4000] = self.upload(np.abs(RECORDS[number]) / 20)
                    values = getattr(torch, name)(block[:4000]).cpu().numpy()
                    expected = getattr(np, name)(np.abs(RECORDS[number]) / 20)
                    np.testing.assert_allclose(values, expected, rtol=1e-4, atol=1e-5)
                    del block
                    torch.cuda.empty_cache()
                    torch.cuda.synchronize()
                ones = torch.ones(256, 256, device="cuda")
                self.assertEqual((ones @ ones)[3, 5].item(), 256)
            finally:
                is_done.set()
            self.assertEqual(checked.result(WAIT_LIMIT) % 60, 0)
