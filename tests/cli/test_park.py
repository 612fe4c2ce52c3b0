"""`park` in files and in shared memory, when a signal or a silence ends the command."""

import signal

import numpy as np
from shm_support import ENDED, FAILED, OK, ShmCase, error
from support import OnGpu

PARKED = 1 << 24
RECORD = np.int16([1, 2, 3, 4, 5])


def loop(sink):
    return (
        'connect = ["sensor -> stage -> mirror"]\n[node]\n'
        'sensor = { type = "shm", name = "x", dtype = "int16", shape = 5, depth = 8 }\n'
        f'stage = {{ type = "add", amount = 1 }}\nmirror = {{ {sink}, park = -3 }}\n'
    )


SHARED = loop('type = "shm_sink", name = "y", depth = 2')


class Parking(ShmCase):
    def assert_parks(self, consumer, sequence, status):
        self.assertEqual(consumer.take(), OK, error())
        self.assertEqual((consumer.result.sequence, consumer.result.flags), (sequence, PARKED))
        self.assertEqual(consumer.values["value"].tolist(), [-3] * 5)
        self.assertEqual([consumer.take(), consumer.take()], [status] * 2)

    def answered_once(self, *flags):
        run = self.start_file(SHARED, *flags)
        producer, consumer = self.producer(), self.consumer()
        producer.send(RECORD)
        self.assertEqual((consumer.take(), consumer.values["value"][0]), (OK, 2))
        return run, producer, consumer

    def test_it_is_a_file_s_last_row_after_sigterm(self):
        run = self.start_file(loop('type = "csv"'))
        self.producer().send(RECORD)
        seen = self.await_rows(run, 5)
        run.send_signal(signal.SIGTERM)
        outcome = self.finish(run, seen=seen)
        rows = [(row["record"], row["value"], row["flags"]) for row in outcome.rows]
        self.assertEqual(rows, [(0, x + 1, 0) for x in RECORD] + [(1, -3, PARKED)] * 5)
        self.assertRegex(outcome.err, r"1 record, .*0 lost")

    def test_a_consumer_gets_it_after_sigterm_although_its_ring_was_full(self):
        run, producer, consumer = self.answered_once()
        # More than its ring holds, so that the run has surely taken some.
        producer.send(*[RECORD] * 12)
        run.send_signal(signal.SIGTERM)
        self.finish(run)
        self.assertEqual((consumer.take(), consumer.result.flags), (OK, 0))
        self.assert_parks(consumer, 2, ENDED)

    def test_a_consumer_gets_it_when_the_source_falls_silent(self):
        run, _, consumer = self.answered_once("--idle-timeout", "1s")
        self.assert_parks(consumer, 1, FAILED)
        outcome = self.finish(run)
        self.assertEqual(outcome.status, 1)
        self.assertIn("sensor: no record came", outcome.last_line)

    def test_a_consumer_that_never_waits_gets_it_at_its_first_look_after_a_kill(self):
        run, _, consumer = self.answered_once()
        run.kill()
        run.wait()
        self.assertEqual((consumer.take(0), consumer.result.flags), (OK, PARKED))
        self.assertEqual((consumer.take(0), error()), (FAILED, "the run has died"))


class ParkingOnGpu(OnGpu, Parking):
    pass
