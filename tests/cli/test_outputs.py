"""The CSV, the summary, the progress line, and outputs that fail."""

import os
import pty
from pathlib import Path

import numpy as np
from support import HEADER, RAW, RECORDS, Case, OnGpu, absence_of, npy_bytes, read_until


class Results(Case):
    def test_prints_a_header_and_a_row_for_each_peak(self):
        outcome = self.peaks(self.save(np.array([0, 1, 5, 5, 5, 5, 1, 0], "u1")))
        self.assertEqual(outcome.out, f"{HEADER}\n0,0,3,5,5,4.25,1.375,5.625,20,0\n")

    def test_numbers_lose_no_digits(self):
        for dtype, heights in {
            "f8": [0.1 + 0.2, 1 / 3, 2.0**53 + 2, 1.2345678901234567e-300, 1e300],
            "f4": [0.1, 16777216, 3e38],
            "u4": [16777217, 2**32 - 1],
            "i8": [2**53 - 1],
        }.items():
            with self.subTest(dtype=dtype):
                array = np.zeros((len(heights), 3), dtype)
                array[:, 1] = heights
                expected = [(r, 1, float(height)) for r, height in enumerate(array[:, 1])]
                self.assert_finds(self.peaks(self.save(array)), expected)

    def test_summary_has_back_end_counts_and_latency_and_no_progress(self):
        outcome = self.peaks(self.save(RECORDS), "--period", "150ms")
        time = r"[\d.]+ [um]s"
        self.assertRegex(
            outcome.err,
            rf"\Aback end: {self.backend} [ -~]*\n3 records, 3 peaks, 0 lost\n"
            rf"latency: p50 {time}, p99 {time}, p99\.9 {time}, max {time}\n\Z",
        )


class ResultsOnGpu(OnGpu, Results):
    pass


class Summary(Case):
    def test_auto_says_which_back_end_it_took(self):
        outcome = self.peaks(self.save(RECORDS), backend="")
        self.assert_finds(outcome)
        self.assertRegex(outcome.err, r"back end: cpu .* ends before a GPU would have started")
        outcome = self.peaks(
            "-", "--period", "1ms", feed=(self.folder / "in.npy").read_bytes(), backend="auto"
        )
        self.assertIn("back end: " + ("cpu" if absence_of("cuda") else "cuda"), outcome.err)
        self.assertNotIn("would have started", outcome.err)

    def test_counts_peaks_over_the_cap_and_records_with_nan(self):
        array = np.array([0, 1, 0, 2, 0, 3, 0, np.nan])
        outcome = self.peaks(self.save(array), "--max-peaks", 1)
        self.assertIn("\n1 record, 1 peak, 0 lost\n", outcome.err)
        self.assertIn("\n2 peaks left out over the cap\n", outcome.err)
        self.assertIn("\n1 record with NaN samples\n", outcome.err)

    def test_a_terminal_shows_progress_and_then_the_summary_in_its_place(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        process = self.start("-", *RAW, stderr=terminal)
        process.stdin.write(RECORDS.tobytes())
        progress = read_until(screen, lambda text: b"3 peaks, 0 lost" in text)
        self.assertIn(b"\r3 records (", progress)
        self.assertNotIn(b"\n", progress)
        self.assert_finds(self.finish(process))
        self.assertIn(b"\r\x1b[Kback end: ", read_until(screen, lambda text: b"latency" in text))

    def test_progress_never_breaks_into_rows_on_the_same_terminal(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        self.start(self.save(RECORDS), "--period", "150ms", stdout=terminal, stderr=terminal)
        self.assertNotIn(b"\x1b", read_until(screen, lambda text: b"latency" in text))


class OutputFile(Case):
    def test_replaces_what_the_file_held(self):
        self.write("out.csv", b"old\n" * 1000)
        outcome = self.peaks(self.save(RECORDS), "-o", "out.csv")
        self.assertEqual((outcome.status, outcome.out), (0, ""))
        self.assertEqual((self.folder / "out.csv").read_text(), self.peaks("in.npy").out)

    def test_a_refused_run_leaves_the_file_as_it_was(self):
        self.write("out.csv", b"old")
        self.assert_refused(self.peaks(self.save(RECORDS), "-o", "out.csv", "--ranges", "0-9"))
        self.assertEqual((self.folder / "out.csv").read_text(), "old")

    def test_never_overwrites_the_input_under_any_name(self):
        source = self.folder / self.save(RECORDS)
        (self.folder / "soft").symlink_to(source)
        (self.folder / "hard").hardlink_to(source)
        for name in "in.npy", "./in.npy", "soft", "hard":
            self.assert_refused(self.peaks("in.npy", "-o", name), name, "also the input")
        with source.open("rb") as file:
            self.assert_refused(self.peaks("-", "-o", "in.npy", stdin=file), "also the input")
        with source.open("ab") as file:
            self.assert_refused(self.peaks("in.npy", stdout=file), "also the input")
        self.assertEqual(source.read_bytes(), npy_bytes(RECORDS))

    def test_a_missing_folder_is_refused(self):
        outcome = self.peaks(self.save(RECORDS), "-o", "nowhere/out.csv")
        self.assert_refused(outcome, "nowhere/out.csv", "check the path")

    def test_a_full_disk_fails_the_run(self):
        outcome = self.peaks(self.save(RECORDS), "-o", "/dev/full")
        self.assert_ends_in_error(outcome, 1, "/dev/full", "No space left")
        with Path("/dev/full").open("wb") as full:
            outcome = self.peaks("in.npy", stdout=full)
        self.assert_ends_in_error(outcome, 1, "standard output", "No space left")

    def test_a_closed_pipe_ends_an_endless_run(self):
        process = self.start("/dev/urandom", *RAW)
        read_until(process.stdout.fileno(), lambda text: text.count(b"\n") > 1)
        process.stdout.close()
        process.stdout = None
        self.assert_ends_in_error(self.finish(process), 1, "standard output", "closed")
