"""A run over several processes, of which one dies, freezes, lags or is stopped."""

import re
import select
import signal

import numpy as np
from processes import IS_SANITIZED, NAMES, ProcessCase
from support import WAIT_LIMIT, OnGpu, read_until

LAP = 7


class Losses(ProcessCase):
    # Without its memory hooks, UCX 1.16 crashes if a lost process had a record yet to fetch.
    size = 10_000 if IS_SANITIZED else 20_000

    def setUp(self):
        super().setUp()
        # Record r has one peak, at r % LAP + 1.
        self.save(1000 * np.eye(LAP, self.size, 1, "<i4"))

    def start_endless(self, *flags, table="front", **layout):
        """Returns the processes, and the first rows."""
        self.lay_out('path = "in.npy"\nrepeat = "forever"', table=table, **layout)
        processes = self.start_all(*flags)
        rows = read_until(processes[table].stdout.fileno(), lambda text: text.count(b"\n") > 50)
        return processes, rows

    def assert_rows(self, outcome, first=0):
        """Whole, right, in order and with no gap. Returns the number after the last."""
        numbers = range(first, first + len(outcome.rows))
        self.assertEqual(outcome.peaks, [(r, r % LAP + 1, 1000) for r in numbers])
        return numbers.stop

    def first_unanswered(self, outcome, peer, why=""):
        self.assert_ends_in_error(outcome, 1, f"process {peer} at 127.0.0.1:", why)
        return int(re.search(r"records from (\d+) on count as unanswered", outcome.last_line)[1])

    def records_and_lost(self, outcome):
        return map(int, re.search(r"(\d+) records?, .* (\d+) lost", outcome.err).groups())

    def lose_a_worker(self, number, *flags):
        processes, seen = self.start_endless(*flags)
        processes["left"].send_signal(number)
        front = self.finish(processes["front"], seen=seen)
        answered = self.assert_rows(front)
        self.assertEqual(self.first_unanswered(front, "left"), answered)
        records, lost = self.records_and_lost(front)
        self.assertEqual(records - lost, answered)
        self.assert_ends_in_error(self.finish(processes["right"]), 1, "process left")
        return processes["left"], front, answered

    def test_a_killed_worker_is_named_and_a_replay_goes_on_from_there(self):
        *_, answered = self.lose_a_worker(signal.SIGKILL)
        laps = answered // LAP + 3
        self.lay_out(f'path = "in.npy"\nrepeat = {laps}\nfirst_record = {answered}')
        replay = self.finish_all(self.start_all())["front"]
        self.assertEqual(replay.status, 0, replay.err)
        self.assertEqual(self.assert_rows(replay, answered), laps * LAP)

    def test_a_frozen_worker_is_found_by_its_silence_and_fails_when_it_wakes(self):
        left, front, _ = self.lose_a_worker(signal.SIGSTOP, "--peer-timeout", "2s")
        self.assertIn("silent for 2 s", front.last_line)
        left.send_signal(signal.SIGCONT)
        self.assertEqual(self.finish(left).status, 1)

    def test_a_killed_front_ends_the_others_with_all_that_arrived_written(self):
        processes, seen = self.start_endless(table="right", workers=["left"])
        processes["front"].kill()
        right = self.finish(processes["right"], seen=seen)
        answered = self.assert_rows(right)
        self.assertEqual(self.first_unanswered(right, "front"), answered)
        self.assertLessEqual(
            self.first_unanswered(self.finish(processes["left"]), "front"), answered
        )

    def test_a_killed_front_ends_the_workers_that_answer_to_it(self):
        processes, _ = self.start_endless()
        processes["front"].kill()
        for name in NAMES[1:]:
            self.first_unanswered(self.finish(processes[name]), "front")

    def test_ctrl_c_in_any_process_stops_them_all_and_accounts_for_every_record(self):
        for name in "front", "right":
            processes, seen = self.start_endless()
            processes[name].send_signal(signal.SIGINT)
            front = self.finish(processes["front"], seen=seen)
            records, lost = self.records_and_lost(front)
            self.assertEqual(self.assert_rows(front), records - lost)
            self.assertEqual(processes[name].wait(WAIT_LIMIT), 130)
            self.assertIn(self.finish(processes["left"]).status, (0, 1))


class LossesOverTcp(Losses):
    transports = "tcp,self"


class LossesOfSmallRecords(Losses):
    size = 16


class LossesOnGpu(OnGpu, Losses):
    pass


class SlowReceiver(ProcessCase):
    def test_it_holds_the_source_back_for_longer_than_the_timeout_and_nothing_is_lost(self):
        card = 'path = "-"\ndtype = "int16"\nshape = 4'
        self.lay_out(card, table="right", workers=["left"])
        processes = self.start_all("--peer-timeout", "2s")
        source, chunks = processes["front"].stdin, 0
        read_until(processes["right"].stdout.fileno(), lambda text: text.endswith(b"\n"))
        while select.select([], [source], [], 3)[1]:
            source.write(np.tile(np.array([0, 1000, 0, 0], "<i2"), 500).tobytes())
            chunks += 1
        source.close()
        processes["front"].stdin = None
        right = self.finish(processes.pop("right"))
        numbers = [int(line.partition(",")[0]) for line in right.out.splitlines()]
        self.assertEqual(numbers, list(range(500 * chunks)))
        for outcome in right, *self.finish_all(processes).values():
            self.assertEqual(outcome.status, 0, outcome.err)
