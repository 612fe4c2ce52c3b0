"""Pictures that are damaged, sparse, calibrated or ambiguous give the right pixels or none."""

import struct
import zlib

import numpy as np
from pictures import FITS_BLOCK, fits, need, packed_fits, tiff, with_sums
from test_pictures import BYTES, FRAMES, SIGNED, PictureCase


def changed(content, place, byte=None):
    damaged = bytearray(content)
    damaged[place] = content[place] ^ 0x10 if byte is None else byte
    return bytes(damaged)


class PgmRange(PictureCase):
    def test_a_pixel_above_the_greatest_value_is_refused_in_any_frame(self):
        for good, bad, pixel in [
            (b"P5 2 1 4095\n\x0f\xff\0\1", b"P5 2 1 4095\n\0\1\x10\0", "4096"),
            (b"P5 2 1 99\n\x63\1", b"P5 2 1 99\n\1\x64", "100"),
            (b"P2 2 1 99\n99 1\n", b"P2 2 1 99\n1 100\n", "99"),
        ]:
            for frame in 0, 2:
                with self.subTest(bad, frame=frame):
                    outcome = self.centroid(frame * good + bad)
                    self.assert_ends_in_error(outcome, 2, pixel, f"frame {frame}")
                    self.assertEqual(len(outcome.rows), frame)


class FitsCase(PictureCase):
    def setUp(self):
        need(self, "FITS")
        super().setUp()


class FitsSums(FitsCase):
    def test_an_image_that_passes_its_sums_is_read(self):
        self.assert_reads(with_sums(SIGNED), SIGNED)
        self.assert_reads(with_sums(SIGNED)[: FITS_BLOCK + SIGNED.nbytes], SIGNED)
        self.assert_reads(packed_fits(self.folder, SIGNED, "Rice", sums=True), SIGNED)

    def test_an_image_that_fails_its_sum_gives_no_frame(self):
        last = FITS_BLOCK + SIGNED.nbytes - 1
        for name in "DATASUM", "CHECKSUM":
            content = changed(with_sums(SIGNED, [name]), last)
            self.assert_refused(self.centroid(content), "damaged", name)
        self.write("dark", changed(with_sums(SIGNED[0]), FITS_BLOCK))
        self.assert_refused(self.centroid(fits(SIGNED), "--dark", "dark"), "--dark", "DATASUM")

    def test_the_sum_of_a_compressed_image_covers_its_tiles(self):
        content = packed_fits(self.folder, SIGNED, "Rice", sums=True)
        # A tile's first pixel may be any number.
        place = content.rindex(SIGNED[2, 0, :1].astype(">i2").tobytes())
        self.assert_refused(self.centroid(changed(content, place)), "DATASUM")

    def test_a_header_that_was_edited_is_reported_where_the_pixels_are_known_to_be_whole(self):
        content = with_sums(SIGNED, OBJECT="M31").replace(b"M31", b"M33")
        self.assertIn("header has changed", self.assert_reads(content, SIGNED).err)


