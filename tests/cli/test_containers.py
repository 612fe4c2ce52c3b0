"""The formats that many programs write. The host reads them, so one back end is enough."""

import struct
import zlib
from pathlib import Path

import h5py
import numpy as np
import scipy.io
from containers import (
    hdf5,
    infiniium,
    matlab,
    matlab_73,
    micro_manager,
    npz,
    one_dataset,
    png,
    sigmf_archive,
    sigmf_meta,
    stack,
    stacks,
    wav,
)
from pictures import tiff
from support import RECORDS, FileCase, json_lines, npy_bytes

NOISE = np.random.default_rng(0).integers(0, 100, (40, 3000), "i2")
TABLE = NOISE[:3, :7]
PAIRS = TABLE + 1j * TABLE[::-1]
FRAMES = NOISE[:8, :30].reshape(2, 2, 6, 10).astype("u2")


class ContainerCase(FileCase):
    def copy(self, content, settings="", name="in", sink="npy"):
        outcome = self.run_file(
            f'connect = ["file -> out"]\nnode.out = {{ type = "{sink}", path = "out" }}\n'
            f'[node.file]\ntype = "file"\npath = "{self.write(name, content)}"\n{settings}'
        )
        if "this build cannot" in outcome.err:
            self.skipTest(outcome.last_line)
        return outcome

    def assert_reads(self, content, records, settings="", **options):
        outcome = self.copy(content, settings, **options)
        self.assertEqual(outcome.status, 0, outcome.err)
        expected = records.astype(records.dtype.newbyteorder("="))
        np.testing.assert_array_equal(np.load(self.folder / "out"), expected, strict=True)

    def assert_refused(self, outcome, *words):
        self.assertEqual((outcome.status, outcome.err.count("\n")), (2, 1), outcome.err)
        for word in words:
            self.assertIn(word, outcome.err)

    def assert_gives_some(self, content, records, settings=""):
        """Whole records, and then an error."""
        outcome = self.copy(content, settings)
        self.assert_ends_in_error(outcome, 2, "again")
        self.assertTrue((self.folder / "out").exists(), outcome.err)
        found = np.load(self.folder / "out")
        self.assertTrue(0 < len(found) < len(records), len(found))
        np.testing.assert_array_equal(found, records[: len(found)])


