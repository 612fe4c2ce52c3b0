"""What becomes of records and errors when a run ends without a call of `stop`."""

import contextlib
import warnings

import numpy as np
from support import WAIT_LIMIT, Case, chain, run_python
from test_runs import fill

import headrace

RECORDS = 40


def slow_job(path, backend):
    """A run that has been given a second or so of work, and its input closed."""
    pipeline = headrace.Pipeline()
    pipeline.add("card", "input", dtype="uint8", shape=1)
    pipeline.add("slow", "Slow", source=SLOW, replicas=1)
    pipeline.add("rows", "npy", path=path)
    pipeline.connect("card", "slow", "rows", depth=64)
    run = headrace.Run(pipeline, backend=backend)
    for number in range(RECORDS):
        run.writer().push([number])
    run.writer().close()
    return run


SLOW = """
struct Slow {
  u8 map(u8 x) const {
    volatile u32 turns = 0;
#ifdef __CUDA_ARCH__
    while (turns < 500'000) turns = turns + 1;
#else
    while (turns < 20'000'000) turns = turns + 1;
#endif
    return x;
  }
};
"""


def file_into(source, type, path=None, **settings):
    pipeline = headrace.Pipeline()
    pipeline.add("card", "file", path=source, **settings)
    pipeline.connect("card", pipeline.add("rows", type, path=path))
    return pipeline


class OnEachBackend(Case):
    def setUp(self):
        super().setUp()
        self.enterContext(warnings.catch_warnings(action="error"))

    def assert_is_whole(self, path):
        self.assertEqual(np.load(path).ravel().tolist(), list(range(RECORDS)))

    def test_leaving_the_block_answers_a_closed_input(self):
        for error in None, SystemExit, KeyError:
            path = self.folder() / "rows.npy"
            with self.subTest(error):
                with contextlib.suppress(SystemExit, KeyError), slow_job(path, self.backend):
                    if error:
                        raise error
                self.assert_is_whole(path)

    def test_dropping_the_run_answers_a_closed_input(self):
        path = self.folder() / "rows.npy"
        slow_job(path, self.backend)
        self.assert_is_whole(path)

    def test_the_script_s_end_answers_a_closed_input(self):
        path = self.folder() / "rows.npy"
        code = "import sys, test_endings; run = test_endings.slow_job(*sys.argv[1:])"
        done = run_python(code, path, self.backend)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assert_is_whole(path)

    def test_results_that_nobody_takes_do_not_hold_up_the_end(self):
        with headrace.Run(chain(depth=2), backend=self.backend, stall_timeout=3600) as run:
            count = fill(run.writer())
            run.writer().close()
        self.assertEqual(run.counters().records, count)
        self.assertGreater(run.counters().lost, 0)

    def test_wait_raises_a_sink_s_error(self):
        path = self.folder() / "in.npy"
        np.save(path, np.zeros((3, 4), np.float32))
        run = headrace.Run(file_into(path, "csv", "/dev/full"), backend=self.backend)
        with self.assertRaisesRegex(headrace.Error, "No space left"):
            run.wait(WAIT_LIMIT)

    def test_a_file_that_is_cut_off_is_an_error_after_its_whole_records(self):
        path = self.folder() / "in.raw"
        path.write_bytes(bytes(10))
        pipeline = file_into(path, "output", dtype="uint8", shape=4)
        run = headrace.Run(pipeline, backend=self.backend)
        with self.refused("card: "):
            run.wait(WAIT_LIMIT)
        self.assertEqual([run.reader().take().sequence for _ in range(2)], [0, 1])
        with self.refused("card: "):
            run.reader().take()

    def test_leaving_the_block_says_how_far_a_file_was_read(self):
        folder = self.folder()
        np.save(folder / "in.npy", np.zeros((800_000, 1), np.uint8))
        pipeline = file_into(folder / "in.npy", "csv", folder / "out.csv", period=1e-3)
        with (
            warnings.catch_warnings(record=True, action="always") as caught,
            headrace.Run(pipeline, backend=self.backend) as run,
        ):
            pass
        read = run.counters().records
        self.assertRegex(str(caught[0].message), f"card: .* {read} of 800000 records .*in.npy")
        self.assertEqual(caught[0].filename, __file__)


class OnGpu(OnEachBackend):
    backend = "cuda"


class Warnings(Case):
    def test_an_end_that_was_meant_is_no_cause_for_one(self):
        self.enterContext(warnings.catch_warnings(action="error"))
        folder = self.folder()
        np.save(folder / "in.npy", np.zeros((3, 1), np.uint8))
        for settings, end, is_whole in (
            ({}, lambda run: run.wait(WAIT_LIMIT), True),
            ({"period": 1000}, lambda run: run.stop(), False),
            ({"period": 1000, "repeat": "forever"}, lambda run: None, False),
        ):
            pipeline = file_into(folder / "in.npy", "csv", self.folder() / "out.csv", **settings)
            with headrace.Run(pipeline, backend="cpu") as run:
                end(run)
            self.assertEqual(run.counters().answered == 3, is_whole)

    def test_the_script_s_end_prints_what_was_never_reported(self):
        folder = self.folder()
        np.save(folder / "in.npy", np.zeros((3, 1), np.uint8))
        code = """
            import sys, time, headrace, test_endings
            pipeline = test_endings.file_into(sys.argv[1], "csv", sys.argv[2], period=1000)
            run = headrace.Run(pipeline, backend="cpu")
            while run.counters().records == 0 and not run._session.native.wait(0):
                time.sleep(0.01)
            """
        for out, message in (folder / "out.csv", "1 of 3 records"), ("/dev/full", "No space left"):
            with self.subTest(out):
                self.assertIn(message, run_python(code, folder / "in.npy", out).stderr)
