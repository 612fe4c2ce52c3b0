"""Every form of input gives the same peaks."""

import itertools
import os

import numpy as np
from support import HEADER, PEAKS, RAW, RECORDS, Case, OnGpu, npy_bytes, read_until

TYPES = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "float32", "float64")


class Npy(Case):
    def test_reads_every_type_in_either_byte_order(self):
        for name, order in itertools.product((*TYPES, "int64", "uint64"), "<>"):
            with self.subTest(type=name, order=order):
                array = RECORDS.astype(np.dtype(name).newbyteorder(order))
                self.assert_finds(self.peaks(self.save(array)))

    def test_reads_every_version_in_either_memory_order(self):
        for version, order in itertools.product((1, 2, 3), "CF"):
            with self.subTest(version=version, order=order):
                array = RECORDS.astype(">f4", order=order)
                self.assert_finds(self.peaks(self.save(array, (version, 0))))

    def test_one_dimension_is_one_record(self):
        outcome = self.peaks(self.save(RECORDS.ravel()))
        self.assert_finds(outcome, [(0, 1, 5), (0, 7, 6), (0, 13, 7)])

    def test_shape_cuts_an_array_into_records(self):
        self.assert_finds(self.peaks(self.save(RECORDS.ravel()), "--shape", 5))

    def test_shape_cuts_three_dimensions_alike_in_either_memory_order(self):
        array = np.random.default_rng(1).integers(0, 99, (3, 4, 9), "i2")
        expected = self.peaks(self.save(array.reshape(12, 9))).peaks
        for order in "CF":
            outcome = self.peaks(self.save(array.copy(order)), "--shape", 9)
            self.assert_finds(outcome, expected)

    def test_no_records_give_a_header_alone(self):
        outcome = self.peaks(self.save(RECORDS[:0]))
        self.assertEqual((outcome.status, outcome.out), (0, HEADER + "\n"))
        self.assertEqual(outcome.counts, (0, 0, 0))


class Raw(Case):
    def test_reads_every_type_in_either_byte_order(self):
        for name, (order, flags) in itertools.product(
            TYPES, {"<": [], ">": ["--big-endian"]}.items()
        ):
            with self.subTest(type=name, order=order):
                array = RECORDS.astype(np.dtype(name).newbyteorder(order))
                path = self.write("in.bin", array.tobytes())
                self.assert_finds(self.peaks(path, "--dtype", name, "--shape", 5, *flags))

    def test_a_file_without_a_shape_is_one_record(self):
        path = self.write("in.bin", b"abc" + RECORDS[0].tobytes())
        self.assert_finds(self.peaks(path, "--dtype", "int16", "--offset", 3), PEAKS[:1])

    def test_skips_the_offset_and_each_record_header(self):
        for offset, header in (7, 3), (200_001, 70_001):
            content = b"\x7f" * offset + b"".join(b"\x7e" * header + r.tobytes() for r in RECORDS)
            flags = (*RAW, "--offset", offset, "--record-header", header)
            with self.subTest(offset=offset, header=header):
                self.assert_finds(self.peaks(self.write("in.bin", content), *flags))
                self.assert_finds(self.peaks("-", *flags, feed=content))


class Streams(Case):
    def test_reads_npy_from_a_pipe_in_either_memory_order(self):
        for order in "CF":
            self.assert_finds(self.peaks("-", feed=npy_bytes(RECORDS.copy(order))))

    def test_reads_a_file_on_standard_input(self):
        with (self.folder / self.save(RECORDS.copy("F"))).open("rb") as file:
            self.assert_finds(self.peaks("-", stdin=file))

    def test_reads_a_named_pipe(self):
        os.mkfifo(self.folder / "fifo")
        # Opened for both, since opening for writing alone would wait with no deadline.
        with (self.folder / "fifo").open("r+b", buffering=0) as fifo:
            process = self.start("fifo", *RAW)
            fifo.write(RECORDS.tobytes())
            seen = read_until(process.stdout.fileno(), lambda text: text.count(b"\n") == 4)
        self.assert_finds(self.finish(process, seen=seen))

    def test_answers_each_record_before_the_next_is_sent(self):
        process = self.start("-", *RAW)
        seen = read_until(process.stdout.fileno(), lambda text: b"\n" in text)
        for record in RECORDS:
            for byte in record.tobytes():
                process.stdin.write(bytes([byte]))
            seen += read_until(process.stdout.fileno(), lambda text: b"\n" in text)
        self.assert_finds(self.finish(process, seen=seen))

    def test_more_records_than_the_ring_holds_come_out_in_order(self):
        for count, length in (20_000, 8), (150, 60_000):
            with self.subTest(count=count, length=length):
                array = np.zeros((count, length), "i4")
                expected = [(r, 1 + r * 397 % (length - 2), r + 1) for r in range(count)]
                for record, index, height in expected:
                    array[record, index] = height
                self.assert_finds(self.peaks("-", "--axis", 1, feed=npy_bytes(array)), expected)

    def test_a_paced_file_gives_the_same_peaks(self):
        self.assert_finds(self.peaks(self.save(RECORDS), "--period", "2ms"))


class StreamsOnGpu(OnGpu, Streams):
    pass


class CutOff(Case):
    def test_npy_gives_its_whole_records_and_then_an_error(self):
        for missing in 1, 10:
            content = npy_bytes(RECORDS)[:-missing]
            for outcome in self.peaks(self.write("in.npy", content)), self.peaks("-", feed=content):
                self.assertEqual(outcome.peaks, PEAKS[:2])
                self.assertEqual(outcome.counts, (2, 2, 0))
                self.assert_ends_in_error(outcome, 2, "cut off after 2 of its 3 records")

    def test_fortran_order_gives_the_records_that_have_their_last_sample(self):
        outcome = self.peaks(self.write("in.npy", npy_bytes(RECORDS.copy("F"))[:-1]))
        self.assertEqual(outcome.peaks, PEAKS[:2])
        self.assert_ends_in_error(outcome, 2, "cut off after 2 of its 3 records")

    def test_raw_gives_its_whole_records_and_then_an_error(self):
        path = self.write("in.bin", RECORDS.tobytes()[:-3])
        for pace in [], ["--period", "1ms"]:
            outcome = self.peaks(path, *RAW, *pace)
            self.assertEqual(outcome.peaks, PEAKS[:2])
            self.assert_ends_in_error(outcome, 2, "record 2", "7 of its 10 bytes", "--shape")

    def test_a_second_array_is_not_passed_over_in_silence(self):
        for order in "CF":
            outcome = self.peaks(self.write("in.npy", npy_bytes(RECORDS.copy(order)) * 2))
            self.assertEqual(outcome.peaks, PEAKS)
            self.assert_ends_in_error(outcome, 2, "goes on after", "one array")