class FitsTiles(FitsCase):
    def test_each_compression_gives_the_pixels(self):
        # cfitsio has no room to pack wide noise with PLIO.
        sparse = np.where(FRAMES > 25000, FRAMES, 0).astype("i2")
        for method in "Rice", "Hcompress", "PLIO", "Gzip":
            for frames in BYTES, sparse, sparse.astype("i4") * 99, np.zeros((1, 5, 7), "i2"):
                with self.subTest(method, dtype=frames.dtype):
                    self.assert_reads(packed_fits(self.folder, frames, method), frames)

    def test_a_damaged_tile_is_an_error(self):
        frame = BYTES[:1].astype("i2")
        table = 2 * FITS_BLOCK
        tile = table + 8
        for method, *damages in [
            ("Rice", (tile + 2, 0xF0), (tile + 2, 0x00)),
            ("Hcompress", (tile + 2, 0x01), (tile + 5, 9), (tile + 9, 0), (tile + 22, 200)),
            ("PLIO", (tile + 2, 0x80), (tile + 8, 0x7F), (tile + 14, 0x4F)),
        ]:
            whole = packed_fits(self.folder, frame, method)
            (length,) = struct.unpack_from(">i", whole, table)
            shorter = [
                whole[:table] + struct.pack(">i", left) + whole[table + 4 :]
                for left in (1, length // 2)
            ]
            for number, content in enumerate(shorter + [changed(whole, *at) for at in damages]):
                with self.subTest(method, number=number):
                    self.assert_refused(self.centroid(content), "uncompressing")


class FitsExtensions(FitsCase):
    def extensions(self, *cards):
        return fits() + b"".join(
            fits(frame, True, EXTNAME="SCI", **more)
            for frame, more in zip(SIGNED, cards, strict=False)
        )

    def test_a_name_that_two_share_needs_a_version(self):
        for cards, second in [
            (({"EXTVER": 1}, {"EXTVER": 2}), "SCI,2"),
            (({"EXTVER": 2}, {"EXTVER": 1}), "SCI,1"),
            (({}, {}), "SCI,2"),
        ]:
            content = self.extensions(*cards)
            outcome = self.centroid(content, "--hdu", "SCI")
            self.assert_refused(outcome, "ambiguous", f'2 ("{second}")')
            self.assert_reads(content, SIGNED[1:2], f', hdu = "{second.lower()}"')
            self.assert_refused(self.centroid(content, "--hdu", "SCI,3"), "no image")
        twins = self.extensions({"EXTVER": 2}, {"EXTVER": 2})
        self.assert_refused(self.centroid(twins, "--hdu", "SCI,2"), "ambiguous")

    def test_an_array_is_never_just_the_first_of_several_images(self):
        self.write("dark", self.extensions({}, {}))
        frame = fits(SIGNED[1] + 1)
        outcome = self.centroid(frame, "--dark", "dark")
        self.assert_refused(outcome, "ambiguous", "--dark-hdu", '1 ("SCI,1"), 2 ("SCI,2")')
        outcome = self.centroid(frame, "--dark", "dark", "--dark-hdu", "SCI,2")
        self.assertEqual([row["flux"] for row in outcome.rows], [SIGNED[1].size], outcome.err)
        self.assert_refused(self.centroid(frame, "--flat-hdu", 1), "--flat-hdu", "--flat")
        outcome = self.peaks("dark", command="windows", backend="")
        self.assert_refused(outcome, "ambiguous", "--hdu")


def grey_jpeg(scan):
    """16 x 16 pixels. Its one code, a 0, is both no change and a block's end."""

    def segment(marker, data):
        return struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data

    start = b"\xff\xd8" + segment(0xDB, b"\0" + 64 * b"\1")
    start += segment(0xC0, struct.pack(">BHHB3B", 8, 16, 16, 1, 1, 0x11, 0))
    start += b"".join(segment(0xC4, bytes([table, 1]) + bytes(16)) for table in (0, 0x10))
    return start + segment(0xDA, bytes([1, 1, 0, 0, 63, 0])) + scan + b"\xff\xd9"


class TiffCase(PictureCase):
    def setUp(self):
        need(self, "TIFF")
        super().setUp()


class TiffPieces(TiffCase):
    def test_a_strip_or_tile_that_was_never_written_is_zeros(self):
        frames = np.zeros((2, 64, 48), "u2")
        frames[0, 20:30, 20:30] = 7
        for layout in {"rows": 4}, {"rows": 64}, {"tile": 16}, {"tile": 16, "deflate": True}:
            for order in frames, frames[::-1]:
                with self.subTest(layout):
                    self.assert_reads(tiff(order, sparse=True, **layout), order)

    def test_a_page_that_lacks_strips_or_their_bytes_is_refused(self):
        for tags in {257: 25}, {279: [200, 200, 100, 120]}:
            outcome = self.centroid(tiff(FRAMES[:1], tags=tags) + bytes(2000))
            self.assert_ends_in_error(outcome, 2, "damaged in frame 0")
            self.assertEqual(outcome.rows, [])

    def test_a_codec_that_has_to_make_pixels_up_refuses_the_frame(self):
        grey = np.full((1, 16, 16), 128, "u1")

        def stored(compression, strip):
            return tiff(grey, rows=16, pack=lambda _: strip, tags={259: compression})

        for compression, whole, *damaged in [
            (7, grey_jpeg(b"\0"), grey_jpeg(b""), grey_jpeg(b"\x3f\xfe\xfe\xfe\xfe\xfe")),
            (8, zlib.compress(grey), changed(zlib.compress(bytes(300)), -1)),
            (32773, 2 * b"\x81\x80", b"\xf1\0" + 2 * b"\x81\x80"),
        ]:
            self.assert_reads(stored(compression, whole), grey)
            for strip in damaged:
                self.assert_refused(self.centroid(stored(compression, strip)), "damaged")


class ImageJ(TiffCase):
    def calibrated(self, frames, facts, tags=None, **layout):
        text = "\n".join(["ImageJ=1.54f", *facts.split(), "vunit=Gray Value", ""])
        return tiff(frames, tags={270: text.encode(), **(tags or {})}, **layout)

    def test_signed_pixels_keep_their_sign(self):
        stored, facts = SIGNED.view("u2") ^ 0x8000, "images=3 cf=0 c0=-32768.0 c1=1.0"
        for order in "<>":
            self.assert_reads(self.calibrated(stored, facts, order=order), SIGNED)
            tags = {257: 18, 279: stored[0].nbytes}
            joined = self.calibrated([np.vstack(stored)], facts, tags, order=order, rows=54)
            self.assert_reads(joined, SIGNED)

    def test_a_polynomial_is_applied(self):
        for frames, facts, expected in [
            (FRAMES, "cf=0 c0=-1.0E3 c1=0.5", FRAMES / 2 - 1000),
            (FRAMES, "cf=0 c0=-1000 c1=0.5 zeroclip=true", np.maximum(FRAMES / 2 - 1000, 0)),
            (BYTES, "cf=1 c0=1 c1=0 c2=2", 1 + 2 * BYTES.astype(float) ** 2),
            (FRAMES, "cf=0 c0=0.0 c1=1.0", FRAMES),
            (FRAMES, "cf=20", FRAMES),
        ]:
            with self.subTest(facts):
                self.assert_reads(self.calibrated(frames, facts), expected)

    def test_any_other_calibration_is_refused(self):
        for facts in "cf=4 c0=1 c1=2", "cf=21", "cf=1 c0=1 c1=2", "cf=0 c0=NaN c1=1":
            self.assert_refused(self.centroid(self.calibrated(BYTES, facts)), "calibration")
