"""`top`, `set` and `doctor`."""

import os
import re
import signal
import socket
from unittest import mock

import numpy as np
from support import (
    RAW,
    RECORDS,
    WAIT_LIMIT,
    FileCase,
    OnGpu,
    absence_of,
    chain,
    json_lines,
    npy_bytes,
    read_until,
    wait_until,
)


class NamedCase(FileCase):
    """Names lie in the test's own folder."""

    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, HEADRACE_SHM_DIR=str(self.folder / "names")))

    def ask(self, command, *arguments):
        return self.peaks(*arguments, command=command, backend="")

    def counters(self, name="daq"):
        return json_lines(self.ask("top", name, "--json", "--count", 1).out)[0]

    def await_name(self, name="daq"):
        wait_until(lambda: self.ask("top", name, "--count", 1).status == 0)

    def start_named(self, name="daq"):
        run = self.start("-", *RAW, "--name", name)
        self.await_name(name)
        return run

    def feed(self, run, records):
        answered = self.counters()["answered"] + len(records)
        run.stdin.write(records.tobytes())
        wait_until(lambda: self.counters()["answered"] == answered)


class Watching(NamedCase):
    def test_top_shows_each_node_and_the_same_as_json(self):
        run = self.start_named()
        self.feed(run, RECORDS)
        counters = self.counters()
        self.assertEqual([counters[key] for key in ("records", "values", "lost")], [3, 3, 0])
        self.assertGreater(counters["latency"]["p50_ns"], 0)
        nodes = [(node["name"], node["type"], node["records"]) for node in counters["nodes"]]
        self.assertEqual(nodes, [("input", "file", 3), ("peaks", "peaks", 3), ("output", "csv", 3)])

        table = self.ask("top", "--count", 2, "--interval", 0.05).out
        self.assertIn(f"daq on {self.backend}", table)
        self.assertEqual(table.count("3 records, 3 answered, 0 dropped, 0 lost"), 2)
        self.assertRegex(table, r"\npeaks +0 +0/\d+ +0 +\S.* 100% +0% +0%\noutput .*\n\Z")
        self.assert_finds(self.finish(run))

    def test_set_changes_the_records_that_follow(self):
        run = self.start_named()
        self.feed(run, RECORDS)
        change = self.ask("set", "daq", "peaks.height=6.5", "peaks.rel-height=1")
        self.assertEqual((change.status, change.out), (0, "version 1\n"), change.err)
        rows = self.finish(run, RECORDS.tobytes()).rows
        found = [(row["height"], row["width"]) for row in rows]
        self.assertEqual(found, [(5, 1), (6, 1), (7, 1), (7, 2)])

    def test_busy_stage_is_seen_working(self):
        self.save(np.random.default_rng(1).integers(0, 100, (4, 50_000), "i2"))
        self.start("in.npy", "--prominence", 99, "--repeat", "forever", "--name", "daq", "-o", "o")
        self.await_name()
        wait_until(lambda: self.counters()["nodes"][1]["working_ns"] > 0)


class WatchingOnGpu(OnGpu, Watching):
    pass


