"""`cmake --install` into a folder that is then moved, and a user's programs built against it."""

import os
import re
import shutil
import sys

import numpy as np
from outside import BUILD, CMAKE, EXAMPLE_PEAKS, ROOT, Outside

sys.path.append(str(ROOT / "tests/cli"))
from pictures import fits, refusal_of, tiff

REAL = 'polarity = "negative", height = 0.035, prominence = 0.03'
NVCC = os.environ.get("CUDACXX")
MADE_UP = "height = 200, prominence = 150"


class Installed(Outside):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.call(CMAKE, "--install", BUILD, "--prefix", "first", "--component", "Unspecified")
        cls.prefix = (cls.folder / "first").rename(cls.folder / "moved")
        cls.command = cls.prefix / "bin/headrace"
        shutil.copytree(ROOT / "tests/install/user", cls.folder, dirs_exist_ok=True)
        cls.call(CMAKE, "-S.", "-Bbuild", f"-DCMAKE_PREFIX_PATH={cls.prefix}")
        cls.call(CMAKE, "--build", "build")

    def pipeline(self, path, peaks, stage='type = "add", amount = 0', sink="output", file=""):
        (self.folder / "p.toml").write_text(
            'connect = ["card -> stage -> find -> results"]\n[node]\n'
            f'card = {{ type = "file", path = "{path}"{file} }}\nstage = {{ {stage} }}\n'
            f'find = {{ type = "peaks", {peaks} }}\nresults = {{ type = "{sink}" }}\n'
        )
        return "p.toml"

    def count(self, *pipeline, program="build/count_peaks", **more):
        return int(self.call(program, self.pipeline(*pipeline, **more)))

    def test_a_program_finds_the_peaks_of_the_real_pulses(self):
        self.assertEqual(self.count(self.real_pulses(), REAL), 131)

    def test_the_command_finds_the_peaks_of_the_real_pulses(self):
        flags = "--polarity", "negative", "--height", 0.035, "--prominence", 0.03
        rows = self.call(self.command, "peaks", self.real_pulses(), *flags).splitlines()[1:]
        self.assertEqual(len(rows), 131)

    def test_a_stage_is_compiled_into_a_program(self):
        count = self.count("pulses.npy", "prominence = 150", 'type = "RemoveMean"')
        self.assertEqual(count, self.count("pulses.npy", "prominence = 150"))
        self.assertGreater(count, 0)

    def test_the_command_compiles_a_stage_that_a_pipeline_file_names(self):
        stage = 'type = "RemoveMean", header = "remove_mean.hpp"'
        file = self.pipeline("pulses.npy", "prominence = 150", stage, "csv")
        rows = self.call(self.command, "run", file).splitlines()[1:]
        self.assertEqual(len(rows), self.count("pulses.npy", "prominence = 150"))

    def test_a_program_reads_the_pictures_that_the_command_reads(self):
        frames = np.array([[[0, 9, 0, 9, 0]]], "u1")
        for name, content in ("FITS", fits(frames)), ("TIFF", tiff(frames)):
            if not refusal_of(name):
                (self.folder / "picture").write_bytes(content)
                self.assertEqual(self.count("picture", "height = 5", file=", shape = 5"), 2)

    def test_no_file_of_the_package_names_the_checkout_or_the_first_prefix(self):
        for path in [*self.prefix.rglob("*.cmake"), *self.prefix.rglob("*.pc")]:
            for folder in ROOT, BUILD, self.folder / "first":
                self.assertNotIn(str(folder), path.read_text(), path)

    def test_another_version_or_a_missing_component_is_refused(self):
        (self.folder / "wrong").mkdir()
        (self.folder / "wrong/CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.22)\nproject(wrong CXX)\n"
            'find_package(headrace 0.0)\nmessage(STATUS "old: ${headrace_FOUND}")\n'
            "find_package(headrace REQUIRED COMPONENTS sonar)\n"
        )
        done = self.attempt(CMAKE, "-Swrong", "-Bwrong", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.assertIn("old: 0", done.stdout)
        self.assertIn("built without headrace::sonar", done.stderr)

    def run_the_manual_s_line(self, start, compiler):
        if not shutil.which("pkg-config"):
            self.skipTest("there is no pkg-config")
        manual = (ROOT / "docs/guides/installing.md").read_text()
        (rest,) = re.findall(rf"^{re.escape(start)}( .*\$\(pkg-config .*)", manual, re.MULTILINE)
        self.call("sh", "-c", compiler + rest, PKG_CONFIG_PATH=next(self.prefix.rglob("pkgconfig")))

    def copy_kernel(self, folder):
        if not NVCC:
            self.skipTest("there is no nvcc")
        shutil.copy(ROOT / "examples/14_jacobi.cu", folder / "jacobi.cu")
        shutil.copy(ROOT / "examples/jacobi.hpp", folder)

    def test_a_cu_file_builds_by_pkg_config(self):
        self.copy_kernel(self.folder)
        self.run_the_manual_s_line("nvcc", NVCC)
        self.assertIn("the centre is at 0.25", self.call("./jacobi"))

    def test_a_cu_file_builds_by_cmake(self):
        (self.folder / "kernel").mkdir()
        self.copy_kernel(self.folder / "kernel")
        shutil.copy(self.folder / "jacobi.cmake", self.folder / "kernel/CMakeLists.txt")
        self.call(CMAKE, "-Skernel", "-Bkernel", f"-DCMAKE_PREFIX_PATH={self.prefix}", CUDACXX=NVCC)
        self.call(CMAKE, "--build", "kernel")
        self.assertIn("the centre is at 0.25", self.call("kernel/jacobi"))

    def test_the_manual_s_pkg_config_commands_build_programs(self):
        shutil.copy(ROOT / "examples/11_producer.c", self.folder / "producer.c")
        for compiler in "c++", "cc":
            self.run_the_manual_s_line(compiler, compiler)
        self.assertEqual(self.count("pulses.npy", MADE_UP, program="./count_peaks"), EXAMPLE_PEAKS)
        self.assertIn("usage:", self.attempt("./producer", "fast").stderr)


class Checkout(Outside):
    def test_a_project_can_add_it_as_a_subdirectory_and_installs_none_of_it(self):
        self.call(CMAKE, "-S", ROOT / "tests/install/user", "-Bbuild", f"-DCHECKOUT={ROOT}")
        self.call(CMAKE, "--install", "build", "--prefix", "prefix")
        self.assertFalse((self.folder / "prefix").exists())
