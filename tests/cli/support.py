"""Runs the `headrace` binary that HEADRACE_BIN names, as a user would."""

import csv
import functools
import io
import json
import os
import re
import select
import subprocess
import tempfile
import time
import unittest
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("HEADRACE_BIN", ROOT / "build/bin/headrace")).resolve()
# The longest that a test waits for anything that should happen, in seconds.
WAIT_LIMIT = 60

HEADER = "record,range,index,height,prominence,width,left,right,area,flags"
# Record r has one peak, at index r + 1. No record reads the same in the other byte order.
RECORDS = np.array([[0, 5, 0, 0, 0], [0, 0, 6, 0, 0], [0, 0, 0, 7, 0]], "<i2")
PEAKS = [(0, 1, 5), (1, 2, 6), (2, 3, 7)]
RAW = ("--dtype", "int16", "--shape", 5)


def npy_bytes(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def npy_header(shape, descr="<i2", fortran_order=False):
    stream = io.BytesIO()
    fields = {"descr": descr, "fortran_order": fortran_order, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, fields)
    return stream.getvalue()


def json_lines(text):
    """Refuses the bare NaN and Infinity that Python's parser would take."""

    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return [json.loads(line, parse_constant=refuse) for line in text.splitlines()]


def command_line(arguments, backend, command="peaks"):
    choice = ["--backend", backend] if backend else []
    return [str(word) for word in (BINARY, command, *choice, *arguments)]


@functools.cache
def absence_of(backend):
    """Why the back end is not there, or nothing. One that fails is not absent."""
    if backend == "opencl" and os.environ.get("HEADRACE_SANITIZE"):
        return "OpenCL's drivers are not instrumented"
    done = subprocess.run(
        command_line(["-"], backend),
        input=npy_bytes(RECORDS),
        capture_output=True,
        timeout=WAIT_LIMIT,
    )
    error = done.stderr.decode().strip()
    return error if f"cannot use {backend}" in error.lower() else ""


class OnGpu:
    """Mixed in ahead of a case, runs its tests again on the GPU."""

    backend = "cuda"

    def setUp(self):
        if absence_of(self.backend):
            self.skipTest(absence_of(self.backend))
        super().setUp()


class OnOpenCl(OnGpu):
    backend = "opencl"


def read_until(descriptor, is_enough):
    text = b""
    deadline = time.monotonic() + WAIT_LIMIT
    while not is_enough(text):
        left = deadline - time.monotonic()
        ready = left > 0 and select.select([descriptor], [], [], left)[0]
        more = os.read(descriptor, 65536) if ready else b""
        if not more:
            raise AssertionError(f"the output stopped short: {text[-500:]!r}")
        text += more
    return text


def wait_until(condition):
    deadline = time.monotonic() + WAIT_LIMIT
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError("the deadline passed")
        time.sleep(0.01)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        rows = csv.DictReader(io.StringIO(self.out))
        return [{name: float(text) for name, text in row.items()} for row in rows]

    @property
    def peaks(self):
        return [(row["record"], row["index"], row["height"]) for row in self.rows]

    @property
    def counts(self):
        """The summary's records, peaks and lost."""
        found = re.search(r"^(\d+) records?, (\d+) peaks?, (\d+) lost$", self.err, re.MULTILINE)
        if not found:
            raise AssertionError(f"no summary in {self.err!r}")
        return tuple(int(count) for count in found.groups())

    @property
    def last_line(self):
        return self.err.splitlines()[-1]


class Case(unittest.TestCase):
    """Each test has a folder of its own, in which the command runs."""

    backend = "cpu"

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, name, content):
        (self.folder / name).write_bytes(content)
        return name

    def save(self, array, version=None):
        return self.write("in.npy", npy_bytes(array, version))

    def start(self, *arguments, backend=None, command="peaks", **streams):
        """Takes the case's back end, unless given another, or "" for no flag at all."""
        process = subprocess.Popen(
            command_line(arguments, self.backend if backend is None else backend, command),
            cwd=self.folder,
            bufsize=0,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams,
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, feed=None, seen=b""):
        """Closes the input. `seen` is the output that the test has already read."""
        out, err = process.communicate(feed, timeout=WAIT_LIMIT)
        outcome = Outcome(process.returncode, (seen + (out or b"")).decode(), (err or b"").decode())
        self.assertNotRegex(outcome.err, "Sanitizer|runtime error")
        return outcome

    def peaks(self, *arguments, feed=None, **options):
        return self.finish(self.start(*arguments, **options), feed)

    def assert_finds(self, outcome, peaks=PEAKS):
        self.assertEqual(outcome.status, 0, outcome.err)
        self.assertEqual(outcome.peaks, peaks)

    def assert_ends_in_error(self, outcome, status, *words):
        self.assertEqual(outcome.status, status, outcome.err)
        self.assertRegex(outcome.last_line, "^headrace: ")
        self.assertNotIn("`", outcome.last_line)
        for word in words:
            self.assertIn(word, outcome.last_line)

    def assert_refused(self, outcome, *words, status=2):
        """One line that has all the words, and no other output."""
        self.assert_ends_in_error(outcome, status, *words)
        self.assertEqual(outcome.err, outcome.last_line + "\n")
        self.assertEqual(outcome.out, "")


def chain(middle='type = "add"', sink='type = "csv"', connect='"card -> stage -> table"'):
    """A pipeline file that reads in.npy. `middle` starts at line 6."""
    return (
        f'connect = [{connect}]\n[node.card]\ntype = "file"\npath = "in.npy"\n'
        f"[node.stage]\n{middle}\n[node.table]\n{sink}\n"
    )


class FileCase(Case):
    """For the commands that take a pipeline file. The folder starts with RECORDS in in.npy."""

    def setUp(self):
        super().setUp()
        self.save(RECORDS)

    def start_file(self, text, *flags, command="run", **options):
        name = self.write("p.toml", text.encode() if isinstance(text, str) else text)
        return self.start(name, *flags, command=command, **options)

    def run_file(self, text, *flags, **options):
        return self.finish(self.start_file(text, *flags, **options))

    def check(self, text, *flags, **options):
        return self.run_file(text, *flags, command="check", **options)

    def assert_gives(self, outcome, records):
        """The CSV of these records of plain numbers."""
        self.assertEqual(outcome.status, 0, outcome.err)
        rows = [(row["record"], row["index"], row["value"]) for row in outcome.rows]
        self.assertEqual(rows, [(*place, value) for place, value in np.ndenumerate(records)])

    def assert_refused_at(self, outcome, line, *words):
        """One line that starts with the place and has all the words, and no other output."""
        self.assertEqual((outcome.status, outcome.out), (2, ""), outcome.err)
        place = f":{line}" if line else ""
        self.assertRegex(outcome.err, rf"\Aheadrace: p\.toml{place}: .*\n\Z")
        for word in words:
            self.assertIn(word, outcome.err)
