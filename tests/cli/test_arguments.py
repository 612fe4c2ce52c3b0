"""Flags reach the stage, and what is wrong gets one line with the value and the cure."""

import os
import subprocess

import numpy as np
from support import (
    BINARY,
    PEAKS,
    RAW,
    RECORDS,
    WAIT_LIMIT,
    Case,
    Outcome,
    npy_bytes,
    npy_header,
)


class Flags(Case):
    def test_negative_numbers_are_values(self):
        path = self.save(np.array([-9, -2, -9, 4, -9, -4, -9], "i2"))
        for flags, peaks in {
            "--baseline -5": [(0, 1, 3), (0, 3, 9), (0, 5, 1)],
            "--baseline -.5 --height 0": [(0, 3, 4.5)],
            "--height -3:-1": [(0, 1, -2)],
            "--height=-3:-1": [(0, 1, -2)],
            "--height :-3": [(0, 5, -4)],
            "--height -inf:-3e0": [(0, 5, -4)],
        }.items():
            with self.subTest(flags):
                self.assert_finds(self.peaks(path, *flags.split()), peaks)
                self.assert_finds(self.peaks(*flags.split(), path), peaks)

    def test_each_flag_of_the_stage_takes_effect(self):
        path = self.save(np.array([0, 9, 0, 0, 6, 7, 6, 0, 3, 3, 0], "i2"))
        for flags, column, values in [
            ("--ranges 7-10,0-2", "index", [8, 1]),
            ("--polarity negative", "index", [2, 7]),
            ("--baseline first:2", "height", [4.5, 2.5, -1.5]),
            ("--height 4:8", "index", [5]),
            ("--threshold 2", "index", [1]),
            ("--distance 5", "index", [1, 8]),
            ("--prominence 7", "index", [1, 5]),
            ("--width 2.5", "index", [5]),
            ("--plateau-size 2", "index", [8]),
            ("--wlen 3", "prominence", [9, 1, 0]),
            ("--rel-height 1", "width", [2, 4, 3]),
            ("--gate 1,0", "area", [9, 13, 3]),
            ("--saturation 9", "flags", [1, 0, 0]),
        ]:
            with self.subTest(flags):
                rows = self.peaks(path, *flags.split()).rows
                self.assertEqual([row[column] for row in rows], values)

    def test_help_lists_the_flags_on_standard_output(self):
        outcome = self.peaks("--help")
        self.assertEqual((outcome.status, outcome.err), (0, ""))
        for flag in "--plateau-size", "--record-header", "--backend", "--output":
            self.assertIn(flag, outcome.out)


class BadArguments(Case):
    def test_a_missing_or_unknown_command_points_to_the_help(self):
        for words in [], ["peeks"]:
            done = subprocess.run(
                [BINARY, *words], capture_output=True, text=True, timeout=WAIT_LIMIT
            )
            self.assert_refused(
                Outcome(done.returncode, done.stdout, done.stderr), *words, "--help"
            )

    def test_a_missing_input_points_to_the_help(self):
        self.assert_refused(self.peaks(), "INPUT", "headrace peaks --help")

    def test_a_bad_value_is_named_with_its_flag_and_the_cure(self):
        path = self.save(RECORDS)
        for flag, value, cure in [
            ("--ranges", "3-1", "give 1-3"),
            ("--ranges", "0-5", "last sample is 4"),
            ("--ranges", "1:3", "FIRST-LAST"),
            ("--polarity", "down", "positive or negative"),
            ("--baseline", "mean", "first:N"),
            ("--height", "0,5", "MIN:MAX"),
            ("--height", "nan", "MIN:MAX"),
            ("--plateau-size", "3:2", "smaller number first"),
            ("--distance", "0", "1 or more"),
            ("--gate", "10", "BEFORE,AFTER"),
            ("--dtype", "short", "int16"),
            ("--shape", "0", "such as 60000"),
            ("--offset", "-1", "whole number"),
            ("--period", "30", "30us"),
            ("--backend", "gpu", "cuda"),
            ("--budget", "-1", "whole number"),
            ("--device", "first", "whole number"),
        ]:
            with self.subTest(flag=flag, value=value):
                outcome = self.peaks(path, flag, value, backend="")
                self.assert_refused(outcome, f'{flag} "{value}"', cure)

    def test_a_misused_flag_is_named(self):
        path = self.save(RECORDS)
        for flags, words in {
            "--hieght 3": ["--hieght", "--help"],
            "--height": ["--height", "MIN[:MAX]"],
            "--height --width 2": ["--height has no value", "MIN[:MAX]"],
            "-o --big-endian": ["--output has no value"],
            "--ranges 0-2 --ranges 2-4": ['"0-2"', '"2-4"', "once", "FIRST-LAST,..."],
            "other.npy": ["other.npy", "--help"],
        }.items():
            with self.subTest(flags):
                self.assert_refused(self.peaks(path, *flags.split()), *words)

    def test_cuda_without_a_gpu_never_falls_back(self):
        hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
        outcome = self.peaks(self.save(RECORDS), backend="cuda", env=hidden)
        self.assert_refused(outcome, "CUDA", "--backend", "cpu", status=1)


