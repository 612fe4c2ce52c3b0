"""Pipeline files over several processes, all on loopback."""

import os

import numpy as np
from ports import free_port
from support import FileCase, read_until

NAMES = ("front", "left", "right")
LOOPBACK = {"UCX_NET_DEVICES": "lo", "UCX_TLS": "tcp,sm,self"}
IS_SANITIZED = bool(os.environ.get("HEADRACE_SANITIZE"))
# UCX and a sanitizer would both hook the calls that map memory.
HOOKS = {"UCX_MEM_EVENTS": "n"} if IS_SANITIZED else {}


def noise(count, size):
    return np.random.default_rng(9).integers(0, 1000, (count, size), "<i4")


class ProcessCase(FileCase):
    transports = LOOPBACK["UCX_TLS"]

    def setUp(self):
        if os.environ.get("HEADRACE_UCX") == "0":
            self.skipTest("this build has no UCX")
        super().setUp()
        self.ports = {name: free_port() for name in NAMES}

    def lay_out(
        self, card='path = "in.npy"', find="height = 990", table="front", workers=NAMES[1:]
    ):
        """The front reads, the workers share the search, and `table` prints."""
        text = (
            f'connect = ["card -> find -> table"]\n'
            f'[node.card]\ntype = "file"\nprocess = "front"\n{card}\n'
            f'[node.find]\ntype = "peaks"\nprocess = {list(workers)}\n{find}\n'
            f'[node.table]\ntype = "csv"\nprocess = "{table}"\n'
        )
        for name in sorted({"front", table, *workers}):
            text += f'[process.{name}]\naddress = "127.0.0.1:{self.ports[name]}"\n'
        self.write("p.toml", text.encode())
        return text

    @property
    def environment(self):
        own = {"UCX_TLS": self.transports, "HEADRACE_KEY_FILE": str(self.folder / "key")}
        return os.environ | LOOPBACK | HOOKS | own

    def start_as(self, name, *flags, file="p.toml", **variables):
        flags = ("--process", name, "--budget", 1 if self.backend == "cpu" else 30, *flags)
        return self.start(file, *flags, command="run", env=self.environment | variables)

    def start_and_await(self, name):
        process = self.start_as(name)
        said = read_until(process.stderr.fileno(), lambda text: b"\n" in text).decode()
        self.assertRegex(said, r"waiting for process \w+ at 127\.0\.0\.1:")
        return process

    def start_all(self, *flags, names=NAMES):
        return {name: self.start_as(name, *flags) for name in names}

    def finish_all(self, processes):
        return {name: self.finish(process) for name, process in processes.items()}

    def assert_fails(self, outcome, status, *words):
        self.assertEqual(outcome.status, status, outcome.err)
        for word in "headrace: ", *words:
            self.assertIn(word, outcome.last_line)

    def alone(self):
        """The output of the same file in one process."""
        outcome = self.finish(self.start("p.toml", command="run"))
        self.assertEqual(outcome.status, 0, outcome.err)
        self.assertTrue(outcome.rows)
        return outcome.out
