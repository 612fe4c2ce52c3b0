"""What is past a limit of docs/reference/limits.md is refused before any memory is spent on it."""

import gzip
import os
import resource
import struct

import numpy as np
from pictures import FITS_BLOCK, fits, need, tiff, tiled_fits
from recordings import MAGIC, Record, checked, header, recording
from support import RECORDS, FileCase, chain, npy_header

CAP = 2**29
FRAMES = np.arange(72, dtype="i2").reshape(2, 6, 6)
MOST = str(2**28)


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))


def struct_header(names):
    """Of a recording of one struct, whose columns are all its one byte."""
    fields = struct.pack("<qIIIIQ", 0, 1, 0, 1, len(names), 1)
    fields += b"".join(struct.pack("<III", 0, 0, len(name)) + name for name in names)
    return checked(MAGIC + struct.pack("<II", 1, 20 + len(fields)) + fields)


class CappedCase(FileCase):
    def start(self, *arguments, **options):
        # A sanitizer maps terabytes for itself.
        cap = None if os.environ.get("HEADRACE_SANITIZE") else cap_memory
        return super().start(*arguments, preexec_fn=cap, **options)

    def sparse(self, name, size, start=b""):
        os.truncate(self.folder / self.write(name, start), size)
        return name

    def assert_all_refused(self, cases, command="peaks"):
        for content, *words in cases:
            with self.subTest(words):
                outcome = self.peaks(self.write("in", content), command=command)
                self.assert_refused(outcome, *words)


class Headers(CappedCase):
    def test_npy(self):
        self.assert_all_refused(
            [
                (b"\x93NUMPY\2\0\xff\xff\xff\xff", str(2**32 - 1), "64 KiB"),
                (npy_header(65 * (1,)), "65 axes", "64"),
                (npy_header((2**30, 2**30)), f"{2**30}x{2**30}", "2^56"),
                (npy_header((2**28 + 1,)), str(2**28 + 1), MOST),
                (npy_header((0, 2**61), "<f8"), str(2**61), MOST),
            ]
        )
        self.assert_finds(self.run_on(npy_header((3, *62 * (1,), 5)) + RECORDS.tobytes()))

    def run_on(self, content):
        return self.peaks(self.write("in", content), "--shape", 5)

    def test_recording(self):
        self.assert_all_refused(
            [
                (MAGIC + struct.pack("<II", 1, 2**24 + 1), str(2**24 + 1), str(2**24)),
                (header(shape=65 * (1,)), "65 axes", "64"),
                (header(shape=(2**28 + 1,)), str(2**28 + 1), MOST),
                (struct_header(4097 * [b""]), "4097 columns", "4096"),
            ]
        )
        records = [Record(*pair) for pair in enumerate(RECORDS)]
        self.assert_finds(self.run_on(recording(records, shape=(*63 * (1,), 5))))

    def test_pgm(self):
        self.assert_all_refused(
            [
                (b"P5 16384 16385 255\n", "16385x16384", MOST),
                (b"P5 #" + 2**20 * b" ", "1 MiB"),
            ],
            "centroid",
        )

    def test_fits(self):
        need(self, "FITS")
        self.assert_all_refused(
            [
                (fits(FRAMES.reshape(2, 1, 1, 1, 1, 6, 6)), "7 axes", "6"),
                (fits(FRAMES, NAXIS3=2**56), str(2**56), "2^56"),
                (tiled_fits(FRAMES, 2**28), f"6x{2**28}", MOST),
            ],
            "centroid",
        )
        endless = self.sparse("in", 2**40, fits(FRAMES)[:400])
        self.assert_refused(self.peaks(endless), "16 MiB")

    def test_a_record_that_the_file_does_not_hold(self):
        self.assert_all_refused([(npy_header((2**28,), "<f8") + bytes(8), "cut off")])
        raw = self.peaks(self.write("in", bytes(8)), "--dtype", "float64", "--shape", 2**28)
        self.assert_refused(raw, "cut off", str(2**31))

    def test_a_tiff_frame_that_the_file_does_not_hold(self):
        need(self, "TIFF")
        tags = {256: 1, 257: 2**28, 258: 64, 278: 1}
        self.assert_all_refused([(tiff(FRAMES[:1], rows=6, tags=tags), "cut off")], "centroid")


class Text(CappedCase):
    def test_a_file_past_the_limit_is_not_read(self):
        name = self.sparse("in.csv", 2**40)
        self.assert_refused(self.peaks(name, command="centroid"), str(2**40), "1 GiB")
        self.assert_refused(self.peaks(name), "UTF-8")

    def test_titles(self):
        for command in "peaks", "centroid":
            self.assert_all_refused([(b"a\n" * 65537 + b"1\n", "line 65537", "65536")], command)

    def test_a_line_of_a_table(self):
        with (self.folder / "in.csv").open("wb") as file:
            file.writelines([b"1," * 2**19] * 128 + [b"1"])
        outcome = self.peaks("in.csv", command="centroid")
        self.assert_refused(outcome, "line 1", str(2**27 + 1), "128 MiB")

    def test_a_pipe_takes_memory_only_for_what_it_brings(self):
        outcome = self.peaks("-", feed=(99 * b" " + b"0\n") * 2000 + b"5\n0\n")
        self.assert_finds(outcome, [(0, 2000, 5)])


