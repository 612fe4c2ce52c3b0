"""A producer in another process: `shm:NAME` as the input, and the C library."""

import os
import signal
import stat
import struct
import threading
from ctypes import c_uint64

import numpy as np
from shm_support import ENDED, FAILED, INVALID, MAGIC, OK, TIMEOUT, ShmCase, error
from support import PEAKS, RAW, RECORDS, WAIT_LIMIT, OnGpu, chain


class Producers(ShmCase):
    def test_records_pass_through_a_ring_that_wraps(self):
        run = self.start_waiting("shm:x")
        producer = self.producer()
        producer.send(*np.tile(RECORDS, (100, 1)))
        self.assertEqual(producer.call("close"), OK)
        self.assertEqual(producer.claim(), ENDED)
        self.assert_finds(self.finish(run), [(n, *PEAKS[n % 3][1:]) for n in range(300)])
        self.assertEqual(list((self.folder / "shm").iterdir()), [])

    def test_lost_records_are_counted_and_leave_gaps(self):
        run = self.start_waiting("shm:x", *RAW)
        producer = self.producer()
        for record, lost in zip(RECORDS, (2, 2**40, 1), strict=True):
            producer.send(record)
            self.assertEqual(producer.call("count_lost", c_uint64(lost)), OK)
        producer.call("close")
        outcome = self.finish(run)
        self.assertEqual((outcome.status, outcome.counts), (1, (2**40 + 6, 3, 2**40 + 3)))
        self.assertEqual([row["record"] for row in outcome.rows], [0, 3, 2**40 + 4])

    def test_a_new_producer_carries_on_and_a_half_written_record_is_never_read(self):
        run = self.start_waiting("shm:x")
        first = self.producer()
        first.send(RECORDS[0])
        self.assertEqual(first.claim(), OK)
        first.detach()
        second = self.producer()
        self.await_line(run, f"process {os.getpid()}, has left without closing the stream")
        second.send(*RECORDS[1:])
        second.call("close")
        self.assert_finds(self.finish(run))

    def test_ctrl_c_answers_what_has_come_and_tells_the_producer(self):
        run = self.start_waiting("shm:x")
        producer = self.producer()
        producer.send(*RECORDS)
        seen = self.await_rows(run, 3)
        run.send_signal(signal.SIGINT)
        outcome = self.finish(run, seen=seen)
        self.assertEqual((outcome.status, outcome.peaks, outcome.counts), (130, PEAKS, (3, 3, 0)))
        self.assertEqual(producer.claim(), ENDED)


class ProducersOnGpu(OnGpu, Producers):
    pass


