"""A run's writers and readers, its live parameters and its stop."""

import gc
import itertools
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
from support import WAIT_LIMIT, Case, chain, run_threads

import headrace

WAVE = [0, 90, 800, 70, 150, 0, 400, 20, 0]


def numbered(count, shape=4):
    return (np.full(shape, number, np.float32) for number in range(count))


def fill(writer):
    """Pushes until the rings are full, and gives the number of records."""
    for count in itertools.count():
        try:
            writer.push(np.full(writer.shape, count), timeout=0.05)
        except TimeoutError:
            return count


class OnEachBackend(Case):
    def test_a_result_has_its_record_s_values_and_metadata(self):
        run = self.start(chain(amount=1))
        now = time.monotonic()
        run.writer().push([1, 2, 3, 4], tag=2**64 - 1, timestamp=now, flags=1 << 8)
        result = run.reader().take(WAIT_LIMIT)
        self.assert_same(result.values, np.float32([2, 3, 4, 5]))
        self.assertEqual((result.sequence, result.tag, result.flags), (0, 2**64 - 1, 1 << 8))
        self.assertAlmostEqual(result.timestamp, now, places=6)
        self.assertEqual(run.backend, self.backend)

    def test_a_kept_array_is_unchanged_by_later_records_and_by_the_stop(self):
        for shape in 4, (64, 64):
            with headrace.Run(chain(shape=shape, depth=4), backend=self.backend) as run:
                results = list(run.stream(numbered(9, shape)))
            del run
            self.assert_same([result.values for result in results], list(numbered(9, shape)))

    def test_a_borrowed_slot_is_read_only_and_outlives_the_run(self):
        with headrace.Run(chain(shape=(64, 64), depth=4), backend=self.backend) as run:
            run.writer().push(np.full((64, 64), 7))
            values = run.reader().take(WAIT_LIMIT, borrow=True).values
        del run
        gc.collect()
        self.assert_no_run_is_left()
        self.assertFalse(values.flags.writeable)
        self.assert_same(values, np.full((64, 64), 7))

    def test_stream_passes_far_more_than_the_rings_hold(self):
        run = self.start(chain(depth=2))
        firsts = [result.values[0] for result in run.stream(numbered(2000))]
        self.assertEqual(firsts, list(range(2000)))
        self.assertTrue(run.wait(WAIT_LIMIT))

    def test_each_result_names_the_parameters_that_made_it(self):
        run = self.start(chain(amount=1))
        writer = run.writer("records")
        writer.push(np.zeros(4))
        self.assertEqual(run.set("stage", amount=2), 1)
        writer.push(np.zeros(4))
        self.assertEqual(run.set({"stage": {"amount": 3}}), 2)
        writer.push(np.zeros(4))
        writer.close()
        made = [(result.version, result.values[0]) for result in run.reader("results")]
        self.assertEqual(made, [(0, 1), (1, 2), (2, 3)])

    def test_threads_may_share_a_writer_and_a_reader(self):
        run = self.start(chain(depth=4))

        def write():
            for number, record in enumerate(numbered(300)):
                run.writer().push(record, tag=number, timeout=WAIT_LIMIT)

        with ThreadPoolExecutor(4) as pool:
            readers = [pool.submit(list, run.reader()) for _ in range(2)]
            for written in [pool.submit(write) for _ in range(2)]:
                written.result()
            run.writer().close()
            results = [result for reader in readers for result in reader.result()]
        self.assertEqual(sorted(result.sequence for result in results), list(range(600)))
        self.assertTrue(all((result.values == result.tag).all() for result in results))


class OnGpu(OnEachBackend):
    backend = "cuda"


