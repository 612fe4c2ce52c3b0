"""A consumer that is late, slow or away: the policy `latest`, and the deadline."""

import signal
import time

import numpy as np
from shm_support import ENDED, OK, TIMEOUT, ShmCase
from support import WAIT_LIMIT, OnGpu, json_lines, wait_until

AFTER_LOSS, LATE = 1, 8


class LatestConsumers(ShmCase):
    def start_loop(self, policy, *flags, source='type = "shm"\nname = "x"', stage="add"):
        return self.start_file(
            f'connect = ["card -> stage", {{ from = "stage", to = "out", policy = "{policy}" }}]\n'
            f'[node.card]\n{source}\n[node.stage]\ntype = "{stage}"\n'
            '[node.out]\ntype = "shm_sink"\nname = "y"\n',
            *("--name", "daq", *flags),
        )

    def counters(self):
        top = self.peaks("daq", "--json", "--count", 1, command="top", backend="")
        return json_lines(top.out)[0]

    def send(self, producer, numbers, dropped):
        """Returns once so many results have been dropped since the start."""
        producer.send(*(np.array([0, n + 1, 0, 0, 0], "i2") for n in numbers))
        wait_until(lambda: self.counters()["dropped"] == dropped and self.has_all(numbers[-1]))

    def has_all(self, last):
        sink = self.counters()["nodes"][-1]
        return self.counters()["nodes"][-2]["records"] == last + 1 and sink["waiting"] == 0

    def assert_takes(self, consumer, sequence, flags):
        self.assertEqual(consumer.take(), OK)
        self.assertEqual((consumer.result.sequence, consumer.result.flags), (sequence, flags))
        self.assertEqual(consumer.values["height"].tolist(), [sequence + 1])
        self.assertEqual(consumer.take(0), TIMEOUT)

    def test_a_consumer_that_is_late_slow_or_away_gets_the_newest_result(self):
        run = self.start_loop("latest", stage="peaks")
        producer = self.producer()
        for number in range(3):
            self.send(producer, [number], dropped=number)
        consumer = self.consumer()
        self.assert_takes(consumer, 2, AFTER_LOSS)
        self.send(producer, [3], dropped=2)
        self.assert_takes(consumer, 3, 0)
        self.send(producer, range(4, 100), dropped=97)
        self.assert_takes(consumer, 99, AFTER_LOSS)
        consumer.detach()
        self.await_line(run, "has left")
        self.send(producer, range(100, 200), dropped=196)
        self.assert_takes(self.consumer(), 199, AFTER_LOSS)
        producer.call("close")
        outcome = self.finish(run)
        self.assertEqual(outcome.status, 0, outcome.err)
        self.assertIn("200 records, 4 values, 0 lost\nstage -> out: 196 records drop", outcome.err)

    def test_a_result_stays_whole_while_newer_ones_race_past_and_each_is_counted(self):
        self.save(np.repeat(np.arange(7, dtype="f4"), 2000).reshape(7, -1))
        run = self.start_loop("latest", source='type = "file"\npath = "in.npy"\nrepeat = "forever"')
        consumer = self.consumer()
        taken = []
        while (status := consumer.take()) == OK:
            taken.append(consumer.result.sequence)
            self.assertEqual(set(consumer.values["value"]), {taken[-1] % 7 + 1})
            if len(taken) == 200:
                break
        self.assertEqual((status, taken), (OK, sorted(set(taken))))
        run.send_signal(signal.SIGINT)
        run.wait(WAIT_LIMIT)
        err = self.finish(run).err
        records, values, lost = (int(word) for word in err.splitlines()[-3].split()[::2])
        dropped = int(err.splitlines()[-2].split()[3])
        self.assertEqual((values, records - dropped - lost), (200 * 2000, 200), err)

    def test_lateness_is_judged_when_the_consumer_takes_a_result(self):
        for policy in "block", "drop", "latest":
            with self.subTest(policy):
                run = self.start_loop(policy, "--deadline", "20s")
                producer = self.producer()
                consumer = self.consumer()
                # On time for another 0.1 s. The second stays so for the whole test.
                due = time.monotonic_ns() + 10**8
                producer.send(np.zeros(5, "i2"), timestamp=due - 20 * 10**9)
                wait_until(lambda due=due: time.monotonic_ns() > due)
                self.assertEqual((consumer.take(), consumer.result.flags), (OK, LATE))
                producer.send(np.zeros(5, "i2"))
                producer.call("close")
                self.assertEqual((consumer.take(), consumer.result.flags), (OK, 0))
                self.assertEqual(consumer.take(), ENDED)
                self.assertIn("1 result past the deadline", self.finish(run).err)


class LatestConsumersOnGpu(OnGpu, LatestConsumers):
    pass
