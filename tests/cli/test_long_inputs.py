"""Files that are longer than memory, and files that repeat."""

import os
import re
import signal
from pathlib import Path

import numpy as np
from support import (
    PEAKS,
    RAW,
    RECORDS,
    WAIT_LIMIT,
    FileCase,
    chain,
    npy_bytes,
    npy_header,
    read_until,
)

LENGTH = 2**20
RECORD_BYTES = 4 * LENGTH


def passes(count):
    return [(number, *PEAKS[number % 3][1:]) for number in range(3 * count)]


class Streaming(FileCase):
    def save_sparse(self, records):
        """All zeros, but for one peak in the last record."""
        with (self.folder / "in.npy").open("wb") as file:
            file.write(npy_header((records, LENGTH), "<i4"))
            file.truncate(file.tell() + records * RECORD_BYTES)
            file.seek(4 - RECORD_BYTES, os.SEEK_END)
            file.write(b"\7")

    def peak_memory(self, name, records, *flags):
        """Once the file has been read. The exit status's figure would count this process's too."""
        # The address sanitizer would keep what is freed.
        variables = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"}
        process = self.start(name, *flags, "--repeat", "forever", env=os.environ | variables)
        seen = read_until(process.stdout.fileno(), lambda text: text.count(b"\n") > 1)
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.send_signal(signal.SIGINT)
        self.assertEqual(self.finish(process, seen=seen).peaks[0], (records - 1, 1, 7))
        return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024

    def test_ten_times_the_input_takes_no_more_memory(self):
        def memory_for(records):
            self.save_sparse(records)
            return self.peak_memory("in.npy", records, "--ranges", "0-99")

        self.assertLess(memory_for(100), memory_for(10) + RECORD_BYTES)

    def test_nor_does_a_segmented_export(self):
        def memory_for(records):
            segment = "".join(f"{i}.{'0' * 40},0\n" for i in range(2**15))
            text = "t,v\n" + segment * (records - 1) + segment.replace("0\n2.", "7\n2.")
            return self.peak_memory(self.write("in.csv", text.encode()), records)

        self.assertLess(memory_for(10), memory_for(2) + 2 * RECORD_BYTES)

    def test_a_terabyte_gets_a_small_ring_in_which_reading_runs_ahead(self):
        self.save_sparse(2**18)
        plan = self.check(chain('type = "peaks"\nranges = "0-99"'))
        slots = int(re.findall(r"card -> stage .* (\d+) slots", plan.out)[0])
        self.assertIn(slots, range(2, 9))


class Repeat(FileCase):
    def test_numbers_run_on_through_each_pass(self):
        headed = b"".join(b"hh" + record.tobytes() for record in RECORDS)
        for content, flags in (
            (npy_bytes(RECORDS), ()),
            (npy_bytes(RECORDS), ("--period", "1ms")),
            (npy_bytes(np.asfortranarray(RECORDS)), ()),
            (b"abc" + headed, (*RAW, "--offset", 3, "--record-header", 2)),
            (b"P5 5 3 255\n" + RECORDS.astype("u1").tobytes(), ("--shape", 5)),
            ("\n".join(map(str, RECORDS.ravel())).encode(), ("--shape", 5)),
        ):
            with self.subTest(content=content[:12], flags=flags):
                self.assert_finds(
                    self.peaks(self.write("in", content), *flags, "--repeat", 3), passes(3)
                )

    def test_a_file_node_takes_a_count(self):
        outcome = self.run_file(chain().replace('"in.npy"', '"in.npy"\nrepeat = 2'))
        self.assert_gives(outcome, np.vstack([RECORDS, RECORDS]) + 1)

    def test_standard_input_repeats_from_where_it_stood_in_its_file(self):
        with (self.folder / self.write("in", b"abc" + npy_bytes(RECORDS))).open("rb", 0) as file:
            file.seek(3)
            self.assert_finds(self.peaks("-", "--repeat", 2, stdin=file), passes(2))

    def test_forever_lasts_until_ctrl_c(self):
        process = self.start("in.npy", "--repeat", "forever")
        seen = read_until(process.stdout.fileno(), lambda text: text.count(b"\n") > 3000)
        process.send_signal(signal.SIGINT)
        outcome = self.finish(process, seen=seen)
        self.assertEqual((outcome.status, outcome.peaks[:3000]), (130, passes(1000)))

    def test_an_empty_file_ends_even_forever(self):
        self.assert_finds(self.peaks(self.write("in", b""), *RAW, "--repeat", "forever"), [])

    def test_a_raw_dark_frame_is_not_repeated(self):
        flags = "--dtype", "int16", "--shape", "3x5", "--dark", self.write("dark.raw", bytes(30))
        name = self.write("in.raw", RECORDS.tobytes())
        outcome = self.peaks(name, *flags, "--repeat", 2, command="centroid")
        self.assertEqual([row["flux"] for row in outcome.rows], [18, 18])

    def test_a_pipe_is_refused_before_it_is_read(self):
        process = self.start("-", "--repeat", 2)
        process.wait(WAIT_LIMIT)
        self.assert_refused(self.finish(process), "pipe", "--repeat")

    def test_a_bad_count_is_refused(self):
        for count in "0", "-1", "1.5", "always":
            self.assert_refused(self.peaks("in.npy", f"--repeat={count}"), "--repeat", "forever")