class Ends(Case):
    def test_a_full_ring_and_an_empty_one_time_out(self):
        run = self.start(chain(depth=2))
        with self.assertRaisesRegex(TimeoutError, "results: no result"):
            run.reader().take(0)
        count = fill(run.writer())
        run.writer().close()
        self.assertEqual(len(list(run.reader())), count)
        self.assertIsNone(run.reader().take())

    def test_a_push_that_waits_for_its_own_thread_warns(self):
        writer = self.start(chain(depth=2)).writer()
        self.enterContext(mock.patch("headrace._ends.STALL", 0))
        self.enterContext(warnings.catch_warnings(action="error"))
        with self.assertRaisesRegex(RuntimeWarning, "no result is being taken.*Run.stream"):
            for record in numbered(100):
                writer.push(record)

    def test_results_of_varying_length_are_tables_that_a_longer_one_leaves_alone(self):
        run = self.start(chain("peaks", shape=20_001))
        reader = run.reader()
        self.assertIsNone(reader.shape)
        run.writer().push(np.arange(20_001) == 5)
        first = reader.take(WAIT_LIMIT, borrow=True)
        run.writer().push(np.arange(20_001) % 2)
        self.assertEqual(len(reader.take(WAIT_LIMIT, borrow=True).values), 10_000)
        self.assertEqual(first.values[["index", "height"]].tolist(), [(5, 1)])

    def test_a_cap_is_flagged_and_counted(self):
        (result,) = self.start(chain("peaks", shape=9, max_peaks=1)).stream([WAVE])
        self.assertEqual((result.flags, result.omitted), (headrace.RecordFlag.TRUNCATED, 2))

    def test_a_record_may_bring_its_ranges(self):
        run = self.start(chain("peaks", shape=9, input_settings={"max_ranges": 1}))
        run.writer().push(WAVE, ranges=np.array([[5, 8]]))
        self.assert_same(run.reader().take(WAIT_LIMIT).values["index"], [6])
        for ranges in [(5, 9)], [(0, 2), (3, 5)], [(4, 2)], (1, 5), [(0.5, 3)]:
            with self.subTest(ranges), self.refused("records: `ranges`"):
                run.writer().push(WAVE, ranges=ranges)

    def test_a_lost_record_uses_up_a_number_and_flags_the_next(self):
        run = self.start(chain())
        run.writer().count_lost()
        (result,) = run.stream(numbered(1))
        self.assertEqual((result.sequence, result.flags), (1, headrace.RecordFlag.AFTER_LOSS))

    def test_a_record_is_converted_only_if_its_values_survive(self):
        run = self.start(chain(dtype=np.int16, shape=2))
        for record in [1, 2], np.array([1.0, 2.0]), np.array([1, 0, 2], ">i2")[::2], b"\1\2":
            run.writer().push(record)
            self.assert_same(run.reader().take(WAIT_LIMIT).values, [1, 2])
        for record in [1, 2**15], [0.5, 1], [np.nan, 1]:
            with self.subTest(record), self.refused("int16 cannot hold"):
                run.writer().push(record)

    def test_an_array_of_the_right_type_may_have_any_layout(self):
        run = self.start(chain(shape=(2, 3)))
        wide = np.arange(36, dtype=np.float32).reshape(6, 6)
        for record in wide[:3, :2].T, wide[:2, ::2], wide[1::-1, :3], wide.reshape(6, 2, 3)[1]:
            record.flags.writeable = False
            run.writer().push(record)
            self.assert_same(run.reader().take(WAIT_LIMIT).values, record)

    def test_bad_arguments_are_refused_and_the_run_goes_on(self):
        run = self.start(chain())
        writer = run.writer()
        for call, message in (
            (lambda: writer.push(np.zeros(5)), r"shape \(5,\); give one of \(4,\)"),
            (lambda: writer.push(np.zeros((2, 2), np.float32)), "shape"),
            (lambda: writer.push(None), "give real numbers"),
            (lambda: writer.push(np.ma.masked_all(4, np.float32)), "masked"),
            (lambda: writer.push(np.zeros(4), tag=-1), "`tag`"),
            (lambda: writer.push(np.zeros(4), timestamp=np.nan), "`timestamp`"),
            (lambda: writer.push(np.zeros(4), timeout=-1), "`timeout`"),
            (lambda: run.wait(np.nan), "`timeout`"),
            (lambda: run.writer("stage"), "name one of records"),
            (lambda: run.set("stage", amont=1), "did you mean amount"),
            (lambda: run.set("stage", amount=None), "None"),
            (lambda: run.set("stag", amount=1), "stag"),
        ):
            with self.subTest(message), self.refused(message):
                call()
        self.assertEqual([result.version for result in run.stream(numbered(1))], [0])

    def test_set_does_not_wait_out_an_error_that_waiting_cannot_cure(self):
        run = self.start(chain())
        native = self.enterContext(mock.patch.object(run._session, "native"))
        native.wait.return_value = False
        native.set.side_effect = headrace.Error("the GPU is full")
        with self.assertRaisesRegex(headrace.Error, "the GPU is full"):
            run.set("stage", amount=1)
        self.assertLess(native.set.call_count, 5)


class Stopping(Case):
    def test_an_exception_in_the_block_stops_the_run(self):
        with self.assertRaises(KeyError), headrace.Run(chain(), backend="cpu") as run:
            run.writer().push(np.zeros(4))
            run.reader().take(WAIT_LIMIT)
            self.assertNotEqual(run_threads(), [])
            raise KeyError
        self.assert_no_run_is_left()
        with self.assertRaisesRegex(headrace.Error, "records: is closed"):
            run.writer().push(np.zeros(4))

    def test_finished_results_can_be_taken_after_the_stop(self):
        run = self.start(chain())
        for record in numbered(3):
            run.writer().push(record)
        self.assertFalse(run.wait(0))
        run.stop(WAIT_LIMIT)
        self.assertEqual([result.sequence for result in run.reader()], [0, 1, 2])

    def test_a_stop_ends_another_thread_s_wait(self):
        run = self.start(chain())
        with ThreadPoolExecutor(1) as pool:
            taken = pool.submit(run.reader().take)
            run.stop()
            self.assertIsNone(taken.result(WAIT_LIMIT))

    def test_a_run_lasts_as_long_as_one_of_its_ends(self):
        writer = headrace.Run(chain(), backend="cpu").writer()
        writer.push(np.zeros(4))
        del writer
        self.assert_no_run_is_left()
