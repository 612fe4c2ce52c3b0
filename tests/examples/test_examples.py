"""Runs each example, with the programs in the folder that HEADRACE_EXAMPLES names.

A program runs on the back end that it picks, and a pipeline file on each that is present.
"""

import difflib
import io
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ.get("HEADRACE_EXAMPLES", ROOT / "build/bin"))
PULSES = np.load(ROOT / "examples/pulses.npy")


class Examples(unittest.TestCase):
    def run_example(self, name, *arguments):
        done = subprocess.run(
            [PROGRAMS / f"example_{name}", *arguments], capture_output=True, text=True, timeout=120
        )
        self.assertEqual(done.stderr, "")
        return done

    def numbers(self, pattern, text):
        self.assertRegex(text, pattern)
        return [int(number) for number in re.search(pattern, text).groups()]

    def test_first_peaks_prints_the_two_high_peaks(self):
        done = self.run_example("first_peaks")
        self.assertEqual(done.returncode, 0)
        self.assertEqual(
            done.stdout.splitlines(),
            ["index 2, height 800, width 1.11133", "index 6, height 400, width 1.02632"],
        )

    def test_digitizer_names_its_back_end_and_accounts_for_every_record(self):
        done = self.run_example("digitizer")
        self.assertRegex(done.stdout, r"^Running on the [CG]PU: \w")
        self.assertIn("Record 0 has 40 peaks", done.stdout)
        period_us, seconds = self.numbers(r"every (\d+) us for (\d+) s", done.stdout)
        records, peaks, lost = self.numbers(r"(\d+) records, (\d+) peaks, (\d+) lost", done.stdout)
        self.assertEqual(records, seconds * 1_000_000 // period_us)
        # How many are lost depends on the machine's speed. Each of the rest has 40 pulses, and
        # noise gives a few pulses two tops.
        self.assertEqual(peaks // (records - lost), 40)
        self.assertEqual(done.returncode, 1 if lost else 0)

    def test_vendor_driver_accounts_for_every_trigger(self):
        done = self.run_example("vendor_driver", "0.09")
        (period_us,) = self.numbers(r"every (\d+) us", done.stdout)
        records, peaks, lost = self.numbers(r"(\d+) records, (\d+) peaks, (\d+) lost", done.stdout)
        self.assertAlmostEqual(records - lost, 90_000 // period_us, delta=lost + 2)
        self.assertEqual(peaks // (records - lost), 40)
        self.assertEqual(done.returncode, 1 if lost else 0)

    def test_jacobi_finds_the_centre_at_a_quarter(self):
        done = self.run_example("jacobi")
        self.assertEqual(done.returncode, 0)
        self.assertRegex(done.stdout, r"converged after \d+00 sweeps; the centre is at 0.25\n$")

    def test_conjugate_gradients_finds_the_planted_solution(self):
        done = self.run_example("conjugate_gradients")
        self.assertEqual(done.returncode, 0)
        self.assertLess(float(done.stdout.split()[-1]), 1e-7)

    def test_making_a_kernel_resident_changes_at_most_15_lines(self):
        before, after = (
            (ROOT / "examples" / name).read_text().splitlines()
            for name in ("12_frames_launched.cu", "13_frames_resident.cu")
        )
        edits = difflib.SequenceMatcher(None, before, after).get_opcodes()
        changed = sum(max(j - i, m - k) for kind, i, j, k, m in edits if kind != "equal")
        self.assertLessEqual(changed, 15)

    def test_frames_are_summed_right_launched_and_resident(self):
        for name in ("frames_launched", "frames_resident"):
            program = PROGRAMS / f"example_{name}"
            if not program.exists():
                self.skipTest("this build has no nvcc")
            done = subprocess.run([program], capture_output=True, text=True, timeout=120)
            if done.stderr.startswith("no GPU"):
                self.skipTest(done.stderr)
            self.assertRegex(done.stdout, "^20000 frames right", done.stderr)

    def test_cufft_finds_the_tones_between_two_resident_stages(self):
        program = PROGRAMS / "example_cufft"
        if not program.exists():
            self.skipTest("this build has no cuFFT")
        done = subprocess.run([program], capture_output=True, text=True, timeout=120)
        if done.stderr.startswith("no GPU"):
            self.skipTest(done.stderr)
        self.assertEqual(re.findall(r"\d+", done.stdout), ["50", "700", "1999"], done.stderr)

    def test_connect_gives_one_stage_s_output_to_both_readers(self):
        done = self.run_example("connect")
        self.assertEqual(done.returncode, 0)
        self.assertEqual(
            done.stdout.splitlines(),
            ["trace: -8 -4 -8 -8 52 -8 -12 -4", "peak: index 4, height 52"],
        )

    def test_live_parameters_answers_each_record_with_the_version_it_entered_with(self):
        done = self.run_example("live_parameters")
        self.assertEqual(done.returncode, 0)
        self.assertEqual(
            done.stdout.splitlines(),
            [
                "record 0, version 0, peaks at 2",
                "record 1, version 1, peaks at 2 4 6",
                "record 2, version 2, peaks at 6",
            ],
        )

    def test_mirror_loop_flattens_the_wavefront_once_it_is_closed(self):
        done = self.run_example("mirror_loop")
        self.assertEqual(done.returncode, 0)
        self.assertIn("52 windows, 25 actuators", done.stdout)
        residuals = dict(re.findall(r"loop (\w+): residual (\S+) rms", done.stdout))
        self.assertGreater(float(residuals["open"]), 1)
        self.assertLess(float(residuals["closed"]), 0.15)

    def test_a_newcomer_s_stage_has_at_most_15_lines(self):
        self.assertLessEqual((ROOT / "examples/03_own_stage.hpp").read_text().count("\n"), 15)

    def test_the_readme_s_code_is_from_the_examples(self):
        shown = re.findall(r"```cpp\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
        for code, name in zip(shown, ["03_own_stage.hpp"], strict=True):
            self.assertIn(code, (ROOT / "examples" / name).read_text())


class PipelineFiles(unittest.TestCase):
    """Each expects the same bits of every back end, unless a team adds floats up."""

    backend = "cpu"

    def setUp(self):
        # A copy, since a sink writes beside its pipeline file.
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = shutil.copytree(ROOT / "examples", Path(folder.name, "examples"))

    def headrace(self, command, name, *flags):
        return subprocess.run(
            [PROGRAMS / "headrace", command, self.folder / name, *flags],
            capture_output=True,
            text=True,
            timeout=120,
        )

    def assert_gives(self, name, records, tolerance=0, flags=0):
        """`records` has the values of each record that is not filtered out, by its number."""
        rows = self.rows_of(name)
        expected = [
            (number, index, value, flags)
            for number, values in records.items()
            for index, value in enumerate(values)
        ]
        np.testing.assert_allclose(rows, expected, rtol=0, atol=tolerance)

    def test_own_stage_removes_each_record_s_mean(self):
        levelled = PULSES - PULSES.mean(axis=1, keepdims=True)
        self.assert_gives("03_own_stage.toml", dict(enumerate(levelled)))

    def test_trigger_captures_only_the_records_that_reach_the_level(self):
        captures = {n: PULSES[n, np.argmax(PULSES[n] >= 300) :][:6] for n in (0, 2, 5)}
        self.assert_gives("05_trigger.toml", captures)

    def test_feedback_compares_each_record_with_the_estimate_before(self):
        estimates = [np.zeros_like(PULSES[0])]
        for record in PULSES:
            estimates.append(estimates[-1] + (record - estimates[-1]) / 4)
        self.assert_gives("07_feedback.toml", dict(enumerate(estimates[1:])))

    def test_windows_filter_without_a_seam_and_the_tap_sees_the_last(self):
        smooth = np.convolve(PULSES.ravel(), np.array([1, 4, 6, 4, 1]) / 16, "valid")
        windows = smooth[: 15 * 32].reshape(15, 32)
        self.assert_gives("08_windows.toml", dict(enumerate(windows)))
        shown = np.loadtxt(self.folder / "display.csv", np.float32, delimiter=",", skiprows=1)
        numbers = shown[::32, 0].astype(int)
        self.assertEqual(numbers[-1], 14)
        np.testing.assert_array_equal(shown[:, 2], windows[numbers].ravel())

    def test_exchange_undoes_a_blur_with_each_block_s_rows_on_its_chip(self):
        blur = 0.25 ** abs(np.subtract.outer(np.arange(64), np.arange(64)))
        sharp = np.zeros(PULSES.shape)
        for _ in range(12):
            sharp += PULSES - sharp @ blur
        plan = self.headrace("check", "20_exchange.toml").stdout
        self.assertRegex(plan, "8 blocks( in a cluster)?, 2 KiB of arrays on chip")
        self.assert_gives("20_exchange.toml", dict(enumerate(sharp)), tolerance=1e-3)

    def rows_of(self, name, *flags):
        done = self.headrace("run", name, "--backend", self.backend, *flags)
        if "cannot use CUDA" in done.stderr:
            # The GPU's compiler can still have its say, where it is present.
            checked = self.headrace("check", name)
            self.assertEqual(checked.returncode, 0, checked.stderr)
            self.skipTest(done.stderr.strip())
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn(f"back end: {self.backend}", done.stderr)
        return np.loadtxt(io.StringIO(done.stdout), np.float32, delimiter=",", skiprows=1)

    def test_spectrometer_gives_mean_powers_and_draws_them(self):
        tapered = np.load(self.folder / "tones.npy") * np.hanning(513)[:-1]
        means = (abs(np.fft.rfft(tapered)) ** 2).reshape(48, 2, -1).mean(axis=1)
        rows = self.rows_of("22_spectrometer.toml", "--report", self.folder / "r.html")
        np.testing.assert_allclose(rows[:, 2], means.ravel(), 1e-4, 1)
        self.assertIn("strongest bin is 64, at 0.125", (self.folder / "r.html").read_text())

    def test_radio_finds_each_message_s_start(self):
        self.assertLessEqual({400, 1720, 2900}, set(self.rows_of("24_radio.toml")[:, 2]))

    def test_radio_finds_the_preambles_that_a_plain_decoder_does(self):
        if "HEADRACE_TEST_DATA" not in os.environ:
            self.skipTest("HEADRACE_TEST_DATA is not set")
        path = Path(os.environ["HEADRACE_TEST_DATA"], "adsb_modes1.cu8")
        level = abs((np.fromfile(path, "u1") - 127.0).view(complex))
        at = np.lib.stride_tricks.sliding_window_view(level, 240).T
        above = (0, 1), (2, 1), (2, 3), (0, 3), (0, 4), (0, 5), (0, 6), (7, 8), (9, 8), (9, 6)
        starts = np.flatnonzero(np.all([at[a] > at[b] for a, b in above], axis=0))
        bits, rest = at[16::2][:, starts] > at[17::2][:, starts], np.zeros(len(starts), int)
        for bit in bits:
            rest = rest << 1 | bit
            rest ^= (rest >> 24) * 0x1FFF409
        messages = starts[(rest == 0) & ([16, 8, 4, 2, 1] @ bits[:5] == 17)]
        self.assertEqual((len(messages), messages[0]), (141, 794))
        shutil.copyfile(path, self.folder / "transponders.cu8")
        found = self.rows_of("24_radio.toml")[:, 2]
        self.assertLessEqual(set(messages), set(found))
        self.assertLess(len(found), len(level) / 50)

    def test_atoms_tells_the_filled_traps_from_the_empty(self):
        self.assert_gives("26_atoms.toml", {n: np.arange(16) % (n + 2) != 0 for n in range(4)})

    def test_pulse_heights_finds_each_pulse_once_in_its_line(self):
        counts = np.zeros(103)
        counts[[1170 // 20, 1330 // 20]] = 150, 100
        self.assert_gives("23_pulse_heights.toml", {33: counts}, flags=128)


class PipelineFilesOnGpu(PipelineFiles):
    backend = "cuda"

    def test_cuda_kernel_removes_each_record_s_median(self):
        levelled = PULSES - np.sort(PULSES)[:, 32, None]
        self.assert_gives("19_cuda_kernel.toml", dict(enumerate(levelled)))
