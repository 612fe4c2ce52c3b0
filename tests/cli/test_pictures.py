"""FITS, TIFF and PGM, pixel for pixel. The host reads them, so one back end is enough."""

import os
import subprocess
import sys
import unittest

import numpy as np
from pictures import (
    FITS_BLOCK,
    fits,
    fits_header,
    fits_layout,
    need,
    pgm,
    refusal_of,
    tiff,
    tiled_fits,
)
from support import PEAKS, RECORDS, WAIT_LIMIT, FileCase, chain, command_line

FRAMES = np.random.default_rng(0).integers(0, 30000, (3, 18, 20), "u2")
BYTES = FRAMES.astype("u1")
SIGNED = FRAMES.astype("i2") - 15000
COPY = """connect = ["camera -> copy"]
node.camera = {{ type = "file", path = "picture", as_frames = true{} }}
node.copy = {{ type = "npy", path = "copy.npy" }}"""


class PictureCase(FileCase):
    def copy(self, content, settings=""):
        self.write("picture", content)
        return self.run_file(COPY.format(settings))

    def assert_reads(self, content, frames, settings=""):
        outcome = self.copy(content, settings)
        self.assertEqual(outcome.status, 0, outcome.err)
        copy = np.load(self.folder / "copy.npy")
        self.assertEqual((copy.dtype, copy.shape), (frames.dtype, frames.shape))
        np.testing.assert_array_equal(copy, frames)
        return outcome

    def centroid(self, content, *flags):
        return self.peaks(self.write("picture", content), *flags, command="centroid")

    def assert_keeps_whole_frames(self, content):
        outcome = self.centroid(content)
        self.assertEqual([row["flux"] for row in outcome.rows], [f.sum() for f in FRAMES[:2]])
        self.assert_ends_in_error(outcome, 2, "cut off")

    def assert_serves_everywhere(self, encode):
        """From a pipe, as a dark frame, as a flat field and as a matrix."""
        self.write("dark", encode(FRAMES[1]))
        self.write("flat", encode(np.full_like(FRAMES[1], 2)))
        flags = "--dark", "dark", "--flat", "flat"
        outcome = self.peaks("-", *flags, feed=encode(FRAMES[0] + FRAMES[1]), command="centroid")
        self.assertEqual([row["flux"] for row in outcome.rows], [FRAMES[0].sum() / 2], outcome.err)
        matrix = FRAMES[0, :2, :5]
        self.write("matrix", encode(matrix))
        outcome = self.run_file(chain('type = "matvec"\nmatrix = "matrix"'))
        self.assert_gives(outcome, RECORDS @ matrix.T.astype(float))

    def assert_streams(self, write_stack):
        """`write_stack` makes a file of so many frames of 512 KiB."""
        if os.environ.get("HEADRACE_SANITIZE"):
            self.skipTest("a sanitizer keeps freed memory")
        # A child's peak starts at its parent's size, so a small parent is put in between.
        script = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)"
        )
        megabytes = []
        for count in 200, 400:
            write_stack(self.folder / "stack", count)
            words = command_line([self.folder / "stack", "--windows", "0,0,1,1"], "cpu", "centroid")
            command = [sys.executable, "-S", "-c", script, *words]
            lines = subprocess.check_output(command, stderr=subprocess.DEVNULL, timeout=WAIT_LIMIT)
            self.assertEqual(len(lines.splitlines()), count + 2)
            megabytes.append(int(lines.splitlines()[-1]))
        self.assertLess(megabytes[1] - megabytes[0], 25)