class Attaching(ShmCase):
    def test_a_producer_may_hold_every_slot_and_no_more(self):
        self.start_waiting("shm:x")
        producer = self.producer()
        self.assertEqual(producer.publish(), INVALID)
        slots = {producer.slot.value for _ in range(4) if producer.claim(0) == OK}
        self.assertEqual([slot % 128 for slot in slots], [0] * 4)
        self.assertEqual(producer.claim(0), TIMEOUT)
        self.assertEqual(producer.publish(timestamp=-1), INVALID)
        self.assertEqual(producer.take(), INVALID)

    def test_the_default_ring_has_8192_slots_of_short_records(self):
        self.start("shm:x")
        self.assertEqual(self.producer().call("format")[0].depth, 8192)

    def test_ctrl_c_ends_the_wait_for_a_first_producer(self):
        typed, untyped = self.start_waiting("shm:x", *RAW), self.start_waiting("shm:z")
        for run in typed, untyped:
            run.send_signal(signal.SIGINT)
            self.assertEqual(run.wait(WAIT_LIMIT), 130)
        self.assertEqual(self.finish(typed).counts, (0, 0, 0))

    def test_a_wrong_or_second_peer_is_refused_and_the_run_goes_on(self):
        run = self.start_waiting("shm:x", *RAW)
        for offer, words in [
            ({"dtype": "int32"}, "takes records of 5 int16, not 5 int32"),
            ({"shape": (5, 1)}, "takes records of 5 int16, not 5x1 int16"),
            ({"shape": (0, 5)}, "takes 1 to 268435456 samples"),
            ({"dtype": "short"}, 'knows no type "short"'),
        ]:
            self.producer(**offer, expect=INVALID)
            self.assertIn(words, error())
        self.consumer("x", expect=INVALID)
        self.assertIn("shm:x takes a producer", error())
        self.assertIn("version 3, and this program version 1", self.raw_peer(version=1).refusal)
        self.connect()
        self.connect().send(b"hello")

        producer = self.producer()
        self.producer(expect=INVALID)
        self.assertIn(f"already has a producer, process {os.getpid()}", error())
        producer.send(*RECORDS)
        producer.call("close")
        self.assert_finds(self.finish(run))

    def test_a_run_of_another_version_is_refused(self):
        self.producer(timeout=0, expect=TIMEOUT)
        listener = self.make_socket()
        listener.bind(str(self.folder / "shm/x"))
        listener.listen()

        def answer():
            connection = self.enter(listener.accept()[0])
            connection.recv(32)
            connection.send(struct.pack("2I", MAGIC, 7))

        threading.Thread(target=answer).start()
        self.producer(expect=INVALID)
        self.assertIn("has layout version 7, and this program version 3", error())

    def test_a_name_in_use_is_refused_and_a_killed_run_s_is_taken_over(self):
        first = self.start_waiting("shm:x")
        self.write("out.csv", b"kept")
        self.assert_refused(self.peaks("shm:x", *RAW, "-o", "out.csv"), "shm:x is in use")
        self.assertEqual((self.folder / "out.csv").read_text(), "kept")
        producer = self.producer()
        first.kill()
        first.wait()
        self.assertEqual([producer.claim() for _ in range(5)], [OK] * 4 + [FAILED])
        self.assertEqual(error(), "the run has died")
        self.start_waiting("shm:x")
        self.producer()

    def test_the_folder_is_the_user_s_alone(self):
        self.producer(timeout=0, expect=TIMEOUT)
        self.assertEqual(stat.S_IMODE((self.folder / "shm").stat().st_mode), 0o700)
        (self.folder / "shm").chmod(0o750)
        self.assert_refused(self.peaks("shm:x"), "mode 0700")
        self.producer(expect=INVALID)

    def test_bad_settings_are_refused(self):
        self.assert_refused(self.peaks("shm:../x"), "cannot name shared memory")
        self.assert_refused(self.peaks("shm:x", "--period", "1ms"), "period", "not a parameter")
        self.assert_refused(self.peaks("in.npy", "--depth", 4), "--depth", "shm:NAME")
        large = ("--dtype", "int32", "--shape", 60000, "--depth", 1_000_000)
        self.assert_refused(self.peaks("shm:x", *large), "16 GiB", "--depth")

    def test_check_waits_for_no_producer(self):
        text = chain().replace('"file"\npath = "in.npy"', '"shm"\nname = "x"')
        self.assert_refused_at(self.check(text), 2, "`dtype` and `shape`")
        typed = text.replace('"x"', '"x"\ndtype = "int16"\nshape = 5')
        self.assertEqual(self.check(typed).status, 0)


class BadProducers(ShmCase):
    def test_a_producer_that_writes_nonsense_is_detached(self):
        run = self.start_waiting("shm:x", *RAW)
        for words in [
            {"published": 5},
            {"published": 2**64 - 1},
            {"lost": 2**63},
            {"closed": 9},
            {"number": 2**60, "published": 1},
            {"number": 0, "timestamp": 2**63, "published": 1},
        ]:
            peer = self.raw_peer()
            peer.write(**words)
            self.assertIn("impossible", self.await_line(run, "is detached"))
            self.assertEqual(peer.connection.recv(1), b"")
        producer = self.producer()
        producer.send(*RECORDS)
        producer.call("close")
        self.assert_finds(self.finish(run))

    def test_the_memory_cannot_be_resized(self):
        self.start_waiting("shm:x")
        peer = self.raw_peer()
        for size in 0, 2 * len(peer.memory):
            self.assertRaises(PermissionError, os.ftruncate, peer.files[0], size)
