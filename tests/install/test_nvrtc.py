"""Which NVRTC is taken beside which driver, and what the oldest compiles.

The driver is a stand-in with only a version.
"""

import ctypes
import os
import re
import sys
import sysconfig
import unittest
from pathlib import Path

from outside import BUILD, ROOT, Outside, is_on

HEADRACE = BUILD / "bin/headrace"
PIPELINE = """connect = ["card -> add -> table"]
node.card = { type = "file", path = "pulses.npy" }
node.add = { type = "add" }
node.table = { type = "csv" }
"""
# An NVRTC that has only its first call, so the complaint about the second shows that it was taken.
HOLLOW_NVRTC = "int nvrtcVersion(void) { return 0; }"
TAKEN = "lacks nvrtcGetErrorString"
OLDEST = Path(sysconfig.get_path("purelib"), "nvidia/cuda_nvrtc/lib")


def has_nvrtc_12():
    try:
        ctypes.CDLL("libnvrtc.so.12")
    except OSError:
        return any(
            os.access(f"/usr/local/cuda{x}/lib64/libnvrtc.so.12", os.R_OK) for x in ("", "-12")
        )
    return True


@unittest.skipUnless(is_on("HEADRACE_HAS_CUDA"), "this build has no CUDA back end")
class Choice(Outside):
    def library(self, folder, name, text):
        (self.folder / folder).mkdir(exist_ok=True)
        (self.folder / "library.c").write_text(text)
        self.call("cc", "-shared", "-fPIC", "library.c", "-o", f"{folder}/{name}")
        return self.folder / folder

    def driver(self, version):
        text = f"int cuDriverGetVersion(int* version) {{ *version = {version}; return 0; }}"
        return self.library(f"driver{version}", "libcuda.so.1", text)

    def kernel(self, **variables):
        (self.folder / "p.toml").write_text(PIPELINE)
        return re.search("kernel: (.*)", self.call(HEADRACE, "check", "p.toml", **variables))[1]

    def test_a_driver_that_is_too_old_is_told_the_oldest_that_works(self):
        words = HEADRACE, "peaks", "pulses.npy", "--backend", "cuda"
        done = self.attempt(*words, LD_LIBRARY_PATH=self.driver(11040))
        self.assertRegex(
            done.stderr, r"\Aheadrace: .*CUDA 11\.4; install driver 525 or later.*\n\Z"
        )

    @unittest.skipIf(has_nvrtc_12(), "this machine has NVRTC 12")
    def test_a_driver_for_cuda_12_never_gets_nvrtc_13(self):
        folder = self.library("new", "libnvrtc.so.13", HOLLOW_NVRTC)
        kernel = self.kernel(LD_LIBRARY_PATH=self.driver(12020), HEADRACE_NVRTC_PATH=folder)
        self.assertRegex(kernel, r"libnvrtc\.so\.12.* not found.*nvrtc12.*HEADRACE_NVRTC_PATH")

    @unittest.skipIf(has_nvrtc_12(), "this machine has NVRTC 12")
    def test_each_named_folder_is_searched(self):
        folders = f":/absent:{self.library('old', 'libnvrtc.so.12', HOLLOW_NVRTC)}:"
        kernel = self.kernel(LD_LIBRARY_PATH=self.driver(12020), HEADRACE_NVRTC_PATH=folders)
        self.assertIn(TAKEN, kernel)

    def test_a_newer_driver_gets_nvrtc_13_before_12(self):
        self.library("both", "libnvrtc.so.12", "int nothing;")
        folder = self.library("both", "libnvrtc.so.13", HOLLOW_NVRTC)
        for version in 13000, 14000:
            self.assertIn(TAKEN, self.kernel(LD_LIBRARY_PATH=f"{self.driver(version)}:{folder}"))

    def test_a_named_folder_wins_over_the_loader_s_path(self):
        for major in 12, 13:
            self.library("system", f"libnvrtc.so.{major}", "int nothing;")
        for major in 12, 13:
            named = self.library(f"named{major}", f"libnvrtc.so.{major}", HOLLOW_NVRTC)
            kernel = self.kernel(LD_LIBRARY_PATH=self.folder / "system", HEADRACE_NVRTC_PATH=named)
            self.assertIn(TAKEN, kernel)

    def test_a_named_library_that_does_not_load_is_not_passed_over(self):
        folder = self.library("broken", "libnvrtc.so.12", "")
        (folder / "libnvrtc.so.12").write_text("cut short")
        self.assertRegex(self.kernel(HEADRACE_NVRTC_PATH=folder), "broken/.*HEADRACE_NVRTC_PATH")

    @unittest.skipUnless(is_on("HEADRACE_PYTHON"), "this build has no Python package")
    def test_python_takes_a_wheel_s_over_the_loader_s_path(self):
        system = self.library("older", "libnvrtc.so.13", "int nothing;")
        (self.folder / "site/nvidia/cu13").mkdir(parents=True)
        self.library("site/nvidia/cu13/lib", "libnvrtc.so.13", HOLLOW_NVRTC)
        (self.folder / "p.toml").write_text(PIPELINE)
        code = "import headrace; print(headrace.load_pipeline('p.toml').check())"
        folders = f"{BUILD / 'python'}:{self.folder / 'site'}"
        plan = self.call(sys.executable, "-Bc", code, PYTHONPATH=folders, LD_LIBRARY_PATH=system)
        self.assertIn(TAKEN, plan)


@unittest.skipUnless(is_on("HEADRACE_HAS_CUDA"), "this build has no CUDA back end")
@unittest.skipUnless(OLDEST.is_dir(), "NVIDIA's wheel of NVRTC 12.0 is not installed")
class Oldest(Outside):
    def test_every_built_in_stage_and_kind_of_ring_compiles(self):
        for program, tests in {
            "api": "BufferKernels.*",
            "compiler": "Ptx.*/several_blocks:GraphKernels.every_end_compiles_for_warps"
            ":GraphKernels.every_end_compiles_for_blocks",
            "frames": "FrameKernels.compile_for_lanes:FrameKernels.compile_for_several_blocks",
            "servo": "ServoKernels.*",
            "stages": "StageKernels.compile_for_blocks",
        }.items():
            with self.subTest(program):
                words = BUILD / f"bin/{program}_tests", f"--gtest_filter={tests}"
                done = self.attempt(*words, HEADRACE_NVRTC_PATH=OLDEST, LD_DEBUG="libs")
                self.assertEqual(done.returncode, 0, done.stdout)
                loaded = re.findall(r"calling init: (\S*/libnvrtc[.-]\S*)", done.stderr)
                names = "libnvrtc.so.12", "libnvrtc-builtins.so.12.0"
                self.assertEqual(loaded, [str(OLDEST / name) for name in names])

    def test_peaks_and_a_user_s_stage_are_assembled(self):
        (self.folder / "p.toml").write_text(f"""
            connect = ["card -> peaks -> found", "card -> real -> own -> values"]
            node.card = {{ type = "file", path = "pulses.npy" }}
            node.peaks = {{ type = "peaks" }}
            node.found = {{ type = "csv", path = "found.csv" }}
            node.values = {{ type = "csv", path = "values.csv" }}
            node.real = {{ type = "convert" }}
            node.own = {{ type = "Standard", header = "{ROOT}/tests/cli/standard_library.hpp" }}
        """)
        plan = self.call(HEADRACE, "check", "p.toml", HEADRACE_NVRTC_PATH=OLDEST)
        self.assertRegex(plan, r"kernel: .* registers.* by NVRTC 12\.0")