class Pgm(PictureCase):
    def test_binary_and_plain_stacks_of_8_and_16_bits(self):
        for frames in BYTES, FRAMES:
            for plain in False, True:
                self.assert_reads(b"".join(pgm(frame, plain) for frame in frames), frames)

    def test_comments_are_skipped_but_pixels_that_look_like_blanks_are_not(self):
        frames = np.array([[[10, 32], [35, 13]]], "u1")
        self.assert_reads(b"P5\n# GIMP 2\n2 2 # size\n255\n\n #\r", frames)
        self.assert_reads(b"P2\r\n# by hand\r\n2\t2\r\n99\r\n 10  32\r\n\r\n35 013", frames)

    def test_serves_wherever_a_file_does(self):
        self.assert_serves_everywhere(pgm)

    def test_a_stack_that_is_cut_off_gives_its_whole_frames(self):
        self.assert_keeps_whole_frames(b"".join(map(pgm, FRAMES))[:-1])

    def test_a_stack_takes_no_more_memory_for_more_frames(self):
        def write_stack(path, count):
            with path.open("wb") as file:
                for _ in range(count):
                    file.write(b"P5 512 512 65535\n")
                    file.seek(2**19, os.SEEK_CUR)
                file.truncate()

        self.assert_streams(write_stack)

    def test_what_is_not_a_grey_picture_is_refused(self):
        for content, *words in [
            (b"P6\n1 1\n255\nabc", "colours", "grey"),
            (b"P3\n1 1\n255\n1 2 3\n", "colours"),
            (b"P4\n8 1\n\xff", "P4", "PGM"),
            (b"P5\n0 4\n255\n", "width"),
            (b"P5\n1 1\n70000\nab", "65535"),
            (b"P5\n99999 99999\n255\n", "268435456"),
            (b"P5\n9999 9999\n255\nabc", "cut off"),
            (b"GIF89a\0\0\0\r", "GIF", "TIFF"),
        ]:
            with self.subTest(content):
                self.assert_refused(self.centroid(content), *words)
        self.assert_ends_in_error(self.centroid(b"P2 2 1 9\n1 2.5\n"), 2, "pixel")
        self.assert_ends_in_error(self.centroid(pgm(BYTES[0]) + pgm(FRAMES[0])), 2, "frame 1")


class Fits(PictureCase):
    def setUp(self):
        need(self, "FITS")
        super().setUp()

    def test_cubes_keep_their_type(self):
        for frames in BYTES, SIGNED, SIGNED.astype("i4"), SIGNED.astype("f4"), SIGNED / 3:
            self.assert_reads(fits(frames), frames)
        cubes = fits(np.stack([SIGNED, -SIGNED]))
        self.assert_reads(cubes, np.concatenate([SIGNED, -SIGNED]), ', shape = "18x20"')

    def test_bzero_bscale_and_blank_are_applied(self):
        self.assert_reads(fits((FRAMES ^ 0x8000).view("i2"), BZERO=32768, BSCALE=1), FRAMES)
        for stored in "u1", "i2", "i4", "i8", "f4", "f8":
            pixels = SIGNED.astype(stored)
            self.assert_reads(fits(pixels, BZERO=-7, BSCALE=0.25), pixels.astype("f8") * 0.25 - 7)
        blank = int(SIGNED[1, 2, 3])
        expected = np.where(blank == SIGNED, np.nan, SIGNED).astype("f4")
        self.assert_reads(fits(SIGNED, BLANK=blank), expected)

    def test_compressed_tiles_are_unpacked(self):
        self.assert_reads(tiled_fits(SIGNED, rows=4), SIGNED)

    def test_the_first_image_is_read_unless_hdu_names_another(self):
        content = fits() + fits(SIGNED, True, EXTNAME="SCI") + fits(BYTES, True, EXTNAME="DQ")
        self.assertIn('HDU 1 ("SCI"), the first of 2', self.assert_reads(content, SIGNED).err)
        for hdu in "2", '"dq"':
            self.assert_reads(content, BYTES, f", hdu = {hdu}")
        self.assert_refused(self.centroid(content, "--hdu", 0), "--hdu", '1 ("SCI"), 2 ("DQ")')

    def test_peaks_reads_each_row_as_a_record(self):
        self.assert_finds(self.peaks(self.write("in.fits", fits(RECORDS))), PEAKS)

    def test_a_path_is_never_taken_for_an_extended_file_name(self):
        self.write("a.fits", fits(-RECORDS))
        names = ["a.fits[1:3,1:1]", "a.fits(copy.fits)", "a.fits+1", "!a.fits", " a.fits", "stdin"]
        for name in names:
            with self.subTest(name):
                self.assert_refused(self.peaks(name), "cannot be opened")
                self.assert_finds(self.peaks(self.write(name, fits(RECORDS))))
        present = [path.name for path in self.folder.iterdir()]
        self.assertCountEqual(present, [*names, "a.fits", "in.npy"])

    def test_the_last_block_may_lack_its_padding(self):
        self.assert_reads(fits(SIGNED)[: FITS_BLOCK + SIGNED.nbytes], SIGNED)

    def test_serves_wherever_a_file_does(self):
        self.assert_serves_everywhere(lambda frame: fits(frame.astype("i4")))

    def test_a_cube_that_is_cut_off_gives_its_whole_frames(self):
        for dtype in "i2", "f8":
            frames = FRAMES.astype(dtype)
            self.assert_keeps_whole_frames(fits(frames)[: FITS_BLOCK + frames[:2].nbytes + 9])

    def test_a_cube_takes_no_more_memory_for_more_frames(self):
        def write_stack(path, count):
            path.write_bytes(fits_header({"SIMPLE": True} | fits_layout((count, 512, 512), "i2")))
            os.truncate(path, count * 2**19 + 2 * FITS_BLOCK)

        self.assert_streams(write_stack)

    def test_what_is_not_a_grey_image_is_refused(self):
        for content, *words in [
            (fits(), "no image"),
            (fits(SIGNED, CTYPE3="RGB"), "colours"),
            (fits(SIGNED)[:200], "cut off"),
            (fits(SIGNED, NAXIS1=9999, NAXIS2=9999), "cut off"),
            (fits(SIGNED, NAXIS1=2**40), "268435456"),
            (fits(SIGNED, BITPIX=12), "BITPIX"),
        ]:
            with self.subTest(words):
                self.assert_refused(self.centroid(content), *words)


