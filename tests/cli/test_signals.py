"""Hang-ups, a stalled standard error, and inputs that never speak."""

import fcntl
import os
import signal

from shm_support import ShmCase
from support import PEAKS, RAW, RECORDS, WAIT_LIMIT, OnGpu, OnOpenCl, json_lines, wait_until


class SignalCase(ShmCase):
    def stalled_pipe(self):
        """The two ends of a full pipe."""
        ends = os.pipe()
        for end in ends:
            self.addCleanup(os.close, end)
        os.write(ends[1], b"." * fcntl.fcntl(ends[1], fcntl.F_GETPIPE_SZ))
        return ends

    def start_and_answer_three(self, *arguments, **options):
        run = self.start("-", *RAW, *arguments, **options)
        run.stdin.write(RECORDS.tobytes())
        return run, self.await_rows(run, 3)

    def assert_ends_by(self, process, number):
        process.send_signal(number)
        self.assertEqual(process.wait(WAIT_LIMIT), 128 + number)


class Signals(SignalCase):
    def test_a_hang_up_gives_the_summary(self):
        run, seen = self.start_and_answer_three()
        self.assert_ends_by(run, signal.SIGHUP)
        outcome = self.finish(run, seen=seen)
        self.assertEqual((outcome.peaks, outcome.counts), (PEAKS, (3, 3, 0)))

    def test_one_sigterm_ends_a_run_whose_standard_error_is_stalled(self):
        arguments = "--name", "daq", "--report", "r.html"
        run, _ = self.start_and_answer_three(*arguments, stderr=self.stalled_pipe()[1])
        self.assert_ends_by(run, signal.SIGTERM)
        self.assertTrue((self.folder / "r.html").read_text().endswith("</pre>\n"))
        self.assertEqual(list((self.folder / "shm").iterdir()), [])

    def test_log_lines_wait_for_a_stalled_standard_error_and_records_do_not(self):
        reader, writer = self.stalled_pipe()
        run = self.start("shm:x", stderr=writer)
        producer = self.producer()
        producer.send(*RECORDS)
        producer.call("close")
        self.await_rows(run, 3)
        run.stderr = self.enter(os.fdopen(reader, "rb", closefd=False))
        self.assertRegex(self.await_line(run, "latency"), "(?s)waiting for a.*3 records")
        self.assertEqual(run.wait(WAIT_LIMIT), 0)


class SignalsOnGpu(OnGpu, Signals):
    pass


class SignalsOnOpenCl(OnOpenCl, Signals):
    pass


class OtherEndings(SignalCase):
    def test_a_hang_up_is_ignored_under_nohup(self):
        self.addCleanup(signal.signal, signal.SIGHUP, signal.signal(signal.SIGHUP, signal.SIG_IGN))
        run, seen = self.start_and_answer_three()
        run.send_signal(signal.SIGHUP)
        outcome = self.finish(run, RECORDS.tobytes(), seen)
        self.assertEqual((outcome.status, outcome.counts), (0, (6, 6, 0)))

    def test_a_hang_up_makes_feed_close_the_stream(self):
        run = self.start_waiting("shm:x")
        feed = self.start_feed("in.npy", "shm:x", "--period", "3600s")
        seen = self.await_rows(run, 1)
        self.assert_ends_by(feed, signal.SIGHUP)
        self.assertIn("1 record, 0 lost", self.finish(feed).err)
        self.assert_finds(self.finish(run, seen=seen), PEAKS[:1])

    def test_a_signal_ends_the_wait_for_a_producer_and_frees_the_names(self):
        run = self.start_waiting("shm:x", "--name", "daq")
        self.assert_ends_by(run, signal.SIGTERM)
        self.assertEqual(self.finish(run).counts, (0, 0, 0))
        self.assertEqual(list((self.folder / "shm").iterdir()), [])

    def test_the_idle_timeout_fires_if_nothing_ever_comes(self):
        os.mkfifo(self.folder / "fifo")
        for source in "shm:x", "fifo", "-":
            for layout in (), RAW:
                with self.subTest(source=source, layout=layout):
                    run = self.start(source, *layout, "--idle-timeout", "50ms")
                    run.wait(WAIT_LIMIT)
                    self.assert_ends_in_error(self.finish(run), 1, "input: no record came")

    def test_a_named_pipe_waits_for_a_writer_that_comes_after_the_start(self):
        os.mkfifo(self.folder / "fifo")
        run = self.start("fifo", *RAW, "--name", "daq")

        def look():
            return self.peaks("daq", "--json", "--count", 1, command="top", backend="").out

        wait_until(look)
        self.assertEqual(json_lines(look())[0]["records"], 0)
        self.write("fifo", RECORDS.tobytes())
        self.assert_finds(self.finish(run))
