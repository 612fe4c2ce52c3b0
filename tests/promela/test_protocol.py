"""Searches every state of the protocol's models with Spin, and then each with a bug planted."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).parent
TIMEOUT_S = 120
DEADLOCK = "invalid end state"
NEVER_FINISHES = "acceptance cycle"


def broken(promise):
    return f"assertion violated {promise}"


class Model:
    """The tests of one model. `bugs` gives the error that each planted bug must cause."""

    file: str
    bugs: tuple[tuple[str, str], ...]
    # Only a long search repays the optimiser's time.
    optimisation = "-O0"

    @classmethod
    def setUpClass(cls):
        if not shutil.which("spin"):
            raise unittest.SkipTest("spin is not installed")
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        for source in HERE.glob("*.pml"):
            shutil.copy(source, cls.folder)
        cls.text = (HERE / cls.file).read_text()
        cls.has_claim = "\nltl " in cls.text
        cls.execute("spin", "-DBUG_FROM_ENVIRONMENT", "-a", cls.file)
        # NFAIR=3 makes room for the fairness of up to 10 processes.
        compiler = os.environ.get("CC", "cc")
        cls.execute(compiler, cls.optimisation, "-w", "-DNFAIR=3", "pan.c", "-o", "pan")

    @classmethod
    def execute(cls, *command, **variables):
        done = subprocess.run(
            command,
            cwd=cls.folder,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=TIMEOUT_S,
        )
        if done.returncode != 0:
            raise AssertionError(f"{command} ended with {done.returncode}:\n{done.stdout}")
        return done.stdout

    def search(self, bug=None, *, cycles=False, depth=1_000_000):
        number = re.search(rf"(?m)^#define {bug} (\d+)$", self.text)[1] if bug else "0"
        fair_cycles = ["-a", "-f"] if cycles else []
        return self.execute("./pan", "-n", "-w20", f"-m{depth}", *fair_cycles, BUG=number)

    def assert_clean_and_exhaustive(self, report):
        self.assertRegex(report, r"errors: 0\b")
        self.assertIn("Full statespace search", report)
        self.assertNotRegex(report, r"(?i)too small|not completed|out of memory|error:")

    def assert_fails(self, bug, error):
        report = self.search(bug, cycles=error == NEVER_FINISHES)
        self.assertIn(f"pan:1: {error} (at depth", report)

    def test_no_state_breaks_a_promise(self):
        report = self.search(cycles=self.has_claim)
        self.assert_clean_and_exhaustive(report)
        self.assertRegex(report, r"assertion violations\s+\+")
        liveness = r"cycles\s+\+ \(fairness enabled\)" if self.has_claim else r"end states\s+\+"
        self.assertRegex(report, liveness)

    def test_each_planted_bug_is_caught(self):
        planted = set(re.findall(r"planted\((\w+)\)", self.text))
        self.assertEqual({bug for bug, _ in self.bugs}, planted)
        for bug, error in self.bugs:
            with self.subTest(bug):
                self.assert_fails(bug, error)


class Ring(Model, unittest.TestCase):
    file = "ring.pml"
    bugs = (
        ("RELEASE_BEFORE_READ", broken("body_is_fresh")),
        ("FIRST_STAMP_ONLY", broken("head_is_whole")),
        ("NO_ACQUIRE", broken("body_is_fresh")),
        ("NO_FENCE", broken("body_is_fresh")),
        ("FIRST_READER_ONLY", broken("body_is_fresh")),
        ("FRESH_MEMORY_MATCHES", broken("head_is_whole")),
        ("RELEASE_FALLS_SHORT", DEADLOCK),
    )

    def test_search_that_is_cut_short_does_not_pass(self):
        with self.assertRaisesRegex(AssertionError, "too small"):
            self.assert_clean_and_exhaustive(self.search(depth=10))


class Lease(Model, unittest.TestCase):
    file = "lease.pml"
    optimisation = "-Og"
    bugs = (
        ("RESULT_NOT_SAVED", broken("result_is_next")),
        ("SENDING_NOT_SAVED", broken("runs_once")),
        ("WAIT_MISSES_STOP", NEVER_FINISHES),
        ("LEAVES_BEFORE_POLLING", NEVER_FINISHES),
        ("NO_SUCCESSOR", NEVER_FINISHES),
        ("END_NOT_PASSED_ON", NEVER_FINISHES),
        ("COUNTED_BEFORE_SENT", broken("counts_are_true")),
        ("ONE_REPLICA_ENDS_ROLE", broken("drained_is_true")),
        ("STOP_NOT_PASSED_ON", NEVER_FINISHES),
        ("NOT_HELD_BACK", broken("late_launch_is_idle")),
        ("COUNTS_NOT_CLEARED", NEVER_FINISHES),
        ("TURNED_AWAY_UNCOUNTED", NEVER_FINISHES),
    )


class MultiBlockTeam(Model, unittest.TestCase):
    file = "team_barrier.pml"
    bugs = (
        ("BARRIER_MISSES_STOP", NEVER_FINISHES),
        ("LEASE_ENDS_BARRIER", NEVER_FINISHES),
        ("NO_ACQUIRE", broken("job_is_fresh")),
        ("NO_RELEASE", broken("job_is_fresh")),
        ("NO_BARRIER_AFTER_LEAVE_JOB", broken("job_is_fresh")),
    )


class Close(Model, unittest.TestCase):
    file = "close.pml"
    bugs = (
        ("CLOSE_IGNORES_LOCK", broken("end_is_last")),
        ("STOP_DOES_NOT_DRAIN", broken("all_are_answered")),
        ("DRAIN_IGNORES_RING", broken("all_are_answered")),
        ("CLOSE_NOT_ASKED_AGAIN", broken("end_is_last")),
    )


class Exchange(Model, unittest.TestCase):
    file = "exchange.pml"
    bugs = (
        ("ONE_SET_OF_WORDS", DEADLOCK),
        ("COUNT_NOT_SAVED", broken("part_is_fresh")),
        ("ONE_BUFFER", broken("part_is_fresh")),
        ("PARITY_NOT_FLIPPED", broken("part_is_fresh")),
        ("RELEASE_BEFORE_FOLLOWERS", broken("slot_is_unread")),
        ("LEADER_SENDS_FIRST", broken("part_is_fresh")),
        ("AWAITS_AGAIN_AFTER_PASS", DEADLOCK),
        ("FOLLOWERS_NOT_TOLD", DEADLOCK),
        ("NO_OPENING_BARRIER", broken("target_is_ready")),
        ("STOP_ENDS_WAIT", broken("target_is_running")),
    )


class Broadcast(Model, unittest.TestCase):
    file = "broadcast.pml"
    bugs = (
        ("NO_BARRIER_AFTER_PUTS", broken("value_is_fresh")),
        ("PLACE_REUSED_AT_ONCE", broken("value_is_fresh")),
    )


class Cluster(Model, unittest.TestCase):
    file = "cluster.pml"
    optimisation = "-Og"
    bugs = (
        ("NO_SECOND_LOOK", broken("all_or_none")),
        ("ADMISSION_NOT_FENCED", broken("all_or_none")),
        ("ADMITS_BEFORE_ALL_ARRIVE", broken("cancel_returns")),
        ("SUPERVISOR_LOADS_FIRST", broken("launches_take_turns")),
        ("HOST_LOADS_FIRST", broken("launches_take_turns")),
        ("HOST_DOES_NOT_WAIT", broken("launches_take_turns")),
        ("HOST_WAITS_FOR_ALL", broken("cancel_returns")),
        ("WAITS_NOT_ENDED", broken("no_block_waits")),
        ("SIGNALS_SHARED", broken("run_goes_on")),
        ("NUMBERS_NOT_TAKEN_BACK", broken("run_goes_on")),
        ("COUNTS_NOT_CLEARED", broken("cancel_returns")),
    )


class Markers(Model, unittest.TestCase):
    file = "markers.pml"
    bugs = (
        ("LAST_RESULTS_NOT_SAVED", broken("result_is_next")),
        ("BEGUN_BEFORE_ROOM", broken("all_come_before_end")),
        ("MARKER_RELEASED", NEVER_FINISHES),
        ("ONLY_FIRST_STAGE_CALLED", broken("all_come_before_end")),
        ("SEQUENCE_OF_MARKER", broken("sequence_is_next")),
        ("FAILURE_IS_PLAIN", broken("last_result_is_due")),
        ("CUT_IS_PLAIN", broken("last_result_is_due")),
        ("CUT_IS_FAILURE", broken("all_come_before_end")),
        ("EMPTY_STREAM_GIVES", broken("last_result_is_due")),
        ("DRAINED_IGNORES_FLUSH", broken("drained_is_true")),
        ("DRAINED_IGNORES_END", NEVER_FINISHES),
        ("FLUSHED_BEFORE_SENT", broken("drained_is_true")),
        ("FLUSHED_BEFORE_COUNTED", broken("drained_is_true")),
        ("COUNT_READ_FIRST", broken("drained_is_true")),
    )


class Cut(Model, unittest.TestCase):
    file = "cut.pml"
    bugs = (
        ("CUT_WITHOUT_LOCK", broken("plan_is_right")),
        ("WRITER_IGNORES_CUT", broken("plan_is_right")),
        ("BEGINS_BEFORE_OLD_ENDS", broken("state_goes_on")),
        ("STATE_NOT_COPIED", broken("state_goes_on")),
        ("SINK_APPENDED_AFTER_CUT", broken("all_come_before_end")),
        ("SINK_LEAVES_WHEN_EMPTY", NEVER_FINISHES),
        ("MARKER_NOT_SENT_AGAIN", NEVER_FINISHES),
        ("CLOSE_IGNORES_CUT", NEVER_FINISHES),
    )