class Tiff(PictureCase):
    def setUp(self):
        need(self, "TIFF")
        super().setUp()

    def test_stacks_keep_their_type(self):
        for frames in BYTES, FRAMES, SIGNED, FRAMES.astype("u4"), SIGNED.astype("f4"), SIGNED / 3:
            self.assert_reads(tiff(frames), frames)

    def test_each_layout_gives_the_same_pixels(self):
        for layout in [
            {"order": ">"},
            {"rows": 2**32 - 1},
            {"deflate": True},
            {"tile": 16},
            {"tile": 16, "deflate": True, "order": ">", "big": True},
            {"big": True, "tags": {65000: b"a camera's own tag"}},
        ]:
            with self.subTest(layout):
                self.assert_reads(tiff(FRAMES, **layout), FRAMES)

    def test_large_tiled_frames_are_whole_when_threads_share_them(self):
        frames = np.random.default_rng(0).integers(0, 60000, (2, 701, 533), "u2")
        for order, tile in ("<", 48), (">", 128), ("<", 1024):
            with self.subTest(order=order, tile=tile):
                self.assert_reads(tiff(frames, order, tile=tile), frames)

    def test_imagej_s_frames_may_follow_one_directory(self):
        tags = {257: 18, 279: FRAMES[0].nbytes, 270: b"ImageJ=1.54f\nimages=3\n"}
        self.assert_reads(tiff([np.vstack(FRAMES)], ">", rows=54, tags=tags), FRAMES)

    def test_serves_wherever_a_file_does(self):
        self.assert_serves_everywhere(lambda frame: tiff([frame]))

    def test_a_stack_that_is_cut_off_gives_its_whole_frames(self):
        self.assert_keeps_whole_frames(tiff(FRAMES)[:-400])

    def test_a_stack_takes_no_more_memory_for_more_frames(self):
        frame = np.zeros((512, 512), "u2")
        self.assert_streams(lambda path, count: path.write_bytes(tiff([frame] * count, rows=512)))

    def test_what_is_not_a_grey_stack_is_refused(self):
        for content, *words in [
            (tiff([np.dstack(BYTES)], tags={262: 2, 277: 3}), "colours", "grey"),
            (tiff(BYTES, tags={262: 3, 320: np.arange(768) * 85}), "colours"),
            (tiff(FRAMES, tags={270: b"ImageJ=1.54f\nimages=3\nchannels=3\n"}), "channels"),
            (tiff([FRAMES[0], FRAMES[1, :9]]), "18x20", "frame 1", "9x20"),
            (tiff(FRAMES, tags={258: 4}), "uint4"),
            (tiff(FRAMES, tags={259: 8}), "damaged in frame 0"),
            (tiff(FRAMES, deflate=True, rows=2**20, tags={256: 2**15, 257: 2**15}), "268435456"),
            (tiff(FRAMES[:1], tags={270: b'{"truncated": true}'}), "only one page"),
            (tiff(FRAMES[:1], tags={33629: [0, 0]}) + FRAMES[1].tobytes(), "only one page"),
            (tiff(FRAMES)[:100], "cut off"),
        ]:
            with self.subTest(words):
                self.assert_refused(self.centroid(content), *words)


class Builds(PictureCase):
    @unittest.skipUnless("HEADRACE_FORMATS" in os.environ, "CTest says what was built")
    def test_a_format_is_read_if_it_was_built_and_otherwise_refused_by_name(self):
        for name, content in ("FITS", fits(BYTES)), ("TIFF", tiff(BYTES)):
            if name in os.environ["HEADRACE_FORMATS"]:
                self.assertEqual(refusal_of(name), "")
            else:
                self.assert_refused(self.centroid(content), f"HEADRACE_{name}=ON", ".npy")
