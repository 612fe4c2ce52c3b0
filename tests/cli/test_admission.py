"""Who may join a run of several processes."""

import os
import socket
import stat
import struct

from processes import NAMES, ProcessCase
from support import WAIT_LIMIT, read_until

HELLO = b"headrace" + struct.pack("<I", 2) + bytes(32)


class UnknownCallers(ProcessCase):
    def setUp(self):
        super().setUp()
        self.lay_out(find="height = 5")

    def call_front(self, words=b""):
        address = ("127.0.0.1", self.ports["front"])
        call = self.enterContext(socket.create_connection(address, WAIT_LIMIT))
        call.sendall(words)
        return call

    def await_line(self, process, words):
        read_until(process.stderr.fileno(), lambda text: words in text)

    def assert_run_goes_on(self, front):
        outcomes = self.finish_all({"front": front} | self.start_all(names=NAMES[1:]))
        self.assertEqual([outcome.status for outcome in outcomes.values()], [0, 0, 0], outcomes)
        self.assertEqual(outcomes["front"].out, self.alone())

    def test_bytes_that_are_no_proof_get_at_most_a_hello_and_a_proof(self):
        front = self.start_and_await("front")
        for words in bytes(64), b"GET / HTTP/1.0\r\n\r\n", 100 * b"\xff", HELLO + bytes(32):
            answer = self.call_front(words).makefile("rb").read()
            self.assertEqual(len(answer), len(HELLO) + 32 if words.startswith(HELLO) else 0)
        self.assert_run_goes_on(front)

    def test_silent_and_slow_callers_hold_nobody_up(self):
        front = self.start_and_await("front")
        for count in range(200):
            self.call_front(HELLO[: count % 50])
        self.assert_run_goes_on(front)

    def test_a_process_with_another_key_fails_and_the_run_waits_for_the_right_one(self):
        front = self.start_and_await("front")
        stranger = self.start_as("left", HEADRACE_KEY_FILE="other-key")
        self.await_line(front, b"turned away a caller that holds another key")
        self.assert_fails(self.finish(stranger), 1, "process front", "another key", "other-key")
        self.assert_run_goes_on(front)

    def test_callers_of_other_releases_are_named_and_end_nothing(self):
        front = self.start_and_await("front")
        # How UCX's own call starts.
        self.call_front(struct.pack("<Q", 30) + bytes(38))
        self.await_line(front, b"wire version 1, of Headrace 0.1.0, and this one version 2")
        self.assertEqual(self.call_front(b"headrace\3\0\0\0").recv(12), HELLO[:12])
        self.await_line(front, b"wire version 3, and this one version 2")
        self.assert_run_goes_on(front)

    def test_a_listener_of_another_release_is_named(self):
        server = self.enterContext(socket.create_server(("127.0.0.1", self.ports["front"])))
        server.settimeout(WAIT_LIMIT)
        left = self.start_as("left")
        call = self.enterContext(server.accept()[0])
        self.await_line(left, b"Headrace 0.1.0, which speaks wire version 1")
        call.sendall(b"headrace\3\0\0\0")
        self.assert_fails(self.finish(left), 1, "process front", "wire version 3")


class KeyFile(ProcessCase):
    def setUp(self):
        super().setUp()
        self.lay_out(find="height = 5")

    def test_processes_that_start_together_make_one_in_their_home_for_the_owner_alone(self):
        self.addCleanup(os.umask, os.umask(0))
        home = {"HOME": str(self.folder), "HEADRACE_KEY_FILE": ""}
        outcomes = self.finish_all({name: self.start_as(name, **home) for name in NAMES})
        self.assertEqual(outcomes["front"].out, self.alone())
        folder = self.folder / ".headrace"
        modes = {
            path.name: stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())
        }
        self.assertEqual(modes, {".headrace": 0o700, "key": 0o600})

    def assert_key_refused(self, *words):
        outcome = self.finish(self.start_as("front", "--connect-timeout", "1ms"))
        self.assert_refused(outcome, str(self.folder / "key"), *words)

    def test_one_that_others_can_read_or_write_is_refused(self):
        for mode in 0o640, 0o604, 0o620:
            (self.folder / self.write("key", os.urandom(32))).chmod(mode)
            self.assert_key_refused("chmod 600")

    def test_one_of_another_size_is_refused(self):
        for size in 0, 31, 33:
            (self.folder / self.write("key", os.urandom(size))).chmod(0o600)
            self.assert_key_refused("32 bytes")

    def test_another_user_s_is_refused(self):
        if os.geteuid() != 0:
            self.skipTest("only root can give a file away")
        key = self.folder / self.write("key", os.urandom(32))
        key.chmod(0o600)
        os.chown(key, 1, 1)
        self.assert_key_refused("another user")


class Bridges(ProcessCase):
    def test_ucx_is_told_to_use_them(self):
        """UCX logs the setting, whether it applies it or is too old to know it."""
        self.lay_out()
        front = self.start_as("front", "--connect-timeout", "1ms", UCX_LOG_LEVEL="debug")
        self.assertIn("BRIDGE_ENABLE=y", self.finish(front).err)