class Hdf5(ContainerCase):
    def test_numbers_keep_their_type_in_each_layout(self):
        for dtype in "u1", ">i2", "<u4", ">f2", ">f4", "<f8", "<c8", ">c16":
            array = (PAIRS if "c" in dtype else TABLE).astype(dtype)
            for layout in {}, {"chunks": (2, 3), "compression": "gzip", "shuffle": True}:
                with self.subTest(dtype=dtype, **layout):
                    self.assert_reads(one_dataset(array, **layout), array)

    def test_a_pipe_a_repeat_and_a_user_block_make_no_difference(self):
        content = one_dataset(RECORDS, chunks=(1, 5))
        self.assert_reads(content, np.vstack([RECORDS] * 2), "repeat = 2")
        self.assert_finds(self.peaks("-", feed=content))
        self.assert_reads(hdf5(lambda file: file.update(x=TABLE), userblock_size=1024), TABLE)

    def test_datasets_and_the_members_of_a_compound_are_chosen(self):
        events = np.zeros(3, [("name", "S3"), ("time", "f8"), ("trace", ">i2", 7)])
        events["trace"] = TABLE
        content = hdf5(lambda file: file.update({"a/events": events, "b": PAIRS, "rate": 5}))
        self.assert_refused(self.copy(content), "2 datasets", '"a/events"')
        self.assert_refused(self.copy(content, 'dataset = "events"'), '"time"', '"trace"')
        self.assert_reads(content, TABLE, 'dataset = "/a/events"\nchannel = "trace"')

    def test_an_infiniium_s_segments_are_scaled_records_with_their_times(self):
        content, segments = infiniium(NOISE[:11, :7]), NOISE[:11, :7].astype("f4")
        self.assert_reads(content, segments / 2 + 3, 'channel = "Channel 3"')
        self.copy(content, "channel = 0", sink="jsonl")
        tags = [line["tag"] for line in json_lines((self.folder / "out").read_text())]
        self.assertEqual(tags, list(range(0, 11000, 1000)))

    def test_packed_numbers_are_scaled_to_their_unit(self):
        def fill(file):
            file["x"] = TABLE
            file["x"].attrs.update(scale_factor=0.25, add_offset=[5.0], units="V")

        self.assert_reads(hdf5(fill), TABLE.astype("f4") / 4 + 5)

    def test_no_other_file_is_read(self):
        other = str(self.folder / self.write("other", one_dataset(TABLE)))
        virtual = h5py.VirtualLayout(TABLE.shape, "i2")
        virtual[:] = h5py.VirtualSource(other, "run/x", TABLE.shape)
        for fill in [
            lambda file: file.update(x=h5py.ExternalLink(other, "run/x"), y=h5py.SoftLink("x")),
            lambda file: file.create_dataset("x", (8,), "u1", external=[(other, 0, 8)]),
            lambda file: file.create_virtual_dataset("x", virtual),
        ]:
            with h5py.File(self.folder / "in", "w") as file:
                fill(file)
            self.assert_refused(self.copy((self.folder / "in").read_bytes()), "other file")

    def test_a_damaged_file_gives_its_whole_records(self):
        for layout in {}, {"chunks": (2, 3000)}, {"chunks": (2, 3000), "compression": "gzip"}:
            self.assert_gives_some(content := one_dataset(NOISE, **layout)[:-20000], NOISE)
        self.assert_gives_some(content + bytes(20000), NOISE)
        self.assert_refused(self.copy(content[:60]), "cut off")


