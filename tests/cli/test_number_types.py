"""float16, complex64 and complex128 in files, in shared memory and between processes."""

import numpy as np
from pictures import tiff
from processes import ProcessCase
from recordings import Record, header, recording, records_in
from shm_support import OK, ShmCase
from support import RECORDS, FileCase, OnGpu, chain, json_lines
from test_report import ReportCase, points

TYPES = ("<f2", "<c8", "<c16")
# One text for all tests, since each is compiled for seconds. The name `real` is still free.
HEADER = """\
using real = float;
constexpr real scale = 2;

struct Line {
  u8 index;
  c128 value;
  f16 size;
  void columns(auto& declare) const {
    declare(index, "index"), declare(value, "z"), declare(size, "size");
  }
};

struct Lines {
  template <class T>
  Line map(T x, u32 index) const {
    return {u8(index), c128(x * scale), abs(x)};
  }
};
"""
LINES = 'type = "Lines"\nheader = "mine.hpp"'


def samples(dtype, shape=(3, 4)):
    parts = np.random.default_rng(2).normal(0, 50, (2, *shape))
    return (parts[0] + 1j * parts[1] if "c" in dtype else parts[0]).astype(dtype)


def copy(sink, source='path = "in.npy"'):
    """A pipeline file with no stage."""
    return f'connect = ["in -> out"]\n[node.in]\ntype = "file"\n{source}\n[node.out]\n{sink}\n'


class TypeCase(FileCase):
    def printed(self, text, *flags):
        outcome = self.run_file(text, *flags)
        self.assertEqual(outcome.status, 0, outcome.err)
        return outcome.out

    def read_back(self, source='path = "in.npy"'):
        self.printed(copy('type = "npy"\npath = "out.npy"', source))
        return np.load(self.folder / "out.npy")

    def assert_same(self, actual, expected):
        np.testing.assert_array_equal(actual, expected, strict=True)


class Files(TypeCase):
    def test_npy_is_read_in_either_byte_order_and_layout_and_written(self):
        for dtype in TYPES:
            array = samples(dtype, (3, 4, 5))
            swapped = array.astype(dtype.replace("<", ">"))
            for stored in array, swapped, np.asfortranarray(swapped):
                with self.subTest(stored.dtype.str):
                    self.save(stored)
                    self.assert_same(self.read_back(), array)

    def test_raw_samples_are_read_in_either_byte_order(self):
        for dtype in TYPES:
            array = samples(dtype)
            source = f'path = "in.raw"\ndtype = "{array.dtype}"\nshape = 4\nbig_endian = '
            for order, flag in ("<", "false"), (">", "true"):
                self.write("in.raw", array.astype(dtype.replace("<", order)).tobytes())
                self.assert_same(self.read_back(source + flag), array)

    def test_a_recording_has_the_documented_format_and_is_replayed(self):
        for dtype in TYPES:
            array = samples(dtype)
            records = [Record(number, values) for number, values in enumerate(array)]
            self.write("in.hrec", recording(records, dtype=dtype, shape=(4,)))
            sink = 'type = "recording"\npath = "out.hrec"\noverwrite = true'
            self.printed(copy(sink, 'path = "in.hrec"'))
            data = (self.folder / "out.hrec").read_bytes()
            self.assertTrue(data[24:].startswith(header(dtype, (4,))[24:-4]))
            self.assert_same([record.values for record in records_in(data, dtype)], array)

    def test_each_float16_is_printed_as_briefly_as_numpy_prints_it(self):
        halves = np.arange(2**16, dtype="u2").view("f2")
        self.save(halves)
        cells = [line.split(",")[2] for line in self.printed(copy('type = "csv"')).splitlines()[1:]]
        self.assert_same(np.array(cells, float).astype("f2"), halves)
        for cell, half in zip(cells, halves, strict=True):
            if np.isfinite(half) and half % 1 == 0:
                self.assertEqual(cell, str(int(half)))
            elif np.isfinite(half):
                self.assertEqual(float(cell), float(np.format_float_scientific(half)))

    def test_csv_has_a_column_for_each_part(self):
        self.save(np.array([[0.1 - 2j, complex(np.nan, np.inf)]], "c8"))
        self.assertEqual(
            self.printed(copy('type = "csv"')),
            "record,index,real,imag,flags\n0,0,0.1,-2,0\n0,1,nan,inf,0\n",
        )

    def test_numpy_restores_json_as_the_docs_say(self):
        for dtype in TYPES:
            array = samples(dtype, (2, 3, 4))
            array[0, 0, :3] = np.nan, np.inf, -np.inf
            self.save(array)
            lines = json_lines(self.printed(copy('type = "jsonl"')))
            values = np.array([line["values"] for line in lines], float)
            restored = values.view(complex)[..., 0] if "c" in dtype else values
            self.assert_same(restored.astype(dtype), array)

    def test_text_is_resumed_unless_it_has_other_columns(self):
        for kind in "csv", "jsonl":
            sink = f'type = "{kind}"\npath = "out.{kind}"'
            resumed = copy(sink, 'path = "in.npy"\nfirst_record = 2')
            self.save(samples("c8"))
            self.printed(copy(sink))
            before = (self.folder / f"out.{kind}").read_text().splitlines()
            self.printed(resumed)
            after = (self.folder / f"out.{kind}").read_text().splitlines()
            self.assertEqual((after[:2], len(after)), (before[:2], len(before)))
            self.save(samples("f2"))
            self.assert_refused_at(self.run_file(resumed), 8, "other columns")

    def test_a_real_array_is_read_from_float16_but_not_from_complex(self):
        matrix = np.array([[0.1, 2, -3, 0.25, 1000]], ">f2")
        text = chain('type = "matvec"\nmatrix = "matrix.npy"')
        np.save(self.folder / "matrix.npy", matrix.astype("f8"))
        expected = self.printed(text)
        np.save(self.folder / "matrix.npy", matrix)
        self.assertEqual(self.printed(text), expected)
        np.save(self.folder / "matrix.npy", matrix.astype("c8"))
        self.assert_refused_at(self.run_file(text), 7, "matrix.npy", "complex64", "real numbers")

    def test_a_tiff_of_them_is_refused(self):
        for dtype, kind in ("f2", 3), ("c8", 6):
            frame = np.zeros((4, 4), dtype)
            content = tiff([frame.view(f"u{frame.itemsize}")], tags={339: kind})
            outcome = self.peaks(self.write("in.tif", content), command="centroid")
            self.assert_refused(outcome, f"pixels of {frame.dtype}", "floats of 32")


