"""Work on a large array leaves Python's other threads, Ctrl-C and the array's memory alone."""

import gc
import sys
import threading
import time
import tracemalloc
import weakref
from unittest import mock

import numpy as np
from fake_gpu import Array, fake_gpu
from support import WAIT_LIMIT, Case, chain, resident_bytes, run_python

import headrace

HOLD = """
struct Hold {
  void run(auto /*team*/, In<i32> in, Out<i32> /*out*/) const {
    while (in[0] == 1) asm volatile("" ::: "memory");
  }
};
"""


class OnEachBackend(Case):
    def test_ctrl_c_ends_a_long_search_whose_array_may_then_be_dropped(self):
        done = run_python(
            """
            import sys, time, numpy as np, headrace
            from unittest import mock

            sawtooth = np.tile(np.arange(8, dtype=np.int8), 10**8 // 8)
            # This is called between two waits for the search, where a signal's handler runs.
            with mock.patch("headrace._peak_runs._rows", side_effect=KeyboardInterrupt):
                try:
                    headrace.find_peaks(sawtooth, prominence=1, backend=sys.argv[1])
                except KeyboardInterrupt:
                    del sawtooth
            time.sleep(0.2)
            print(headrace.find_peaks([0, 1, 0], backend=sys.argv[1])["index"])
            """,
            self.backend,
        )
        self.assertEqual((done.returncode, done.stdout, done.stderr), (0, "[1]\n", ""))

    def test_peaks_that_come_in_many_pieces_keep_their_records(self):
        records = np.random.default_rng(1).integers(0, 9, (7, 300), np.int16)
        records[2:4] = 0
        whole = headrace.find_peaks(records, backend=self.backend)
        for size in 200, 7000:
            with (
                mock.patch("headrace._peak_runs.PIECE_BYTES", size),
                mock.patch("headrace._peaks.MAX_DIRECT_SAMPLES", 0),
            ):
                self.assert_same(headrace.find_peaks(records, backend=self.backend), whole)

    def test_a_dropped_result_s_memory_is_used_again_and_a_kept_one_s_is_not(self):
        run = self.start(chain(shape=2**18, depth=2))
        addresses, kept = set(), []
        for result in run.stream(np.full(2**18, number, np.float32) for number in range(20)):
            addresses.add(result.values.ctypes.data)
            if result.sequence % 10 == 0:
                kept.append(memoryview(result.values[-3:]))
        self.assertLessEqual(len(addresses), 4)
        self.assertTrue(result.values.flags.writeable)
        self.assert_same(kept, [[0] * 3, [10] * 3])

    def test_only_so_much_of_dropped_results_is_kept(self):
        run = self.start(chain(shape=2**20, depth=2))
        results = list(run.stream([np.ones(2**20, np.float32)] * 32))
        before = resident_bytes()
        results.clear()
        self.assertGreater(before - resident_bytes(), 56 * 2**20)

    def test_set_makes_no_copy_that_python_would_have_to_free(self):
        for shape, dtype in ((1000, 1000), "f4"), ((1000, 1000), ">f8"), ((60_000, 2), "f8"):
            matrix = (np.arange(np.prod(shape)) % 7).reshape(shape).astype(dtype)
            pipeline = chain("matvec", shape=shape[1], matrix=np.zeros(shape))
            with self.subTest(dtype), headrace.Run(pipeline, backend=self.backend) as run:
                tracemalloc.start()
                run.set("stage", matrix=matrix)
                _, peak = tracemalloc.get_traced_memory()
                tracemalloc.stop()
                (result,) = run.stream([np.ones(shape[1])])
                self.assert_same(result.values, matrix.sum(axis=1))
                self.assertLess(peak, 100_000)

    def test_a_long_list_is_a_setting_like_a_short_one(self):
        matrix = np.arange(300 * 200).reshape(300, 200) % 7
        for rows in matrix.tolist(), list(matrix):
            with headrace.Run(chain("matvec", shape=200, matrix=rows), backend=self.backend) as run:
                (result,) = run.stream([np.ones(200)])
                self.assert_same(result.values, matrix.sum(axis=1))
                with self.refused("is not a row like the first"):
                    run.set("stage", matrix=[*rows[:-1], [1, 2]])


class OnGpu(OnEachBackend):
    backend = "cuda"


class OtherThreads(Case):
    def assert_lets_others_run(self, call, prepare=lambda: None):
        """Python is told never to switch threads, so only a call that lets go of the GIL does."""
        turns, is_done = 0, False

        def count():
            nonlocal turns
            while not is_done:
                turns += 1
                time.sleep(1e-4)

        interval = sys.getswitchinterval()
        sys.setswitchinterval(WAIT_LIMIT)
        threading.Thread(target=count).start()
        try:
            for _ in range(50):
                prepare()
                before = turns
                call()
                if turns != before:
                    return
            self.fail("the call kept the GIL")
        finally:
            is_done = True
            sys.setswitchinterval(interval)

    def test_they_run_while_a_setting_is_copied_or_freed(self):
        taps = np.ones(5_000_000)
        pipelines = []
        headrace.Pipeline().add("first", "fir")

        def add():
            pipelines[-1].add("stage", "fir", taps=taps)

        def begin():
            pipelines[:] = [headrace.Pipeline()]

        self.assert_lets_others_run(add, begin)
        self.assert_lets_others_run(pipelines.clear, lambda: (begin(), add()))

    def test_they_run_while_a_record_or_a_result_is_copied(self):
        record = np.ones(2**22, np.float32)
        run = self.start(chain(shape=record.size, depth=2))
        writer, reader = run.writer(), run.reader()

        def answer():
            answered = run.counters().answered
            writer.push(record)
            while run.counters().answered == answered:
                time.sleep(0.001)

        self.assert_lets_others_run(lambda: reader.take(0), answer)
        answer()
        self.assert_lets_others_run(lambda: writer.push(record), lambda: reader.take(WAIT_LIMIT))


class BorrowedArrays(Case):
    def test_an_array_outlasts_a_stage_that_outlasts_the_stop(self):
        self.enterContext(fake_gpu())
        pipeline = chain("Hold", source=HOLD, dtype="int32", input_settings={"buffers": "gpu"})
        run = headrace.Run(pipeline, backend="cpu", stall_timeout=0.2)
        array = Array(np.ones(4, np.int32))
        memory = weakref.ref(array.memory)
        run.writer().push(array)
        del array
        with self.assertRaisesRegex(headrace.Error, "has been in one record"):
            run.reader().take(WAIT_LIMIT)
        del run
        gc.collect()
        self.assertIsNotNone(memory())
        memory()[0] = 0
        deadline = time.monotonic() + WAIT_LIMIT
        while memory() is not None and time.monotonic() < deadline:
            time.sleep(0.01)
        self.assertIsNone(memory())