class BadInput(Case):
    def test_a_path_without_samples_is_named(self):
        (self.folder / "folder").mkdir()
        self.assert_refused(self.peaks("no_such"), '"no_such"', "check the path")
        self.assert_refused(self.peaks("folder"), '"folder"', "directory")
        self.assert_refused(self.peaks("folder", *RAW), '"folder"', "directory")
        self.assert_refused(self.peaks(self.write("blank", b"")), '"blank"', "empty")
        self.assert_refused(self.peaks("-"), "standard input", "empty")

    def test_text_is_never_read_as_raw_samples(self):
        text = b"time,volts\n0,0\n1,5\n2,0\n3,0\n4,0\n"
        for name in "scope.csv", "TEK0000.CSV", "scope.txt":
            self.assert_refused(self.peaks(self.write(name, text), *RAW), name, "text", "--dtype")

    def test_an_array_that_is_no_signal_is_refused(self):
        for array, words in [
            (np.zeros(5, "c8"), ["takes no samples of complex64"]),
            (np.zeros(5, "f2"), ["takes no samples of float16", "convert"]),
            (np.zeros(5, "U1"), ["<U1", "float32"]),
            (np.array([None] * 5), ["|O", "float32"]),
            (np.zeros(5, "i2,f4"), ["structured", "field"]),
            (np.zeros((2, 3, 4)), ["3x4", "--shape to 4"]),
            (np.zeros((2, 2)), ["3 samples", "--shape"]),
            (np.zeros((9, 0)), ["no samples"]),
        ]:
            with self.subTest(words[0]):
                self.assert_refused(self.peaks(self.save(array)), *words)

    def test_a_damaged_npy_header_is_refused(self):
        good = npy_bytes(RECORDS)
        for content in [
            good[:7],
            good[:40],
            good.replace(b"NUMPY\x01", b"NUMPY\x09"),
            good.replace(b"descr", b"desc_"),
            good.replace(b"False", b"Maybe"),
            good.replace(b"(3, 5)", b"(3,-5)"),
            good.replace(b"(3, 5)", b"[3, 5]"),
            b"\x93NUMPY\x02\x00\xff\xff\xff\xff",
            npy_header((2**32, 2**32, 5)),
        ]:
            with self.subTest(content[:70]):
                self.assert_refused(self.peaks(self.write("in.npy", content)), "in.npy", "damaged")

    def test_flags_that_contradict_a_npy_header_are_refused(self):
        path = self.save(RECORDS)
        self.assert_refused(self.peaks(path, "--dtype", "int32"), "int16", "leave out --dtype")
        self.assert_refused(self.peaks(path, "--offset", 128), "leave out --offset")
        self.assert_refused(self.peaks(path, "--shape", 4), "3x5", "--shape")

    def test_npy_in_a_pipe_is_never_read_as_raw_samples(self):
        outcome = self.peaks("-", *RAW, feed=npy_bytes(RECORDS))
        self.assertEqual(outcome.rows, [])
        self.assert_ends_in_error(outcome, 2, ".npy", "leave out --dtype")

    def test_raw_input_says_which_flag_it_lacks(self):
        path = self.write("in.bin", RECORDS.tobytes())
        self.assert_refused(self.peaks(path), "in.bin", "--dtype", "--shape")
        self.assert_refused(self.peaks(path, "--dtype", "int32"), "30 bytes", "int32", "--dtype")
        self.assert_refused(self.peaks(path, *RAW, "--offset", 31), "--offset of 31")
        self.assert_refused(self.peaks(path, "--dtype", "int16", "--record-header", 2), "--shape")
        self.assert_refused(self.peaks("-", "--dtype", "int16", feed=b"abcdef"), "--shape")

    def test_an_integer_that_float64_cannot_hold_is_an_error(self):
        array = RECORDS.astype("i8")
        array[2, 3] = 2**53 + 1
        outcome = self.peaks(self.save(array))
        self.assertEqual(outcome.peaks, PEAKS[:2])
        self.assert_ends_in_error(outcome, 2, "2^53", "sample 3 of record 2")


class Limits(Case):
    """Reading any of these inputs whole would take far longer than a test may."""

    def test_a_shape_past_the_limit_is_refused_unread(self):
        outcome = self.peaks("/dev/zero", "--dtype", "int8", "--shape", 2**28 + 1)
        self.assert_refused(outcome, str(2**28 + 1), str(2**28))

    def test_a_file_too_long_for_one_record_is_refused_unread(self):
        os.truncate(self.folder / self.write("in.bin", b""), 2**40)
        self.assert_refused(self.peaks("in.bin", "--dtype", "int8"), str(2**28), "--shape")

    def test_a_npy_record_past_the_limit_is_refused_before_it_is_sent(self):
        process = self.start("-")
        process.stdin.write(npy_header((2**40,)))
        process.wait(WAIT_LIMIT)
        self.assert_refused(self.finish(process), str(2**40), str(2**28), "--shape")

    def test_a_piped_fortran_array_too_large_to_hold_is_refused_before_it_is_sent(self):
        process = self.start("-")
        process.stdin.write(npy_header((5, 2**50), fortran_order=True))
        process.wait(WAIT_LIMIT)
        self.assert_refused(self.finish(process), "Fortran", "4 GiB", "file")
