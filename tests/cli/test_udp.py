"""Packets on loopback: `udp:` inputs, the node in a pipeline file, `feed` and the benchmark."""

import signal
import socket
import struct

import numpy as np
from ports import free_port
from support import PEAKS, RAW, RECORDS, WAIT_LIMIT, FileCase, read_until

COUNTER = ("--sequence", "0,4,big")


class Udp(FileCase):
    def setUp(self):
        super().setUp()
        self.port = free_port()
        self.place = f"udp:127.0.0.1:{self.port}"

    def listening(self, process):
        read_until(process.stderr.fileno(), lambda seen: b"listening at udp:" in seen)
        return process

    def bound(self, host="127.0.0.1", port=0):
        made = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
        self.addCleanup(made.close)
        made.bind((host, port))
        made.settimeout(WAIT_LIMIT)
        return made

    def send(self, sender, number, samples):
        sender.sendto(struct.pack(">I", number) + samples.tobytes(), ("127.0.0.1", self.port))

    def feed(self, *arguments):
        return self.peaks(*arguments, command="feed", backend="")

    def test_a_fed_file_gives_its_peaks_whatever_the_layout(self):
        for layout in [
            COUNTER,
            ("--sequence", "3,6,little", "--header", 16, "--payload", 4, "--first-packet", 1),
        ]:
            with self.subTest(layout):
                run = self.listening(self.start(self.place, *RAW, *layout, "--records", 3))
                self.assertEqual(
                    self.feed("in.npy", self.place, *layout).err, "3 records, 0 lost\n"
                )
                self.assert_finds(self.finish(run))

    def test_ipv6_is_served_and_held_to_a_sender(self):
        try:
            self.bound("::1")
        except OSError:
            self.skipTest("optional: loopback has no IPv6")
        place = f"udp:[::1]:{self.port}"
        run = self.listening(self.start(place, *RAW, *COUNTER, "--records", 3, "--sender", "[::1]"))
        self.assertEqual(self.feed("in.npy", place, *COUNTER).status, 0)
        self.assert_finds(self.finish(run))

    def test_the_feed_s_packets_have_the_layout_that_was_asked_for(self):
        receiver = self.bound(port=self.port)
        layout = "--sequence", "1,2,big", "--header", 4, "--payload", 8, "--first-packet", 65535
        self.assertEqual(self.feed("in.npy", self.place, *layout, "--records", 1).status, 0)
        samples = RECORDS[0].tobytes()
        self.assertEqual(receiver.recv(99), b"\0\xff\xff\0" + samples[:8])
        self.assertEqual(receiver.recv(99), b"\0\0\0\0" + samples[8:])

    def test_the_simulator_s_records_need_no_payload_at_either_end(self):
        records = "--dtype", "int32", "--shape", 60000, "--records", 1, "--packet-timeout", "5s"
        run = self.listening(self.start(self.place, *records, *COUNTER, "--prominence", 300))
        self.assertEqual(self.feed("--simulate", self.place, *COUNTER, "--records", 1).status, 0)
        self.assertRegex(self.finish(run).err, r"(?s)1 record, .*packets: \d+ received")

    def test_other_senders_and_other_addresses_do_not_reach_the_records(self):
        own = self.bound()
        sender = "--sender", f"127.0.0.1:{own.getsockname()[1]}"
        run = self.listening(self.start(self.place, *RAW, *COUNTER, *sender, "--records", 3))
        # The run holds the port at no other address.
        self.bound("127.0.0.2", self.port)
        for number, record in enumerate(RECORDS):
            self.send(self.bound(), number, record * 2)
            self.send(self.bound("127.0.0.2"), number, record * 3)
            self.send(own, number, record)
        outcome = self.finish(run)
        self.assert_finds(outcome)
        self.assertIn("packets: 9 received, 0 lost, 0 late, 0 repeated, 6 foreign", outcome.err)

    def test_a_restart_and_a_wrong_size_are_told_and_ctrl_c_ends_the_run(self):
        run = self.listening(self.start(self.place, *RAW, *COUNTER, "--big-endian"))
        sender = self.bound()
        self.send(sender, 4999, np.zeros(32000, "i2"))
        for number, record in zip((5000, 0, 1), RECORDS.astype(">i2"), strict=True):
            self.send(sender, number, record)
        seen = read_until(run.stdout.fileno(), lambda seen: seen.count(b"\n") > 3)
        run.send_signal(signal.SIGINT)
        outcome = self.finish(run, seen=seen)
        self.assertEqual((outcome.peaks, outcome.counts), (PEAKS, (3, 3, 0)))
        self.assertIn("a packet of 64004 bytes does not fit", outcome.err)
        self.assertIn("restart at 0, after 5000", outcome.err)
        self.assertIn("1 foreign, 0 overflowed, 1 restart\n", outcome.err)

    def test_what_the_socket_cannot_hold_is_counted(self):
        run = self.listening(self.start(self.place, *RAW, *COUNTER))
        sender = self.bound()
        run.send_signal(signal.SIGSTOP)
        # More than the largest buffer that a run asks for.
        for number in range(2500):
            self.send(sender, number, np.zeros(32000, "i2"))
        run.send_signal(signal.SIGCONT)
        read_until(run.stderr.fileno(), lambda seen: b"has overflowed" in seen)
        run.send_signal(signal.SIGINT)
        self.assertRegex(self.finish(run).err, r" [1-9]\d* overflowed")

    def test_a_pipeline_file_is_checked_without_listening_and_then_runs(self):
        text = f"""connect = ["card -> table"]
            node.table.type = "csv"
            [node.card]
            type = "udp"
            address = "127.0.0.1:{self.port}"
            dtype = "int16"
            shape = 5
            header = 8
            sequence = [0, 4, "big"]
            records = 3"""
        run = self.listening(self.start_file(text))
        self.assertEqual(self.check(text).status, 0)
        self.assertEqual(self.feed("in.npy", self.place, *COUNTER, "--header", 8).status, 0)
        self.assert_gives(self.finish(run), RECORDS)
        self.assert_refused_at(self.check(text.replace("address", "#")), 3, "needs an address")

    def test_bad_settings_are_refused(self):
        for flags, words in [
            (RAW, "needs --sequence"),
            (COUNTER, "needs --dtype and --shape"),
            ((*RAW, "--sequence", "0,9,big"), "1 to 8 bytes"),
            ((*RAW, "--sequence", "0,4"), "big or little"),
            ((*RAW, *COUNTER, "--header", 3), "at least 4"),
            ((*RAW, *COUNTER, "--payload", 12), "more than a record's 10"),
            ((*RAW, *COUNTER, "--sender", "[::1]"), "both in IPv4"),
            ((*RAW, "--sequence", "0,1,big", "--first-packet", 256), "at most 255"),
            (("--dtype", "int8", "--shape", 10**7, "--sequence", "0,1,big"), "allows 64"),
            (("--dtype", "int8", "--shape", 10**8, *COUNTER, "--depth", 999), "at most 16 GiB"),
        ]:
            with self.subTest(flags):
                self.assert_refused(self.peaks(self.place, *flags), words)
        self.assert_refused(self.peaks("in.npy", *COUNTER), "--sequence is for udp:")
        self.assert_refused(self.feed("in.npy", self.place), "needs --sequence")

    def test_only_one_address_in_numbers_is_taken(self):
        """`check` opens no socket, even if a refusal fails."""
        for address, words in [
            ("5000", "in numbers"),
            (":5000", "in numbers"),
            ("localhost:5000", "in numbers"),
            ("127.0.0.1:65536", "in numbers"),
            ("127.0.0.1", "with a port"),
            *((f"{host}:5000", "many addresses") for host in ("0.0.0.0", "[::]", "239.1.1.1")),
        ]:
            node = f'type = "udp", address = "{address}", dtype = "int8", shape = 4'
            text = f'connect = ["a -> b"]\nnode.a = {{ {node} }}\nnode.b.type = "csv"'
            with self.subTest(address):
                self.assert_refused_at(self.check(text), 2, words)

    def test_a_feed_that_nothing_listens_to_fails(self):
        outcome = self.feed("in.npy", self.place, *COUNTER, "--records", 1)
        self.assert_refused(outcome, "start the run first", status=1)
