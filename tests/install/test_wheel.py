"""The wheels, installed where there is nothing else but NumPy."""

import csv
import io
import re
import runpy
import shutil
import sys
import tarfile
import unittest
import zipfile
from pathlib import Path

import h5py
import numpy as np
import PIL.Image
import scipy.io
import scipy.io.wavfile
import tifffile
from outside import BUILD, EXAMPLE_PEAKS, ROOT, Outside, is_on

PIP = sys.executable, "-m", "pip", "--disable-pip-version-check"
SYSTEM_LIBRARIES = r"(lib(c|m|z|dl|pthread|rt|gcc_s|stdc\+\+)|ld-linux[\w-]*)\.so\."
FORMATS = "FITS", "TIFF", "PNG", "HDF5", "MATLAB", "NPZ", "WAV", "SIGMF"
MAKE_WHEEL = runpy.run_path(ROOT / "python/make_wheel.py")
TRACE = np.array([0, 1, 9, 1, 0, 0, 7, 0], np.int16)
FRAME = np.zeros((8, 8), np.uint8)
FRAME[1, 2] = 200


def fits(frame):
    cards = {"SIMPLE": "T", "BITPIX": 8, "NAXIS": 2, "NAXIS1": 8, "NAXIS2": 8}
    header = "".join(f"{key:8}= {value:>20}".ljust(80) for key, value in cards.items()) + "END"
    return header.ljust(2880).encode() + frame.tobytes().ljust(2880, b"\0")


class Installed(Outside):
    @classmethod
    def install(cls):
        (cls.wheel,) = cls.folder.glob("*.whl")
        cls.call(sys.executable, "-m", "venv", "--without-pip", "a venv")
        cls.python, cls.command = (cls.folder / "a venv/bin" / x for x in ("python", "headrace"))
        (cls.packages,) = cls.folder.glob("a venv/lib/*/site-packages")
        for path in Path(np.__file__).parents[1].glob("numpy*"):
            (cls.packages / path.name).symlink_to(path)
        cls.call(*PIP, "--python", cls.python, "install", "--no-index", "--no-compile", cls.wheel)
        (cls.module,) = cls.packages.glob("headrace/*.so")
        (cls.folder / "frame.fits").write_bytes(fits(FRAME))

    def evaluate(self, expression):
        return self.call(self.python, "-c", f"import headrace, numpy; print({expression})").strip()

    def count(self, path, settings):
        return int(self.evaluate(f"len(headrace.find_peaks(numpy.load('{path}'), {settings}))"))


