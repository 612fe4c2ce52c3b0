"""One pipeline file in several processes, when nothing goes wrong but the user's words."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import numpy as np
from processes import NAMES, ProcessCase, noise
from support import BINARY, ROOT, WAIT_LIMIT, OnGpu


class SameOutput(ProcessCase):
    def assert_all_give(self, outcomes, expected):
        for name, outcome in outcomes.items():
            self.assertEqual(outcome.status, 0, outcome.err)
            self.assertEqual(outcome.out, expected if name == "front" else "")

    def test_three_processes_give_the_output_of_one(self):
        # Over TCP they go in a batch, in one segment, and in several.
        for size in 50, 60_000, 200_000:
            self.save(noise(101, size))
            self.lay_out()
            outcomes = self.finish_all(self.start_all())
            self.assert_all_give(outcomes, self.alone())
            for name, count in zip(NAMES, (101, 51, 50), strict=True):
                self.assertRegex(outcomes[name].err, rf"(?m)^{count} records, .* 0 lost$")

    def test_a_name_and_a_number_of_loopback_go_together(self):
        self.save(noise(101, 50))
        self.write("p.toml", self.lay_out().replace("127.0.0.1", "localhost", 1).encode())
        self.assert_all_give(self.finish_all(self.start_all()), self.alone())

    def test_under_mpirun_the_rank_picks_the_process(self):
        if not shutil.which("mpirun"):
            self.skipTest("optional: there is no mpirun")
        self.save(noise(101, 20_000))
        self.lay_out()
        launcher = [
            "mpirun",
            "--allow-run-as-root",
            "--oversubscribe",
            "--bind-to",
            "none",
            "-n",
            "3",
        ]
        done = subprocess.run(
            [*launcher, BINARY, "run", "p.toml", "--backend", self.backend, "--budget", "30"],
            cwd=self.folder,
            env=self.environment | {"OMPI_MCA_oob_tcp_if_include": "lo"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=WAIT_LIMIT,
        )
        self.assertEqual((done.returncode, done.stdout), (0, self.alone()), done.stderr)


class SameOutputOverTcp(SameOutput):
    transports = "tcp,self"


class SameOutputOnGpu(OnGpu, SameOutput):
    pass


class Starting(ProcessCase):
    def test_the_example_gives_the_same_in_any_order_and_again_on_the_same_ports(self):
        text = (ROOT / "examples/18_processes.toml").read_text()
        for usual, port in zip(("7001", "7002", "7003"), self.ports.values(), strict=True):
            text = text.replace(f':{usual}"', f':{port}"')
        self.write("p.toml", text.encode())
        shutil.copy(ROOT / "examples/pulses.npy", self.folder)
        expected = self.alone()
        for order in itertools.permutations(NAMES):
            outcomes = self.finish_all(self.start_all(names=order))
            self.assertEqual([outcome.status for outcome in outcomes.values()], [0, 0, 0])
            self.assertEqual(outcomes["front"].out, expected)

    def test_one_that_comes_early_says_for_whom_it_waits_and_listens_only_on_its_address(self):
        self.lay_out(find="height = 5")
        right = self.start_and_await("right")
        # Its calls to the others come and go.
        right.send_signal(signal.SIGSTOP)
        os.waitpid(right.pid, os.WUNTRACED)
        sockets = {link.resolve().name for link in Path(f"/proc/{right.pid}/fd").iterdir()}
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        listening = [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]
        self.assertIn(f"0100007F:{self.ports['right']:04X}", listening)
        self.assertEqual({address[:8] for address in listening}, {"0100007F"})
        right.send_signal(signal.SIGCONT)
        outcomes = self.finish_all(self.start_all(names=NAMES[:2]) | {"right": right})
        self.assertEqual(outcomes["front"].out, self.alone())

    def test_ctrl_c_ends_the_wait(self):
        self.lay_out()
        front = self.start_and_await("front")
        front.send_signal(signal.SIGINT)
        self.assertEqual(front.wait(WAIT_LIMIT), 130)

    def test_the_wait_has_a_limit(self):
        self.lay_out()
        outcome = self.finish(self.start_as("left", "--connect-timeout", "50ms"))
        self.assert_fails(outcome, 1, "process front", "process right", "`connect_timeout`")

    def test_a_port_in_use_is_named(self):
        self.lay_out()
        with socket.create_server(("127.0.0.1", self.ports["front"])):
            outcome = self.finish(self.start_as("front"))
        self.assert_fails(outcome, 2, str(self.ports["front"]), "in use")

    def test_both_ends_say_that_their_files_differ(self):
        self.write("other.toml", self.lay_out(workers=["left"]).replace("find", "seek").encode())
        processes = {
            "front": self.start_as("front"),
            "left": self.start_as("left", file="other.toml"),
        }
        for outcome in self.finish_all(processes).values():
            self.assert_fails(outcome, 1, "another pipeline", "connection card -> find")

    def test_a_type_that_the_far_stage_does_not_take_fails_both_ends(self):
        self.save(np.zeros((2, 4, 4), "<i2"))
        self.lay_out('path = "in.npy"\nshape = "4x4"', workers=["left"])
        front, left = self.finish_all(self.start_all(names=NAMES[:2])).values()
        self.assert_fails(left, 2, "find", "4x4")
        self.assert_fails(front, 1, "process left has failed", "4x4")

    def test_a_missing_input_fails_every_process(self):
        self.lay_out(card='path = "absent.npy"')
        for outcome in self.finish_all(self.start_all()).values():
            self.assertNotEqual(outcome.status, 0)
            self.assertIn("absent.npy", outcome.last_line)

    def test_a_worker_writes_a_report_of_its_own(self):
        self.lay_out(find="height = 5")
        processes = self.start_all(names=NAMES[:2])
        self.finish_all(processes | {"right": self.start_as("right", "--report", "r.html")})
        self.assertIn("(received)", (self.folder / "r.html").read_text())

    def test_check_lists_what_crosses(self):
        self.assertIn("card -> find: from front to left, right", self.check(self.lay_out()).out)


class Refusals(ProcessCase):
    def assert_file_refused(self, old, new, line, *words):
        text = self.lay_out()
        self.assertIn(old, text)
        self.assert_refused_at(self.check(text.replace(old, new, 1)), line, *words)

    def test_a_node_needs_a_known_process(self):
        self.assert_file_refused('process = "front"\n', "", 2, "card", "no `process`")
        self.assert_file_refused("'right'", "'rihgt'", 6, "rihgt", "did you mean right?")
        self.assert_file_refused("'right'", "'right', 'left'", 6, "twice")

    def test_a_process_needs_a_node(self):
        self.assert_file_refused(", 'right'", "", 17, "process right", "no node")

    def test_only_a_stateless_stage_is_shared(self):
        self.assert_file_refused('"front"', '["front", "left"]', 2, "card", "only a stage")
        text = self.lay_out(find="records = 2").replace('"peaks"', '"average"')
        self.assert_refused_at(self.check(text), 6, "find", "state")

    def test_an_address_is_a_host_and_a_port(self):
        for address in "127.0.0.1", ":7001", "127.0.0.1:70000", "127.0.0.1:0", "a b:1":
            old = f"127.0.0.1:{self.ports['front']}"
            self.assert_file_refused(old, address, 13, address, "HOST:PORT")

    def test_no_process_listens_on_every_network(self):
        self.write("p.toml", self.lay_out().replace("127.0.0.1", "0.0.0.0").encode())
        self.assert_fails(self.finish(self.start_as("front")), 2, "0.0.0.0", "every network")

    def test_every_process_refuses_an_address_of_loopback_that_cannot_be_called(self):
        for host, words in ("127.0.0.2", "give 127.0.0.1"), ("[::1]", "IPv4"):
            self.write("p.toml", self.lay_out().replace("127.0.0.1", host, 1).encode())
            for outcome in self.finish_all(self.start_all()).values():
                self.assert_fails(outcome, 2, "process front", host, words)

    def test_an_unknown_process_and_too_short_a_timeout(self):
        self.lay_out()
        self.assert_fails(self.finish(self.start_as("lefty")), 2, "did you mean left?")
        outcome = self.finish(self.start_as("left", "--peer-timeout", "1ms"))
        self.assert_fails(outcome, 2, "--peer-timeout", "200ms")

    def test_ranks_count_the_processes_as_the_file_lists_them(self):
        text = self.lay_out().replace("right", "aft")
        launched = self.environment | {"OMPI_COMM_WORLD_RANK": "2", "OMPI_COMM_WORLD_SIZE": "3"}
        outcome = self.run_file(text, "--connect-timeout", "1ms", env=launched)
        self.assertRegex(outcome.last_line, r"no word from process front \S+ \S+ process left ")

    def test_mpirun_must_start_as_many_as_the_file_has(self):
        launched = self.environment | {"OMPI_COMM_WORLD_RANK": "0", "OMPI_COMM_WORLD_SIZE": "2"}
        self.assert_refused(self.run_file(self.lay_out(), env=launched), "has 3", "-n")
