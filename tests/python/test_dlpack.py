"""DLPack's logic, without a GPU. test_frameworks.py has the real producers."""

import weakref
from types import SimpleNamespace
from unittest import mock

import numpy as np
from fake_gpu import CURRENT_STREAM, Array, CupyArray, LibraryArray, fake_cupy, fake_gpu
from support import WAIT_LIMIT, Case, chain, resident_bytes

from headrace import find_peaks

ON_GPU = {"buffers": "gpu"}


def noise(*shape):
    return np.random.default_rng(1).normal(0, 20, shape).astype(np.float32)


class HostProducer:
    def __init__(self, values):
        self.__dlpack__ = values.__dlpack__
        self.__dlpack_device__ = values.__dlpack_device__


class WithoutGpu(Case):
    def test_a_producer_on_the_host_needs_only_dlpack(self):
        records = noise(3, 50)[:, ::2]
        self.assert_same(find_peaks(HostProducer(records)), find_peaks(records))
        (result,) = self.start(chain(shape=25)).stream([HostProducer(records[0])])
        self.assert_same(result.values, records[0])

    def test_a_gpu_array_never_reaches_the_cpu(self):
        array = Array(noise(4))
        without_dlpack = SimpleNamespace(__cuda_array_interface__={})
        for call, message in (
            (lambda: find_peaks(array, backend="cpu"), "lies on a GPU"),
            (lambda: self.start(chain()).writer().push(array), 'buffers="gpu"'),
            (lambda: self.start(chain(input_settings=ON_GPU)), "read on the CPU"),
            (lambda: self.start(chain()).writer().push(without_dlpack), "wrap it with cupy"),
            (lambda: chain("fir", taps=without_dlpack), "`taps`.* but no `__dlpack__`"),
            (lambda: find_peaks(Array(noise(4), (13, 0))), "managed memory"),
            (lambda: find_peaks(Array(noise(4), (10, 0))), "device of type 10"),
        ):
            with self.subTest(message), self.refused(message):
                call()


class WithFakeGpu(Case):
    def setUp(self):
        super().setUp()
        self.driver = self.enterContext(fake_gpu())

    def tearDown(self):
        self.assertEqual(self.driver.contexts, [])
        self.assertLessEqual(len(self.driver.streams.keys() - {CURRENT_STREAM}), 1)

    def test_rows_are_read_where_they_lie_once_the_producer_is_done(self):
        for part in np.s_[:], np.s_[2], np.s_[1::2, 3:-4], np.s_[:1, 5:], np.s_[:0]:
            with self.subTest(part):
                peaks = find_peaks(Array(noise(6, 50)[part]))
                self.assert_same(peaks, find_peaks(noise(6, 50)[part]))

    def test_a_stream_that_drains_soon_needs_no_event_and_a_busy_one_gets_it(self):
        self.enterContext(fake_cupy())
        run = self.start(chain(input_settings=ON_GPU))
        for spin, is_ordered in (WAIT_LIMIT, False), (0, True):
            with mock.patch("headrace._streams.SPIN", spin):
                run.writer().push(array := CupyArray(noise(4), steps=100))
            self.assert_same(run.reader().take(WAIT_LIMIT).values, noise(4))
            self.assertEqual(array.is_ordered, is_ordered)

    def test_a_batch_is_read_where_it_lies_and_then_let_go(self):
        run = self.start(chain(input_settings=ON_GPU))
        for shape, part in ((70_000, 4), np.s_[:]), ((9, 7), np.s_[1::2, 3:]):
            run.writer().push(Array(noise(4)))
            batch = Array(noise(*shape)[part])
            memory = weakref.ref(batch.memory)
            self.assert_same(run.process(batch), noise(*shape)[part])
            del batch
            self.assert_same(run.process(LibraryArray(noise(4, 9).T)), noise(4, 9).T)
            self.assertIsNone(memory())

    def test_other_layouts_and_types_are_left_to_the_array_s_library(self):
        for change in (
            lambda records: records[:, ::2],
            lambda records: records[::-1],
            lambda records: records.T,
            lambda records: records.astype(np.int64),
            lambda records: records.astype(np.float16).T,
        ):
            peaks = find_peaks(LibraryArray(change(noise(20, 50))))
            self.assert_same(peaks, find_peaks(change(noise(20, 50))))
            with self.refused("contiguous copy|convert it"):
                find_peaks(Array(change(noise(20, 50))))
        with self.refused("complex64; give real numbers"):
            find_peaks(LibraryArray(noise(9).astype(np.complex64)))

    def test_a_record_that_does_not_suit_the_input_is_refused(self):
        writer = self.start(chain(input_settings=ON_GPU)).writer()
        for record, message in (
            (Array(noise(4), (2, 1)), "lies on GPU 1, but .* on GPU 0"),
            (noise(4), "lies on the host"),
            (Array(noise(5)), "shape"),
            (Array(np.zeros(4)), "holds float64; convert it to float32"),
        ):
            with self.subTest(message), self.refused(message):
                writer.push(record)

    def test_an_array_is_held_until_it_has_been_read_or_the_run_stops(self):
        run = self.start(chain(input_settings=ON_GPU, depth=2))
        memories = []
        with self.assertRaises(TimeoutError):
            while True:
                array = Array(np.full(4, len(memories), np.float32))
                run.writer().push(array, timeout=0.1)
                memories.append(weakref.ref(array.memory))
        self.assertIsNotNone(memories[-1]())
        for number in range(2):
            self.assert_same(run.reader().take(WAIT_LIMIT).values, np.full(4, number))
        self.assertIsNone(memories[0]())
        run.stop(0)
        self.assertEqual([memory for memory in memories if memory() is not None], [])

    def test_fresh_arrays_leave_nothing_behind(self):
        run = self.start(chain(input_settings=ON_GPU, depth=64))
        arrays = (Array(np.full(4, number, np.float32)) for number in range(12_000))
        for result in run.stream(arrays):
            self.assertEqual(result.values[0], result.sequence)
            if result.sequence == 2000:
                before = resident_bytes()
        self.assertLess(resident_bytes() - before, 2**20)
