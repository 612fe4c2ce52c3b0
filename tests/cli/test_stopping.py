"""Ctrl-C in every state of a run, and records that a paced input loses."""

import os
import select
import signal

import numpy as np
from support import PEAKS, RAW, RECORDS, WAIT_LIMIT, Case, OnGpu, OnOpenCl, read_until, wait_until


class Stopping(Case):
    def start_and_fall_silent(self, content, rows):
        process = self.start("-", *RAW)
        process.stdin.write(content)
        return process, read_until(process.stdout.fileno(), lambda text: text.count(b"\n") > rows)

    def interrupt(self, process, seen=b"", number=signal.SIGINT):
        """The process must end while its input is still open and its output unread."""
        process.send_signal(number)
        self.assertEqual(process.wait(WAIT_LIMIT), 128 + number)
        return self.finish(process, seen=seen)

    def test_three_records_then_silence_then_ctrl_c_gives_three_results(self):
        outcome = self.interrupt(*self.start_and_fall_silent(RECORDS.tobytes(), 3))
        self.assertEqual(outcome.peaks, PEAKS)
        self.assertEqual(outcome.counts, (3, 3, 0))

    def test_ctrl_c_before_any_record_gives_a_summary(self):
        self.assertEqual(self.interrupt(*self.start_and_fall_silent(b"", 0)).counts, (0, 0, 0))

    def test_ctrl_c_in_the_middle_of_a_record_is_no_error(self):
        outcome = self.interrupt(*self.start_and_fall_silent(RECORDS.tobytes()[:-3], 2))
        self.assertEqual(outcome.counts, (2, 2, 0))
        self.assertNotIn("headrace:", outcome.err)

    def test_sigterm_stops_as_ctrl_c_does(self):
        process, seen = self.start_and_fall_silent(RECORDS.tobytes(), 3)
        self.assertEqual(self.interrupt(process, seen, signal.SIGTERM).counts, (3, 3, 0))

    def test_ctrl_c_ends_the_wait_for_a_long_period(self):
        process = self.start(self.save(RECORDS), "--period", "3600s")
        seen = read_until(process.stdout.fileno(), lambda text: text.count(b"\n") > 1)
        outcome = self.interrupt(process, seen)
        self.assertEqual(outcome.peaks, PEAKS[:1])
        self.assertEqual(outcome.counts, (1, 1, 0))

    def test_ctrl_c_ends_the_wait_for_a_npy_header(self):
        os.mkfifo(self.folder / "fifo")
        with (self.folder / "fifo").open("r+b", buffering=0) as fifo:
            fifo.write(b"\x93NUM")
            process = self.start("fifo")
            wait_until(lambda: not select.select([fifo], [], [], 0)[0])
            self.assertEqual(self.interrupt(process).out, "")

    def test_ctrl_c_with_a_full_ring_and_no_reader_accounts_for_every_record(self):
        process = self.start("-", *RAW)
        seen = read_until(process.stdout.fileno(), lambda text: b"\n" in text)
        # The input backs up only once the output pipe and both rings are full.
        while select.select([], [process.stdin], [], 1)[1]:
            process.stdin.write(RECORDS.tobytes() * 100)
        outcome = self.interrupt(process, seen)
        records, _, lost = outcome.counts
        self.assertGreater(lost, 0)
        self.assertTrue(outcome.out.endswith("\n"))
        self.assertEqual([row["record"] for row in outcome.rows], list(range(records - lost)))

    def test_a_paced_input_loses_what_finds_the_ring_full_and_counts_it(self):
        count = 90_000
        process = self.start("-", *RAW, "--period", "1us")
        # All is taken though nothing is read, since a paced input never waits.
        unsent = memoryview(np.tile(RECORDS, (count // 3, 1)).tobytes())
        while unsent:
            self.assertTrue(select.select([], [process.stdin], [], WAIT_LIMIT)[1])
            unsent = unsent[process.stdin.write(unsent[: select.PIPE_BUF]) :]
        outcome = self.finish(process)
        records, peaks, lost = outcome.counts
        self.assertEqual((outcome.status, records), (1, count))
        self.assertGreater(lost, 0)
        self.assertEqual((len(outcome.rows), peaks), (count - lost, count - lost))
        # A lost record leaves a gap in the numbers, so the others keep theirs.
        for record, index, _ in outcome.peaks:
            self.assertEqual(index, record % 3 + 1)


class StoppingOnGpu(OnGpu, Stopping):
    pass


class StoppingOnOpenCl(OnOpenCl, Stopping):
    pass