class Arrays(CappedCase):
    def test_an_array_past_the_limit_or_its_file_is_not_read(self):
        for count, size, *words in (2**28 + 1, 2**32, MOST), (2**28, 200, "cut off"):
            self.sparse("taps", size, npy_header((count,), "<f8"))
            self.assert_refused_at(self.run_file(chain('type = "fir"\ntaps = "taps"')), 7, *words)

    def test_a_reference_frame_past_the_limit_is_not_read(self):
        self.sparse("in", 2**28, npy_header((8192, 8193)))
        outcome = self.peaks("in", command="windows", backend="")
        self.assert_refused(outcome, "8192x8193", str(2**26))


class Pipelines(CappedCase):
    def test_ranges(self):
        def search(count):
            return self.check(chain(f'type = "peaks"\nranges = "{",".join(count * ["0-4"])}"'))

        self.assert_refused_at(search(65537), 7, "65537", "65536")
        self.assertEqual(search(65536).status, 0)

    def test_connections_and_rings(self):
        def table(options):
            return chain(connect=f'{{ from = "card", to = "stage", {options} }}, "stage -> table"')

        for text, *words in [
            (chain(connect='"card -> stage",' * 1025), "1024 connections"),
            (table(f"depth = {2**32 - 1}"), str(2**32 - 1), "16 GiB"),
            (table(f"window = {2**28 + 1}"), MOST),
        ]:
            with self.subTest(words):
                self.assert_refused_at(self.run_file(text), 1, *words)

    def test_an_endless_file(self):
        self.assert_refused(self.peaks("/dev/zero", command="run"), "1 MiB")

    def test_more_columns_than_a_npy_header_takes(self):
        self.write("in.npy", struct_header([b"%020d" % n for n in range(2000)]))
        text = 'connect = "a -> b"\nnode.a = { type = "file", path = "in.npy" }\n'
        outcome = self.run_file(text + 'node.b = { type = "npy", path = "out.npy" }')
        self.assert_refused(outcome, "60 KiB")


class Damage(CappedCase):
    """What would crash a library, make it allocate without end, or break a message's one line."""

    def test_compressed_fits(self):
        need(self, "FITS")
        whole = tiled_fits(FRAMES, 6)
        table = 2 * FITS_BLOCK
        self.assert_all_refused(
            [
                (whole.replace(b"PCOUNT ", b"PCOUNT\xff"), "pcount", "missing"),
                (tiled_fits(FRAMES, 6, NAXIS1=-1), "naxis1", '"-1"'),
                (tiled_fits(FRAMES, 6, TFIELDS=2**28), "tfields", MOST),
                (tiled_fits(FRAMES, 6, ZBITPIX=-64), "uncompressing"),
                (tiled_fits(FRAMES, 6, ZBITPIX=-1), "BITPIX"),
                (tiled_fits(FRAMES, 6, ZTILE1=0), "ztile1", '"0"'),
                (tiled_fits(FRAMES, 6, ZCMPTYPE="RICE_1", ZVAL1=0), "zval1", '"0"'),
                (tiled_fits(FRAMES, 6, lambda tile: gzip.compress(tile)[:-9]), "uncompressing"),
                (whole[:table] + b"\x7f" + whole[table + 1 :], "cut off"),
            ],
            "centroid",
        )

    def test_an_image_before_a_damaged_one_is_read(self):
        need(self, "FITS")
        damaged = tiled_fits(FRAMES, 6, ZTILE1=0)[FITS_BLOCK:]
        self.assert_finds(self.peaks(self.write("in", fits(RECORDS) + damaged)))

    def test_a_column_s_name(self):
        self.assert_all_refused([(struct_header([b"a\nb"]), "{a?b}")])

    def test_toml(self):
        for text, line, *words in [
            ("[=]", 1, "TOML"),
            ("a = [}", 1, "TOML"),
            ("# \u00b5\n[run]\nlease = 300\u00b5s", 3, "quotes"),
            ('a = """\\\n\u00e9"""', 2, "backslash"),
            ('[node."a\\nb"]', 1, '"a?b"'),
            ('[process."a\\nb"]', 1, '"a?b"'),
        ]:
            with self.subTest(text):
                self.assert_refused_at(self.run_file(text), line, *words)

    def test_toml_takes_any_letter_in_quotes_and_comments(self):
        for lease in '"300\u00b5s"', "'300\u00b5s'", '"""\n300\u00b5s"""', "'''300\u00b5s'''":
            text = f"\ufeff{chain()}[run] # it's \u00e9\nlease = {lease}"
            self.assertEqual(self.check(text).status, 0)
