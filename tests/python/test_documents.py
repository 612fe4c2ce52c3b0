"""What users are shown runs as it stands: the docs' code, the example and the benchmark."""

import json
import re
import subprocess
import sys

import numpy as np
from scipy import signal
from support import ROOT, WAIT_LIMIT, Case, child_environment, installed, run_python

import headrace

PAGES = ["README.md", *(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]


def blocks_of(page):
    """Each block goes on from those before it."""
    return re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def needs_gpu(block):
    return re.search(r"\b(cupy|torch)\b", block) is not None


def run_script(path, *arguments):
    return subprocess.run(
        [sys.executable, "-B", ROOT / path, *arguments],
        capture_output=True,
        text=True,
        timeout=WAIT_LIMIT,
        env=child_environment(),
    )


class Pages(Case):
    def assert_runs(self, blocks):
        folder = self.folder()
        for name in "examples", "build":
            (folder / name).symlink_to(ROOT / name)
        done = run_python("\n".join(blocks), cwd=folder, HEADRACE_SHM_DIR=str(folder / "names"))
        self.assertEqual(done.returncode, 0, done.stderr)
        return done


class Documents(Pages):
    def test_the_code_of_each_page_runs_and_prints_what_it_says(self):
        installed("matplotlib")
        for page in filter(blocks_of, PAGES):
            with self.subTest(page):
                blocks = [block for block in blocks_of(page) if not needs_gpu(block)]
                printed = self.assert_runs(blocks).stdout
                for said in re.findall(r"print\(.*\)  # prints (.*)", "".join(blocks)):
                    self.assertIn(said, printed.splitlines())

    def test_the_manual_has_every_public_name(self):
        manual = (ROOT / "docs/reference/python.md").read_text()
        self.assertEqual([name for name in headrace.__all__ if f"`{name}" not in manual], [])

    def test_the_example_finds_the_peaks_of_the_levelled_records(self):
        records = np.load(ROOT / "examples/pulses.npy")
        count = sum(len(signal.find_peaks(one, 200, prominence=150)[0]) for one in records)
        expected = [f"{count} peaks in {len(records)} records"] + [
            f"record {number}: peaks at {signal.find_peaks(one - one.mean(), 200)[0].tolist()}"
            for number, one in enumerate(records)
        ]
        done = run_script("examples/16_from_python.py")
        self.assertEqual(done.stdout.splitlines(), expected, done.stderr)

    def test_the_tip_tilt_loop_s_resonator_rejects_the_line(self):
        installed("matplotlib")
        folder = self.folder()
        done = run_python((ROOT / "examples/25_tip_tilt.py").read_text(), cwd=folder)
        self.assertEqual(done.returncode, 0, done.stderr)
        alone, with_resonator = map(int, re.findall(r"(-?\d+) dB", done.stdout))
        self.assertLess(with_resonator, alone - 15)
        self.assertIn("<svg", (folder / "rejection.svg").read_text())

    def test_the_rewired_loop_keeps_its_integrator_and_damps_the_line(self):
        done = run_script("examples/27_rewire.py")
        self.assertEqual(done.returncode, 0, done.stderr)
        *exact, error, decibels = map(int, re.findall(r"\d+", done.stdout))
        self.assertEqual(exact, [100, 1024, 50, 2048])
        self.assertLess(error, 3)
        self.assertGreater(decibels, 15)

    def test_the_benchmark_of_calls_times_those_that_need_no_gpu(self):
        done = run_script("bench/from_python.py", "--seconds=0", "--json")
        cases = {json.loads(line)["case"] for line in done.stdout.splitlines()}
        self.assertLessEqual({"four_floats", "peaks"}, cases, done.stderr)

    def test_the_benchmark_checks_each_variant_and_prints_json(self):
        variants = ["scipy", "headrace", "headrace-run"]
        done = run_script(
            "bench/find_peaks.py", *variants, "--records=20", "--seconds=.01", "--json"
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        results = json.loads(done.stdout)["results"]
        self.assertEqual([result["variant"] for result in results if result["right"]], variants)
        for key in "first_cold_ms", "first_warm_ms", "one_record_us", "batch_us_per_record":
            self.assertIn(key, results[1])


class DocumentsOnGpu(Pages):
    backend = "cuda"

    def test_the_code_for_gpu_arrays_runs(self):
        for page in PAGES:
            for block in filter(needs_gpu, blocks_of(page)):
                for library in re.findall(r"^import (cupy|torch)", block, re.MULTILINE):
                    installed(library)
                self.assert_runs([block])