class Matlab(ContainerCase):
    def test_matrices_and_vectors_of_each_version(self):
        for options in {"format": "4"}, {}, {"do_compression": True}:
            for array in TABLE, TABLE / 4, PAIRS:
                with self.subTest(options, dtype=array.dtype):
                    self.assert_reads(matlab({"x": array, "fs": 5, "a": "text"}, **options), array)
            self.assert_reads(matlab({"x": TABLE[0]}, oned_as="column", **options), TABLE[:1])
        self.assert_reads(matlab_73(TABLE), TABLE)
        self.assert_reads(matlab_73(TABLE), TABLE.T, 'dataset = "s.x"\naxis = 0')

    def test_arrays_in_structs_and_cells_go_by_matlab_s_names(self):
        for packs in False, True:
            cell = np.array([None, FRAMES], object)
            cell[0] = "text"
            content = matlab({"s": {"v": TABLE, "c": cell}}, do_compression=packs)
            self.assert_refused(self.copy(content), '"s.v"', '"s.c{2}"')
            self.assert_reads(content, FRAMES.transpose(3, 2, 0, 1), 'dataset = "s.c{2}"')

    def test_frames_lie_along_the_last_axis(self):
        frames = NOISE[:, :30].reshape(5, 40, 6)
        pages = frames.transpose(1, 2, 0)
        for content in (
            matlab({"x": pages}),
            matlab({"x": pages}, do_compression=True),
            matlab_73(pages),
        ):
            self.assert_reads(content, np.vstack([frames] * 2), "as_frames = true\nrepeat = 2")
        for packs in False, True:
            self.assert_gives_some(matlab({"x": pages}, do_compression=packs)[:-600], frames)
        self.assert_refused(self.copy(matlab({"x": pages[..., :3]}), "as_frames = true"), "colours")

    def test_large_frames_are_whole_when_threads_share_them(self):
        for dtype in "u1", "i2", "f4", "f8":
            frames = np.random.default_rng(0).integers(0, 250, (5, 431, 557)).astype(dtype)
            self.assert_reads(matlab({"x": frames.transpose(1, 2, 0)}), frames, "as_frames = true")

    def test_a_long_compressed_vector_of_doubles_may_be_stored_as_integers(self):
        content = bytearray(matlab({"x": NOISE.ravel()}))
        content[144] = 6  # the class of doubles
        packed = zlib.compress(content[128:])
        content[128:] = struct.pack("<II", 15, len(packed)) + packed
        self.assert_reads(content, NOISE.astype("f8"), "shape = 3000")
        self.assert_gives_some(content[:-4] + bytes(4), NOISE, "shape = 3000")

    def test_long_nested_and_complex_arrays_give_their_records_up_to_a_cut(self):
        pairs = (NOISE + 1j * NOISE[::-1]).astype("c8")
        for array in NOISE, pairs:
            runs = np.array([[("a", np.uint8([1, 2])), ("", array.T)]], [("n", "O"), ("x", "O")])
            for packs in False, True:
                with self.subTest(array.dtype, packs=packs):
                    content = matlab({"s": {"rate": 5, "runs": runs}}, do_compression=packs)
                    settings = 'dataset = "s.runs(2).x"\naxis = 0'
                    self.assert_reads(content, array, settings)
                    self.assert_reads(content, np.uint8([[1, 2]]), 'dataset = "s.runs(1).x"')
                    self.assert_gives_some(content[:-9000], array, settings)

    def test_whole_numbers_may_be_stored_in_a_narrower_type_than_their_class(self):
        for kind, dtype, stored in (
            (6, "f8", "i2"),
            (7, "f4", "u1"),
            (7, "f4", "i4"),
            (12, "i4", "u1"),
        ):
            content = bytearray(matlab({"x": TABLE.astype(stored)}))
            content[144] = kind
            self.assert_reads(content, TABLE.astype(dtype))

    def test_files_that_matlab_wrote_in_either_byte_order_are_read_as_by_scipy(self):
        folder = Path(scipy.io.matlab.__file__).parent / "tests/data"
        if not folder.exists():
            self.skipTest("this SciPy has no test files")
        for name, flag, pick in (
            ("testcomplex", "testcomplex", lambda x: x),
            ("teststruct", "complexfield", lambda x: x["complexfield"][0, 0]),
            ("testcell", "testcell{4}", lambda x: x[0, 3]),
        ):
            for path in sorted(folder.glob(f"{name}_[4-7].[0-3]*.mat")):
                with self.subTest(path.name):
                    array = pick(scipy.io.loadmat(path)[name])
                    wide = array.astype(np.result_type(array, float))
                    self.assert_reads(path.read_bytes(), wide, f'dataset = "{flag}"')

    def test_damage_is_an_error(self):
        self.assert_gives_some(matlab({"x": NOISE.T})[:-20000], NOISE, "axis = 0")
        content = matlab({"x": NOISE.T}, do_compression=True)
        for damaged in content[:-9], content[:9000] + b"\xff\xff" + content[9002:]:
            self.assert_ends_in_error(self.copy(damaged, "axis = 0"), 2, "damaged")
        endless_name = struct.pack("<5I", 0, 1, 1, 0, 2**31 - 1)
        self.assert_refused(self.copy(matlab({"x": TABLE}, format="4") + endless_name), "damaged")


