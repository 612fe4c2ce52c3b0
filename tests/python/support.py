"""What the package's tests share. They import whichever `headrace` Python finds."""

import faulthandler
import functools
import importlib
import os
import resource
import subprocess
import sys
import tempfile
import textwrap
import time
import unittest
from pathlib import Path

import numpy as np

import headrace

ROOT = Path(__file__).resolve().parents[2]
WAIT_LIMIT = 120
MUON_SEARCH = {"polarity": "negative", "height": 0.035, "prominence": 0.03}


def instrument_file(name):
    if "HEADRACE_TEST_DATA" not in os.environ:
        raise unittest.SkipTest("HEADRACE_TEST_DATA is not set")
    return Path(os.environ["HEADRACE_TEST_DATA"], name)


def chain(type="add", *, dtype="float32", shape=4, depth=None, input_settings=None, **settings):
    """The pipeline records -> stage -> results, which by default changes nothing.

    `input_settings` has further settings of the input.
    """
    if type == "add":
        settings.setdefault("amount", 0)
    pipeline = headrace.Pipeline()
    pipeline.add("records", "input", dtype=dtype, shape=shape, **(input_settings or {}))
    pipeline.add("stage", type, **settings)
    pipeline.add("results", "output")
    pipeline.connect("records", "stage", "results", depth=depth)
    return pipeline


def run_threads():
    """The names of this process's threads that belong to a run."""
    names = []
    for task in Path("/proc/self/task").iterdir():
        try:
            names.append((task / "comm").read_text().strip())
        except OSError:
            continue
    return [name for name in names if name.startswith("headrace-") and name != "headrace-call"]


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def child_environment(**variables):
    """In which another Python, in any folder, imports the same package."""
    folders = [str(Path(headrace.__file__).absolute().parents[1]), str(Path(__file__).parent)]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(folders), **variables}


def run_python(code, *arguments, cwd=None, **variables):
    return subprocess.run(
        [sys.executable, "-B", "-c", textwrap.dedent(code), *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=WAIT_LIMIT,
        cwd=cwd,
        env=child_environment(**variables),
    )


def installed(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        raise unittest.SkipTest(f"{name} is not installed") from None


@functools.cache
def absence_of(backend):
    try:
        headrace.find_peaks(np.zeros(4000, np.float32), backend=backend)
    except headrace.Error as error:
        if f"cannot use {backend}" in str(error).lower():
            return str(error)
        raise
    return None


class Case(unittest.TestCase):
    backend = "cpu"

    def setUp(self):
        faulthandler.dump_traceback_later(2 * WAIT_LIMIT, exit=True)
        self.addCleanup(faulthandler.cancel_dump_traceback_later)
        if absence_of(self.backend):
            self.skipTest(absence_of(self.backend))

    def start(self, pipeline, **options):
        return self.enterContext(headrace.Run(pipeline, backend=self.backend, **options))

    def folder(self):
        return Path(self.enterContext(tempfile.TemporaryDirectory()))

    def refused(self, pattern):
        return self.assertRaisesRegex(headrace.InputError, pattern)

    def assert_no_run_is_left(self):
        # The system lists a thread for a moment after it has been joined.
        deadline = time.monotonic() + 5
        while run_threads() and time.monotonic() < deadline:
            time.sleep(0.001)
        self.assertEqual(run_threads(), [])

    def assert_same(self, actual, expected):
        np.testing.assert_array_equal(actual, expected)
