"""The OpenCL back end, as the command offers it."""

import json
import os
import subprocess
import unittest
from pathlib import Path

from support import BINARY, ROOT, WAIT_LIMIT, FileCase, OnOpenCl, chain

DATA = os.environ.get("HEADRACE_TEST_DATA")


class WithDevice(OnOpenCl, FileCase):
    @unittest.skipUnless(DATA, "HEADRACE_TEST_DATA is not set")
    def test_the_real_pulses_give_the_rows_of_the_cpu_in_both_modes(self):
        flags = "--polarity", "negative", "--height", 0.035, "--prominence", 0.03
        words = Path(DATA, "pmt_muon_double_pulses.npy").resolve(), *flags
        expected = self.peaks(*words, backend="cpu").out
        for more in (), ("--mode", "launch"), ("--period", "30us", "--mode", "launch"):
            with self.subTest(more):
                outcome = self.peaks(*words, *more)
                self.assertEqual((outcome.status, outcome.counts), (0, (60, 131, 0)))
                self.assertIn("back end: opencl (", outcome.err)
                self.assertEqual(outcome.out, expected)

    def test_a_header_brings_its_body(self):
        example = ROOT / "examples/17_opencl.toml"
        found, expected = (
            self.finish(self.start(example, command="run", backend=backend))
            for backend in ("opencl", "cpu")
        )
        self.assertEqual(found.status, 0, found.err)
        self.assertGreater(len(expected.rows), 0)
        for row, its in zip(found.rows, expected.rows, strict=True):
            self.assertEqual(row["index"], its["index"])
            self.assertAlmostEqual(row["height"], its["height"], 3)

    def test_a_stage_without_a_body_is_refused_at_its_line(self):
        outcome = self.finish(self.start_file(chain('type = "average"')))
        self.assert_refused_at(outcome, 5, "stage: average has no OpenCL body")

    def test_the_plan_shows_what_runs_on_the_device(self):
        outcome = self.finish(self.start_file(chain(), command="check"))
        self.assertRegex(outcome.out, r"(?m)^stage +add +opencl ")

    def test_the_doctor_lists_the_devices_and_times_a_trip(self):
        outcome = self.finish(self.start(command="doctor"))
        self.assertEqual(outcome.status, 0, outcome.out)
        self.assertRegex(outcome.out, r"(?s)device 0 .* compute unit.* for 32 B on opencl \(")

    def test_the_benchmark_checks_its_records(self):
        words = "bench", "daq-opencl", "--records", "100", "--seconds", "0.01", "--json"
        done = subprocess.run([BINARY, *words], capture_output=True, text=True, timeout=WAIT_LIMIT)
        rows = json.loads(done.stdout)["results"]
        self.assertEqual(
            [(row["variant"], row["lost"]) for row in rows], [("headrace", 0), ("singly", 0)]
        )


class WithoutDevice(FileCase):
    def test_it_is_refused_and_never_falls_back(self):
        (self.folder / "none").mkdir()
        hidden = os.environ | {
            "OCL_ICD_VENDORS": str(self.folder / "none"),
            "OCL_ICD_FILENAMES": "",
        }
        outcome = self.peaks("in.npy", backend="opencl", env=hidden)
        self.assert_refused(outcome, "cannot use OpenCL: no OpenCL ", status=1)

    def test_other_back_ends_never_open_the_loader(self):
        outcome = self.peaks("in.npy", backend="auto", env=os.environ | {"LD_DEBUG": "files"})
        self.assertIn("libc.so", outcome.err)
        self.assertNotIn("libOpenCL", outcome.err)

    def test_stages_lists_the_back_ends_of_each(self):
        listed = self.finish(self.start(command="stages", backend="")).out
        self.assertRegex(listed, r"(?m)^peaks: .*\n.*; back ends: cuda, cpu, opencl$")
        self.assertRegex(listed, r"(?m)^fir: .*\n.*; back ends: cuda, cpu$")