class Wav(ContainerCase):
    def test_each_width_gives_the_samples_of_scipy(self):
        for dtype, bits in ("u1", 8), ("i2", 16), ("i4", 24), ("i4", 32), ("f4", 32), ("f8", 64):
            samples = (TABLE.astype(dtype) - 50) * (256 if dtype == "i4" else 1)
            self.assert_reads(wav(samples.T, bits), samples[1:2], "channel = 1")
        self.assert_reads(wav(TABLE.T, long=True), TABLE[2:], "channel = 2")
        self.assert_refused(self.copy(wav(TABLE.T)), "3 channels")

    def test_a_header_with_no_length_is_read_to_the_end(self):
        for stated in 0, 0x7FFFF000, 2**31, 2**32 - 1:
            with self.subTest(stated):
                self.assert_reads(wav(NOISE[:1].T, stated=stated), NOISE[:1])

    def test_one_that_is_cut_off_gives_its_whole_records(self):
        self.assert_gives_some(wav(NOISE.reshape(-1, 1))[:-20000], NOISE, "shape = 3000")

    def test_info_says_that_one_is_cut_off(self):
        for bits in 24, 32:
            content = wav(NOISE[:1].T.astype("i4"), bits)
            self.assert_reads(content, NOISE[:1].astype("i4") & (-256 if bits == 24 else -1))
            self.write("cut", content[:-99])
            for name in "in", "cut":
                text = self.peaks(name, command="info", backend="").out
                self.assertEqual("cut off" in text, name == "cut", text)

    def test_samples_after_the_last_whole_record_are_left_out_with_a_notice(self):
        records, settings = NOISE[1, :2100].reshape(3, 700), "shape = 700\nchannel = 1"
        for content in wav(NOISE[:2, :2101].T), npy_bytes(NOISE[:2, :2101]):
            self.assert_reads(content, records, settings)
            self.assertIn("left out the last 1 sample of 2101", self.copy(content, settings).err)
            self.assert_ends_in_error(self.copy(content[:-1], settings), 2, "cut off")
        self.assert_refused(self.copy(npy_bytes(TABLE), "shape = 5"), "do not divide")


class Npz(ContainerCase):
    def test_arrays_are_stored_or_deflated_in_either_order(self):
        for save in np.savez, np.savez_compressed:
            self.assert_reads(npz(save, x=NOISE, rate=5), NOISE)
            content = npz(save, x=PAIRS, y=np.asfortranarray(TABLE.astype(">f4")))
            self.assert_reads(content, TABLE.astype("f4"), 'dataset = "y"')
            self.assert_refused(self.copy(content), "2 arrays")

    def test_damage_is_an_error(self):
        content = npz(x=NOISE)
        self.assert_gives_some(content[:-999] + b"\xff" + content[-998:], NOISE)
        self.assert_refused(self.copy(content[:-99]), "cut off")
        self.assert_refused(self.copy(content.replace(b".npy", b".xml")), "unzip")


class Png(ContainerCase):
    def test_grey_pixels_keep_their_values(self):
        self.assert_reads(png(FRAMES[0, 0] * 600), FRAMES[0, :1] * 600)
        for mode in "L", "LA", "P":
            self.assert_reads(png(TABLE.astype("u1"), mode), TABLE[None].astype("u1"))

    def test_colours_and_damage_are_refused(self):
        self.assert_refused(self.copy(png(TABLE.astype("u1"), "RGB")), "colours")
        self.assert_refused(self.copy(png(FRAMES[0, 0])[:-30]), "cut off")


class Sigmf(ContainerCase):
    def test_each_datatype_from_an_archive(self):
        for code in "u8", "i8", "i16_le", "u16_be", "i32_be", "u32_le", "f32_be", "f64_le":
            size = int(code[1:].split("_")[0]) // 8
            data = NOISE[0, :8].astype(f"{'>' if 'be' in code else '<'}{code[0]}{size}")
            content = sigmf_archive(sigmf_meta("r" + code), data.tobytes(), "long" * 30)
            self.assert_reads(content, data[None])
            real, pair = ("f4", "c8") if size <= 2 or "f32" in code else ("f8", "c16")
            content = sigmf_archive(sigmf_meta("c" + code, num_channels=2), data.tobytes())
            self.assert_reads(content, data.astype(real).view(pair)[None, 1::2], "channel = 1")

    def test_either_file_of_a_pair_gives_the_samples_without_headers(self):
        captures = [{"sample_start": start, "header_bytes": 3} for start in (0, 7)]
        meta = sigmf_meta("ri16_le", captures, trailing_bytes=1)
        data = b"P5\n" + TABLE[0].tobytes() + b"abc" + TABLE[1:].tobytes() + b"z"
        self.assert_refused(self.copy(data, name="a.sigmf-data"), "a.sigmf-meta", "dtype")
        for name, content in ("a.sigmf-meta", meta), ("a.sigmf-data", data):
            self.assert_reads(content, TABLE, "shape = 7", name=name)
        text = (self.folder / "p.toml").read_text().replace('h = "out"', 'h = "a.sigmf-meta"')
        self.assert_refused(self.run_file(text), "also the input")

    def test_a_cut_in_mid_sample_is_an_error(self):
        outcome = self.copy(sigmf_archive(sigmf_meta("ri16_le"), bytes(7)))
        self.assert_ends_in_error(outcome, 2, "cut off")

    def test_bad_metadata_is_named(self):
        for meta, word in [
            (b"[" * 9999, "JSON"),
            (sigmf_meta("ci16"), '"ci16"'),
            (sigmf_meta("ru8", num_channels=0), "num_channels"),
            (sigmf_meta("ru8", dataset="../a"), "same folder"),
            (sigmf_meta("ru8", trailing_bytes=9), "fewer samples"),
        ]:
            self.assert_refused(self.copy(sigmf_archive(meta, b"abcd")), word)