class ControlRequests(NamedCase):
    def test_bad_change_is_refused_whole_and_the_run_goes_on(self):
        run = self.start_named()
        for change, words in [
            ("peaks.hieght=6", "did you mean height?"),
            ("peaks.width=wide", '"wide"'),
            ("peak.height=6", "did you mean peaks?"),
            ("height=6.5", "NODE.PARAMETER=VALUE"),
            ("peaks.height=8", "twice"),
        ]:
            outcome = self.ask("set", "daq", "peaks.height=7", change)
            self.assertEqual((outcome.status, outcome.out), (2, ""))
            self.assertIn(words, outcome.err)
        self.assert_finds(self.finish(run, RECORDS.tobytes()))

    def test_file_in_a_change_is_found_from_where_set_runs(self):
        (self.folder / "away").mkdir()
        text = '[run]\nname = "daq"\n' + chain('type = "fir"\ntaps = [1]').replace(
            'path = "in.npy"', 'path = "-"\ndtype = "int16"\nshape = 5'
        )
        connect = re.search("connect.*\n", text)[0]
        self.write("away/p.toml", (connect + text.replace(connect, "")).encode())
        run = self.start("away/p.toml", command="run")
        self.await_name()
        self.write("taps.npy", npy_bytes(np.array([3.0])))
        self.assertEqual(self.ask("set", "daq", "stage.taps=taps.npy").err, "")
        self.assert_gives(self.finish(run, RECORDS.tobytes()), 3 * RECORDS)

    def test_top_follows_a_run_to_its_end(self):
        run = self.start_named()
        top = self.start("--json", "--interval", 0.01, command="top", backend="")
        seen = read_until(top.stdout.fileno(), lambda text: text.count(b"\n") >= 2)
        self.finish(run)
        outcome = self.finish(top, seen=seen)
        self.assertEqual((outcome.status, outcome.err), (0, "the run daq has ended\n"))
        times = [counters["elapsed_ns"] for counters in json_lines(outcome.out)]
        self.assertEqual(times, sorted(times))

    def test_missing_taken_and_bad_names_are_refused(self):
        self.assert_refused(self.ask("top"), "--name")
        self.start_named("a")
        self.start_named("b")
        self.assert_refused(self.ask("top"), "a, b")
        self.assert_refused(self.ask("top", "c"), "named c", "a, b")
        self.write("kept.csv", b"kept")
        self.assert_refused(self.peaks("in.npy", "--name", "a", "-o", "kept.csv"), "in use")
        self.assertEqual((self.folder / "kept.csv").read_text(), "kept")
        self.assert_refused(self.peaks("in.npy", "--name", "../a"), "cannot name a run")

    def test_name_of_a_killed_run_is_free(self):
        run = self.start_named()
        run.send_signal(signal.SIGKILL)
        run.wait(WAIT_LIMIT)
        self.assert_refused(self.ask("top", "daq"), "no run")
        self.assert_finds(self.peaks("in.npy", "--name", "daq"))

    def test_other_versions_and_nonsense_get_an_answer_and_change_nothing(self):
        run = self.start_named()
        for request, words in [
            (b"headrace 1 counters\n", b"one release"),
            (b"headrace 2 set\n" + b"l\1\0\0\0\0\0\0\0" * 1000, b"cannot read"),
            (b"headrace 2 dance\n", b"knows no request"),
        ]:
            with socket.socket(socket.AF_UNIX) as caller:
                caller.settimeout(WAIT_LIMIT)
                caller.connect(str(self.folder / "names/daq.run"))
                caller.sendall(request)
                caller.shutdown(socket.SHUT_WR)
                self.assertRegex(caller.recv(1000), b"^headrace 2 failed\n.*" + words)
        with socket.socket(socket.AF_UNIX) as silent:
            silent.connect(str(self.folder / "names/daq.run"))
            self.assert_finds(self.finish(run, RECORDS.tobytes()))


class Doctor(FileCase):
    topics = ("GPU", "locked memory", "UDP buffer", "cores")

    def test_each_topic_has_a_verdict_and_advice(self):
        outcome = self.peaks(command="doctor")
        self.assertEqual((outcome.status, outcome.err), (0, ""))
        for topic in self.topics:
            self.assertRegex(outcome.out, rf"(?m)^(ok|WARNING) +{topic} +\S.*\n {{23}}\S")
        self.assertRegex(outcome.out, rf"round trip +p50 [\d.]+ us.* on {self.backend}")
        self.assertNotIn("`", outcome.out)

    def test_missing_gpu_fails_only_if_it_is_asked_for(self):
        if not absence_of("cuda"):
            self.skipTest("optional: there is a GPU")
        outcome = self.peaks(command="doctor", backend="cuda")
        self.assertEqual(outcome.status, 1)
        self.assertRegex(outcome.out, "FAILED +round trip +cannot use CUDA")


class DoctorOnGpu(OnGpu, Doctor):
    topics = (*Doctor.topics, "driver", "link", "watchdog", "other users")
