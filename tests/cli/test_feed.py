"""`headrace feed`, and the example of a producer in C."""

import re
import signal
import subprocess

import numpy as np
from shm_support import ShmCase
from support import BINARY, PEAKS, RAW, RECORDS, ROOT, WAIT_LIMIT


class Feed(ShmCase):
    def test_the_feed_may_start_first(self):
        feed = self.start_feed("in.npy", "shm:x")
        self.await_line(feed, "waiting for a run at shm:x")
        self.assert_finds(self.peaks("shm:x"))
        outcome = self.finish(feed)
        self.assertEqual((outcome.status, outcome.err), (0, "3 records, 0 lost\n"))

    def test_files_follow_one_another_until_one_closes_the_stream(self):
        run = self.start_waiting("shm:x")
        self.assertEqual(self.feed("in.npy", "shm:x", "--records", 1, "--keep-open").status, 0)
        self.assert_refused(self.feed("in.npy", "shm:x", "--shape", 15), "of 5 int16, not 15 int16")
        raw = self.write("in.raw", RECORDS[1:].astype(">i2").tobytes())
        self.assertEqual(self.feed(raw, "shm:x", *RAW, "--big-endian").status, 0)
        self.assert_finds(self.finish(run))

    def test_a_frame_reaches_centroid(self):
        frame = np.zeros((4, 4), "u2")
        frame[1, 2] = 7
        run = self.start_waiting("shm:x", command="centroid")
        self.assertEqual(self.feed(self.save(frame), "shm:x", "--as-frames").status, 0)
        self.assertEqual([(row["x"], row["y"]) for row in self.finish(run).rows], [(2, 1)])

    def test_a_killed_feed_is_noticed_and_another_carries_on(self):
        run = self.start_waiting("shm:x")
        feed = self.start_feed("-", "shm:x", *RAW)
        feed.stdin.write(RECORDS.tobytes()[:13])
        seen = self.await_rows(run, 1)
        feed.kill()
        self.await_line(run, f"process {feed.pid}, has left")
        self.assertEqual(self.feed(self.save(RECORDS[1:]), "shm:x").status, 0)
        self.assert_finds(self.finish(run, seen=seen))

    def test_a_paced_feed_counts_what_finds_the_ring_full(self):
        run = self.start_waiting("shm:x")
        feed = self.start_feed("-", "shm:x", *RAW, "--period", "1us")
        feed.stdin.write(RECORDS[0].tobytes())
        seen = self.await_rows(run, 1)
        run.send_signal(signal.SIGSTOP)
        fed = self.finish(feed, np.tile(RECORDS, (333, 1)).tobytes())
        run.send_signal(signal.SIGCONT)
        lost = int(re.fullmatch(r"1000 records, (\d+) lost", fed.last_line)[1])
        self.assertEqual(fed.status, 1)
        self.assertEqual(self.finish(run, seen=seen).counts, (1000, 1000 - lost, lost))

    def test_ctrl_c_ends_the_wait_for_a_run_and_closes_a_stream(self):
        alone = self.start_feed("in.npy", "shm:x")
        self.await_line(alone, "waiting for a run")
        alone.send_signal(signal.SIGINT)
        self.assertEqual(alone.wait(WAIT_LIMIT), 130)

        run = self.start_waiting("shm:x")
        feed = self.start_feed("in.npy", "shm:x", "--period", "3600s")
        seen = self.await_rows(run, 1)
        feed.send_signal(signal.SIGINT)
        self.assertEqual(feed.wait(WAIT_LIMIT), 130)
        self.assert_finds(self.finish(run, seen=seen), PEAKS[:1])

    def test_the_simulator_plays_until_the_run_stops(self):
        run = self.start_waiting("shm:x", "--ranges", "1000-1599", "--prominence", 300)
        feed = self.start_feed("--simulate", "shm:x")
        seen = self.await_rows(run, 4)
        run.send_signal(signal.SIGINT)
        self.assertEqual([peak[0] for peak in self.finish(run, seen=seen).peaks[:4]], [0, 0, 1, 1])
        self.assert_ends_in_error(self.finish(feed), 1, "the run has stopped")

    def test_bad_arguments_are_refused_without_a_run(self):
        self.assert_refused(self.feed("in.npy"), "FILE shm:NAME")
        self.assert_refused(self.feed("in.npy", "shm:x", "--simulate"), "FILE shm:NAME")
        self.assert_refused(self.feed("none.npy", "shm:x"), "none.npy")
        self.assert_refused(self.feed("in.npy", "shm:"), "cannot name")
        self.assert_refused(self.feed("in.npy", "shm:x", "--records", "-1"), "not a count")

    def test_the_c_example_accounts_for_every_record(self):
        text = (ROOT / "examples/11_producer.toml").read_text()
        run = self.start_file(text.replace('"digitizer"', '"digitizer"\ndepth = 8'))
        command = [BINARY.with_name("example_producer"), "1000", "0.05"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=WAIT_LIMIT)
        lost = int(re.search(r"^50 records, (\d+) lost$", done.stdout, re.MULTILINE)[1])
        self.assertRegex(self.finish(run).err, rf"50 records, \d+ values, {lost} lost")
        # Noise gives a few pulses two tops.
        self.assertEqual(len(np.load(self.folder / "peaks.npy")) // (50 - lost), 40)