class Stacks(ContainerCase):
    def test_channels_never_alternate(self):
        for program, content in stacks(FRAMES).items():
            with self.subTest(program):
                self.assert_refused(self.copy(content), "2 channels")
                self.assert_reads(content, FRAMES[:, 1], "channel = 1")

    def test_an_axis_without_a_name_needs_a_channel_or_a_shape(self):
        for content in [
            npy_bytes(FRAMES),
            npy_bytes(FRAMES.copy("F")),
            one_dataset(FRAMES, compression="gzip"),
            matlab({"x": FRAMES.transpose(2, 3, 1, 0)}),
            stack(FRAMES),
        ]:
            self.assert_refused(self.copy(content, "as_frames = true"), "ambiguous", "shape")
            self.assert_reads(content, FRAMES[:, 1], "as_frames = true\nchannel = 1")
            self.assert_reads(content, FRAMES.reshape(4, 6, 10), 'shape = "6x10"')

    def test_a_page_that_has_lost_its_metadata_is_damage(self):
        content = micro_manager(FRAMES[0], [{"PositionIndex": 3}] * 2)
        head, _, tail = content.rpartition(struct.pack("<HH", 51123, 2))
        self.assert_gives_some(head + struct.pack("<HH", 51124, 2) + tail, FRAMES[0])

    def test_positions_are_datasets(self):
        places = [{"PositionIndex": p} for p in (0, 0, 1, 1)]
        for content in [
            stack(FRAMES[0, :, :5], FRAMES[1], ome=True, metadata={"axes": "TYX"}),
            stack(FRAMES, metadata={"axes": "RTYX"}),
            micro_manager(FRAMES.reshape(4, 6, 10), places),
        ]:
            self.assert_refused(self.copy(content), "2 positions")
            self.assert_reads(content, FRAMES[1], "dataset = 1")

    def test_packed_pixels_are_unpacked_and_have_their_full_scale(self):
        for bits in 10, 12, 14:

            def pack(data, width, bits=bits):
                digits = np.unpackbits(np.frombuffer(data, "u1")).reshape(-1, width, 16)
                return np.packbits(digits[..., -bits:].reshape(len(digits), -1), 1).tobytes()

            frames = np.minimum(FRAMES[0, :, :, :7] * 200, 2**bits - 1)
            for tile in 0, 16:
                content = tiff(
                    frames, ">", tile=tile, tags={258: bits}, pack=lambda d, t=tile: pack(d, t or 7)
                )
                self.assert_reads(content, frames)
            rows = self.peaks("in", command="centroid").rows
            self.assertEqual(rows[0]["saturated"], (frames[0] == 2**bits - 1).sum())


class Parameters(ContainerCase):
    def test_an_array_parameter_reads_a_container(self):
        self.assert_reads(matlab({"m": TABLE}), TABLE)
        self.write("frame", npy_bytes(TABLE + 1))
        rows = self.peaks("frame", "--dark", "in", command="centroid").rows
        self.assertEqual([row["flux"] for row in rows], [TABLE.size])