class OwnStage(TypeCase):
    def setUp(self):
        super().setUp()
        self.write("mine.hpp", HEADER.encode())
        self.save(np.array([[3 - 4j, 0.1j], [1, 2]], "c8"))

    def test_columns_of_them_reach_each_kind_of_file(self):
        self.assertEqual(
            self.printed(chain(LINES)).splitlines()[:3],
            [
                "record,index,z_real,z_imag,size,flags",
                "0,0,6,-8,5,0",
                "0,1,0,0.20000000298023224,0.1,0",
            ],
        )
        jsonl = chain(LINES, 'type = "jsonl"\npath = "out.jsonl"')
        self.printed(jsonl)
        self.printed(jsonl.replace('"in.npy"', '"in.npy"\nfirst_record = 1'))
        lines = json_lines((self.folder / "out.jsonl").read_text())
        self.assertEqual(
            [line["values"][0] for line in lines],
            [{"index": 0, "z": [6, -8], "size": 5}, {"index": 0, "z": [2, 0], "size": 1}],
        )

        self.printed(chain(LINES, 'type = "recording"\npath = "out.hrec"'))
        rows = self.read_back('path = "out.hrec"')
        self.assert_same(rows["z"], 2 * np.load(self.folder / "in.npy").astype("c16"))
        self.assert_same(rows["size"], np.array([[5, 0.1], [1, 2]], "f2"))

    def test_a_generic_stage_gets_float16_too(self):
        self.save(np.array([[-1.5]], "f2"))
        self.assertEqual(self.printed(chain(LINES)).splitlines()[1:], ["0,0,-3,0,1.5,0"])


class OwnStageOnGpu(OnGpu, OwnStage):
    pass


class Reports(ReportCase):
    def test_complex_samples_are_drawn_as_magnitudes_and_tabled_as_parts(self):
        self.write("mine.hpp", HEADER.encode())
        self.save(np.array([[0, 3 - 4j, -5, 10j]], "c8"))
        page = self.page(self.run_file(chain(LINES), "--report", "r.html"))
        zero, five, also_five, ten = [y for _, y in points(page.all("trace")[0])]
        self.assertEqual(five, also_five)
        self.assertAlmostEqual(five, (zero + ten) / 2, delta=0.2)
        for words in "magnitudes are drawn", "z_imag":
            self.assertIn(words, " ".join(page.words))

    def test_float16_is_drawn_as_float32_is(self):
        traces = []
        for dtype in "f2", "f4":
            self.save((RECORDS / -4).astype(dtype))
            page = self.page(self.run_file(copy('type = "csv"'), "--report", "r.html"))
            traces.append(points(page.all("trace")[0]))
        self.assertEqual(*traces)


class SharedMemory(ShmCase):
    def test_they_go_from_a_feed_to_a_consumer_under_their_whole_names(self):
        for dtype in TYPES:
            array = samples(dtype)
            run = self.start_file(
                'connect = ["card -> table"]\n'
                '[node.card]\ntype = "shm"\nname = "x"\ndepth = 4\n'
                '[node.table]\ntype = "shm_sink"\nname = "y"\ndepth = 4\n'
            )
            self.assertEqual(self.feed(self.save(array), "shm:x").status, 0)
            consumer = self.consumer()
            self.assertEqual(consumer.call("format")[0].fields[0].dtype.decode(), array.dtype.name)
            for record in array:
                self.assertEqual(consumer.take(), OK)
                np.testing.assert_array_equal(consumer.values["value"], record, strict=True)
            self.assertEqual(self.finish(run).status, 0)


class Links(ProcessCase):
    def test_they_pass_between_processes(self):
        for dtype, to in ("f2", "complex64"), ("c16", "complex128"):
            self.save(samples(dtype, (5, 300)))
            text = self.lay_out(find=f'to = "{to}"', workers=["left"])
            self.write("p.toml", text.replace('"peaks"', '"convert"').encode())
            outcomes = self.finish_all(self.start_all(names=["front", "left"]))
            self.assertEqual(outcomes["front"].out, self.alone(), outcomes["left"].err)