@unittest.skipUnless(is_on("HEADRACE_PYTHON"), "this build has no Python module")
@unittest.skipUnless(
    shutil.which("dpkg-query"), "the complete wheel is built from Debian's packages"
)
class CompleteWheel(Installed):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        # Nothing is downloaded, and ccache has nearly all from the release build.
        build, work = BUILD / "wheel", cls.folder / "work"
        MAKE_WHEEL["complete"](
            MAKE_WHEEL["build_plain"](build, work / "plain"), build, cls.folder, work
        )
        cls.install()

    def rows(self, *words):
        """Of the command, which must take no library from the system but the C and C++ ones."""
        done = self.attempt(self.command, *words, "--backend=cpu", LD_DEBUG="libs")
        self.assertEqual(done.returncode, 0, done.stderr[-2000:])
        after_python = done.stderr.rpartition("transferring control: headrace")
        self.assertTrue(after_python[1])
        for path in map(Path, re.findall(r"calling init: (.*)", after_python[2])):
            if not path.is_relative_to(self.packages):
                self.assertRegex(path.name, SYSTEM_LIBRARIES)
        return list(csv.DictReader(io.StringIO(done.stdout)))

    def test_the_command_and_the_package_find_the_peaks_of_the_example(self):
        self.assertEqual(self.count("pulses.npy", "height=200, prominence=150"), EXAMPLE_PEAKS)
        rows = self.rows("peaks", "pulses.npy", "--height=200", "--prominence=150")
        self.assertEqual(len(rows), EXAMPLE_PEAKS)

    def test_the_command_finds_the_peaks_of_the_real_pulses(self):
        flags = "--polarity=negative", "--height=0.035", "--prominence=0.03"
        self.assertEqual(len(self.rows("peaks", self.real_pulses(), *flags)), 131)

    def test_it_reads_traces_with_its_own_libraries(self):
        with h5py.File(self.folder / "trace.h5", "w") as file:
            file.create_dataset("x", data=TRACE, compression="gzip")
        scipy.io.savemat(self.folder / "trace.mat", {"x": TRACE}, do_compression=True)
        scipy.io.wavfile.write(self.folder / "trace.wav", 8000, TRACE)
        np.savez_compressed(self.folder / "trace.npz", x=TRACE)
        TRACE.tofile(self.folder / "trace.sigmf-data")
        (self.folder / "trace.sigmf-meta").write_text('{"global": {"core:datatype": "ri16_le"}}')
        for ending in "h5", "mat", "wav", "npz", "sigmf-meta":
            with self.subTest(ending):
                rows = self.rows("peaks", f"trace.{ending}")
                self.assertEqual([row["index"] for row in rows], ["2", "6"])

    def test_it_reads_frames_with_its_own_libraries(self):
        tifffile.imwrite(self.folder / "frame.tif", FRAME, compression="zlib")
        PIL.Image.fromarray(FRAME).save(self.folder / "frame.png")
        for ending in "fits", "tif", "png":
            with self.subTest(ending):
                (row,) = self.rows("centroid", f"frame.{ending}")
                self.assertEqual((float(row["x"]), float(row["y"])), (2, 1))

    def test_a_picture_that_needs_a_library_that_is_left_out_is_refused(self):
        tifffile.imwrite(self.folder / "jbig.tif", FRAME)
        with tifffile.TiffFile(self.folder / "jbig.tif", mode="r+") as file:
            file.pages[0].tags["Compression"].overwrite(34661)
        done = self.attempt(self.command, "centroid", "jbig.tif", "--backend=cpu")
        self.assertEqual(done.returncode, 2, done.stderr)
        self.assertIn("jbig.tif", done.stderr)

    def test_the_package_reads_a_file_with_the_wheel_s_libraries(self):
        script = """if True:
            import headrace
            pipeline = headrace.Pipeline()
            pipeline.add("frame", "file", path="frame.fits")
            pipeline.connect("frame", pipeline.add("results", "output"))
            with headrace.Run(pipeline, backend="cpu") as run:
                print(sum(int(result.values.sum()) for result in run.reader()))
            print(*{line.split("/")[-2] for line in open("/proc/self/maps") if "cfitsio" in line})
        """
        total, *folders = self.call(self.python, "-c", script).split()
        self.assertEqual((total, set(folders)), ("200", {"formats", "headrace.libs"}))

    def test_it_runs_a_network(self):
        model = runpy.run_path(ROOT / "tests/python/onnx_writer.py")["Model"]()
        model.output("y", model.Relu(model.input("x", [3]))).save(self.folder / "relu.onnx")
        np.save(self.folder / "x.npy", np.float32([-1, 2, 3]))
        self.rows("infer", "relu.onnx", "x.npy", "-o", "y.npy")
        self.assertEqual(np.load(self.folder / "y.npy").ravel().tolist(), [0, 2, 3])

    def test_a_stage_compiles_with_its_headers(self):
        folder = Path(self.evaluate("headrace.get_include()"))
        self.assertTrue(folder.is_relative_to(self.packages.resolve()))
        (self.folder / "stage.cpp").write_text(
            '#include <headrace/stage.hpp>\nusing namespace headrace;\n#include "remove_mean.hpp"\n'
        )
        self.call("c++", "-std=c++20", "-fsyntax-only", f"-I{folder}", "stage.cpp")

    def test_it_has_the_cuda_back_end(self):
        self.assertIn(b"libcuda.so.1", self.module.read_bytes())

    def test_its_version_is_the_library_s(self):
        version = self.wheel.name.split("-")[1]
        self.assertEqual(self.evaluate("headrace.__version__"), version)
        printed = self.call(self.python, "-m", "headrace", "--version")
        self.assertEqual(printed, f"headrace {version}\n")

    def test_it_is_a_small_manylinux_wheel_with_only_its_own_names(self):
        self.assertIn("manylinux", self.wheel.name)
        self.assertLess(self.wheel.stat().st_size, 25 * 2**20)
        names = zipfile.ZipFile(self.wheel).namelist()
        self.assertIn("headrace/py.typed", names)
        own = r"headrace(/|\.libs/|-.*dist-info/)|_headrace_command\.py"
        self.assertEqual([name for name in names if not re.match(own, name)], [])
        self.assertFalse(f"{ROOT}/src".encode() in self.module.read_bytes())

    def test_each_library_comes_with_its_licence(self):
        (folder,) = self.packages.glob("headrace-*.dist-info/licenses")
        listed = dict(re.findall(r"(?m)^(\S+)\.so\S*: (\S+);", (folder / "INDEX.txt").read_text()))
        for library in (self.packages / "headrace.libs").iterdir():
            name = re.match(r"(.*)-[0-9a-f]{8}\.so", library.name)[1]
            if not MAKE_WHEEL["LEFT_OUT"].match(f"{name}.so"):
                self.assertRegex((folder / listed[name]).read_text(), "(?i)copyright")


