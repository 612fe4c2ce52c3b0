"""Launched nodes with Python functions, and results that stay on the GPU."""

import numpy as np
from support import ROOT, WAIT_LIMIT, Case, chain, installed, run_python

import headrace

RECORDS = np.arange(40 * 6, dtype=np.float32).reshape(40, 2, 3)


def around(function, output=None, **settings):
    """A launched node between two stages that each add 1."""
    pipeline = headrace.Pipeline()
    pipeline.connect(
        pipeline.add("records", "input", dtype="float32", shape=(2, 3)),
        pipeline.add("before", "add", amount=1),
        pipeline.add_launched("own", function, **settings),
        pipeline.add("after", "add", amount=1),
        pipeline.add("results", "output", buffers=output),
    )
    return pipeline


class OnTheHost(Case):
    def test_the_function_gets_numpy_arrays_in_order_and_may_keep_them(self):
        seen = []

        def total(stream, record, result):
            seen.append((stream, record))
            result[:] = record.sum(axis=1)

        run = self.start(around(total, dtype="int32", shape=2))
        results = run.process(RECORDS)
        run.stop()
        np.testing.assert_array_equal(results, (RECORDS + 1).sum(axis=2) + 1)
        self.assertEqual((results.dtype, {stream for stream, _ in seen}), (np.int32, {None}))
        self.assert_same([record for _, record in seen], RECORDS + 1)

    def test_the_function_may_return_its_result(self):
        run = self.start(around(lambda stream, record, result: record.T, shape=(3, 2)))
        self.assert_same(run.process(RECORDS), RECORDS.transpose(0, 2, 1) + 2)

    def test_an_exception_fails_the_run_with_the_node_s_name_and_the_place(self):
        run = headrace.Run(around(lambda *_: {}["gain"]), backend="cpu")
        run.writer().push(RECORDS[0])
        with self.assertRaisesRegex(
            headrace.Error, r"^own: KeyError: 'gain' .*test_launched.py:\d+"
        ):
            run.reader().take(WAIT_LIMIT)

    def test_a_rewiring_swaps_the_function(self):
        run = self.start(around(lambda stream, record, result: 2 * record))
        run.writer().push(RECORDS[0])
        run.rewire(around(lambda stream, record, result: -record))
        self.assert_same(run.process(RECORDS), -RECORDS)
        self.assert_same(run.reader().take().values, 2 * RECORDS[0] + 3)

    def test_what_cannot_work_is_refused(self):
        with self.refused("give a function"):
            around("print")
        with self.refused("use add_launched"):
            self.start(chain("launched"))
        with self.refused("use the cuda back end"):
            self.start(around(print, "gpu"))

    def test_a_program_may_exit_while_the_function_is_at_work(self):
        done = run_python("""
            import time, headrace
            from test_launched import RECORDS, around
            run = headrace.Run(around(lambda *_: time.sleep(0.001)), backend="cpu")
            for record in RECORDS:
                run.writer().push(record)
        """)
        self.assertEqual((done.returncode, done.stderr), (0, ""))


class OnGpu(Case):
    backend = "cuda"

    def test_the_example_agrees_with_pytorch(self):
        installed("torch")
        done = run_python((ROOT / "examples/29_torch_module.py").read_text())
        self.assertEqual(done.stdout, "200 results on cuda\nas PyTorch's own: True\n", done.stderr)

    def test_a_trace_shows_no_copy_through_the_host(self):
        torch = installed("torch")
        torch.cuda.init()
        run = self.start(around(lambda stream, record, result: torch.from_dlpack(record).sin()))
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as trace:
            run.process(RECORDS)
        names = [event.name for event in trace.events()]
        self.assertEqual(sum("sin_kernel" in name for name in names), len(RECORDS))
        self.assertEqual([name for name in names if "DtoH" in name or "HtoD" in name], [])

    def test_a_pytorch_module_is_captured_and_its_temporaries_stay_its_own(self):
        torch = installed("torch")
        model = torch.nn.Sequential(torch.nn.Linear(3, 50), torch.nn.Tanh(), torch.nn.Linear(50, 4))
        expected = model(torch.from_numpy(RECORDS + 1)).detach().numpy() + 1
        model, calls = model.cuda(), []

        def infer(stream, record, result):
            calls.append(stream)
            return model(torch.from_dlpack(record))

        run = self.start(around(infer, shape=(2, 4)))
        calls.clear()
        torch.cuda.empty_cache()
        others = [torch.ones(100, device="cuda") for _ in range(100)]
        np.testing.assert_allclose(run.process(RECORDS), expected, atol=1e-3)
        self.assertEqual((calls, sum(others).sum().item()), ([], 10_000))

    def test_a_function_that_cannot_be_captured_is_called_for_each_record(self):
        for library in installed("torch"), installed("cupy"):

            def centre(stream, record, result, library=library):
                record = library.from_dlpack(record)
                return record - float(record[0, 0])

            run = self.start(around(centre))
            self.assert_same(run.process(RECORDS), RECORDS - RECORDS[:, :1, :1] + 1)
            run.stop()

    def test_a_function_on_the_cpu_gets_numpy_arrays_in_a_gpu_s_run(self):
        run = self.start(around(lambda stream, record, result: np.flip(record), backend="cpu"))
        self.assert_same(run.process(RECORDS), RECORDS[:, ::-1, ::-1] + 2)

    def test_results_stay_on_the_gpu_and_outlast_the_run(self):
        cupy = installed("cupy")
        run = self.start(around(lambda stream, record, result: -cupy.from_dlpack(record), "gpu"))
        results = [result.values for result in run.stream(RECORDS)]
        run.stop()
        self.assert_same([cupy.from_dlpack(one).get() for one in results], -RECORDS)

    def test_a_batch_comes_back_in_its_own_library(self):
        pipeline = headrace.Pipeline()
        pipeline.connect(
            pipeline.add("records", "input", dtype="float32", shape=100, buffers="gpu"),
            pipeline.add("stage", "add", amount=1),
            pipeline.add("results", "output", buffers="gpu"),
        )
        run = self.start(pipeline)
        torch, cupy = installed("torch"), installed("cupy")
        for batch in torch.rand(10_000, 100, device="cuda"), cupy.random.rand(7, 100, dtype="f4"):
            results = run.process(batch)
            self.assertIs(type(results), type(batch))
            self.assertTrue((results == batch + 1).all())

    def test_memory_is_not_used_again_while_a_stream_still_reads_it(self):
        torch = installed("torch")
        torch.cuda.init()
        run = self.start(around(lambda stream, record, result: torch.from_dlpack(record), "gpu"))
        with torch.cuda.stream(torch.cuda.Stream()):
            copies = []
            for result in run.stream(np.tile(RECORDS, (30, 1, 1))):
                torch.cuda._sleep(200_000)
                copies.append(torch.from_dlpack(result.values).clone())
            self.assert_same(torch.stack(copies).cpu(), np.tile(RECORDS, (30, 1, 1)) + 2)