@unittest.skipUnless(is_on("HEADRACE_PYTHON"), "this build has no Python module")
class WithOnlyACompiler(Installed):
    """The libraries are turned off, which for the build is as if they were not found."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        without = [f"HEADRACE_{name}=OFF" for name in FORMATS]
        without.append("CMAKE_DISABLE_FIND_PACKAGE_CLI11=ON")
        MAKE_WHEEL["build_plain"](BUILD / "wheel", cls.folder, *without)
        cls.install()

    def test_it_finds_the_peaks_of_the_real_pulses(self):
        settings = "polarity='negative', height=0.035, prominence=0.03"
        self.assertEqual(self.count(self.real_pulses(), settings), 131)

    def test_the_script_says_what_is_missing_and_how_to_get_it(self):
        done = self.attempt(self.command, "peaks", "pulses.npy")
        self.assertEqual(done.returncode, 1)
        for word in *FORMATS, "the command", "apt install libcli11-dev", "libcfitsio-dev":
            self.assertIn(word, done.stderr)

    def test_a_file_that_it_cannot_read_is_refused_with_the_package_to_install(self):
        done = self.attempt(
            self.python, "-c", "import headrace; headrace.find_windows('frame.fits')"
        )
        self.assertRegex(done.stderr, "InputError: .*a FITS file.*install libcfitsio-dev")

    def test_it_needs_only_the_c_and_cpp_libraries(self):
        dynamic = self.call("readelf", "--dynamic", self.module)
        for library in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic):
            self.assertRegex(library, SYSTEM_LIBRARIES)
        self.assertEqual(re.findall(r"\(R\w*PATH\).*\[(.*)\]", dynamic), ["$ORIGIN/formats"])


@unittest.skipUnless(is_on("HEADRACE_PYTHON"), "this build has no Python module")
class SourceArchive(Outside):
    def test_it_has_all_that_the_wheel_is_built_from_and_nothing_built(self):
        script = (
            f"import os, scikit_build_core.build as b; os.chdir('{ROOT}'); "
            f"b.build_sdist('{self.folder}')"
        )
        self.call(sys.executable, "-c", script)
        with tarfile.open(next(self.folder.glob("*.tar.gz"))) as archive:
            names = {name.partition("/")[2] for name in archive.getnames()}
        needed = {
            str(path.relative_to(ROOT))
            for folder in ("bench", "cli", "cmake", "examples", "include", "python", "src")
            for path in (ROOT / folder).rglob("*.*")
            if "__pycache__" not in path.parts and path.suffix not in (".csv", ".npy")
        }
        self.assertEqual(needed - names, set())
        self.assertEqual([name for name in names if name.startswith("build/")], [])
