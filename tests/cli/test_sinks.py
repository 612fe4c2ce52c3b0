"""JSON Lines, the sink that -o picks, and outputs that would overwrite something."""

import csv
import io
import json
import os

import numpy as np
from support import RECORDS, FileCase, chain, json_lines, npy_bytes

# Each new text is compiled, which takes seconds, so the tests share this one.
HEADER = r"""
#include "parts #1/$ base.hpp"
struct Odd {
  i16 first = 0;
  double second = 0;
  void columns(auto& declare) const {
    declare(first, "a \"b\", c\\\n\t");
    declare(second, "\u00b5V \xff");
  }
};
struct Label {
  u32 output_size(u32) const { return 1; }
  template <class Team>
  void run(Team team, In<i16> in, Out<Odd> out) const {
    if (team.rank() == 0) out[0] = {in[1], base};
  }
};
"""
INCLUDED = "parts #1/$ base.hpp"
LABEL = 'type = "Label"\nheader = "label.hpp"'


def sink(kind, path):
    return f'type = "{kind}"\npath = "{path}"\n'


def two_sinks(first, second, middle='type = "add"'):
    connect = '"card -> stage -> table", "stage -> other"'
    return chain(middle, first, connect) + f"[node.other]\n{second}"


class JsonLines(FileCase):
    def lines_of(self, array):
        self.save(array)
        nodes = 'card = { type = "file", path = "in.npy" }\ntable = { type = "jsonl" }'
        outcome = self.run_file(f'connect = ["card -> table"]\n[node]\n{nodes}')
        self.assertEqual(outcome.status, 0, outcome.err)
        return json_lines(outcome.out)

    def test_a_line_describes_a_record_and_holds_its_values(self):
        lines = self.lines_of(RECORDS)
        times = [line.pop("timestamp_ns") for line in lines]
        self.assertEqual(times, sorted(times))
        expected = [
            {"record": number, "tag": 0, "flags": 0, "values": values}
            for number, values in enumerate(RECORDS.tolist())
        ]
        self.assertEqual(lines, expected)

    def test_lists_nest_as_the_record_s_axes_do(self):
        for shape in (2, 3, 4), (2, 1, 1), (1, 2, 3, 2), (2, 40_000):
            array = np.arange(np.prod(shape), dtype="i4").reshape(shape)
            self.assertEqual([line["values"] for line in self.lines_of(array)], array.tolist())

    def test_numbers_lose_no_digits(self):
        for dtype in "u4", "i4", "f4", "f8":
            array = np.frombuffer(np.random.default_rng(1).bytes(8000), dtype)
            array = array[np.isfinite(array)]
            values = self.lines_of(array)[0]["values"]
            np.testing.assert_array_equal(np.array(values, dtype), array)

    def test_nan_is_null_and_an_infinity_is_text(self):
        for dtype in "f4", "f8":
            lines = self.lines_of(np.array([np.nan, -np.nan, np.inf, -np.inf, 1.5], dtype))
            self.assertEqual(lines[0]["values"], [None, None, "Infinity", "-Infinity", 1.5])


class ByExtension(FileCase):
    def written(self, name, *flags, command="peaks"):
        outcome = self.peaks("in.npy", "-o", name, *flags, command=command)
        self.assertEqual((outcome.status, outcome.out), (0, ""), outcome.err)
        return self.folder / name

    def test_each_format_has_the_rows_of_the_csv(self):
        for command in "peaks", "centroid":
            printed = self.peaks("in.npy", command=command)
            for name in "out.csv", "out.dat", "npy", "out.npy.txt":
                self.assertEqual(self.written(name, command=command).read_text(), printed.out)
            lines = json_lines(self.written("out.jsonl", command=command).read_text())
            rows = [{"record": line["record"]} | row for line in lines for row in line["values"]]
            self.assertEqual(rows, printed.rows)
            array = np.load(self.written("OUT.NPY", command=command)).ravel()
            for name in array.dtype.names:
                np.testing.assert_allclose(array[name], [row[name] for row in rows], rtol=1e-6)

    def test_a_record_without_peaks_still_has_its_line(self):
        lines = json_lines(self.written("out.jsonl", "--height", 7).read_text())
        self.assertEqual([len(line["values"]) for line in lines], [0, 0, 1])


class OwnColumns(FileCase):
    def setUp(self):
        super().setUp()
        (self.folder / INCLUDED).parent.mkdir()
        self.write(INCLUDED, b"constexpr double base = 0.5;\n")
        self.write("label.hpp", HEADER.encode())

    def test_names_stay_as_they_were_written(self):
        outcome = self.run_file(two_sinks(sink("jsonl", "out"), sink("csv", "table"), LABEL))
        self.assertEqual(outcome.status, 0, outcome.err)
        first = 'a "b", c\\\n\t'
        line = json.loads((self.folder / "out").read_bytes().splitlines()[0])
        self.assertEqual(line["values"], [{first: 5, "\u00b5V \u00ff": 0.5}])
        table = (self.folder / "table").read_text(errors="replace")
        rows = list(csv.reader(io.StringIO(table)))
        self.assertEqual(
            rows[:2], [["record", first, "\u00b5V \ufffd", "flags"], ["0", "5", "0.5", "0"]]
        )

    def test_names_that_npy_cannot_take_leave_every_output_as_it_was(self):
        self.write("old.csv", b"old")
        outcome = self.run_file(two_sinks(sink("csv", "old.csv"), sink("npy", "new.npy"), LABEL))
        self.assertEqual(outcome.status, 2, outcome.err)
        self.assertIn("cannot take the column", outcome.err)
        self.assertEqual((self.folder / "old.csv").read_bytes(), b"old")
        self.assertFalse((self.folder / "new.npy").exists())

    def test_a_stage_s_header_and_what_it_includes_are_inputs(self):
        for name in "label.hpp", INCLUDED:
            before = (self.folder / name).read_bytes()
            outcome = self.run_file(chain(LABEL, sink("csv", name)))
            self.assert_refused_at(outcome, 10, "also the input")
            self.assertEqual((self.folder / name).read_bytes(), before)


class OutputCollisions(FileCase):
    def test_calibration_frames_and_window_lists_are_inputs(self):
        frame = npy_bytes(np.ones(RECORDS.shape))
        for flag, name, content in (
            ("--dark", "dark.npy", frame),
            ("--flat", "flat.npy", frame),
            ("--windows", "windows.csv", b"0,0,2,2\n"),
        ):
            link = self.folder / f"link to {self.write(name, content)}"
            link.hardlink_to(self.folder / name)
            outcome = self.peaks("in.npy", flag, name, "-o", link, command="centroid")
            self.assert_refused(outcome, "also the input")
            self.assertEqual(link.read_bytes(), content)

    def test_a_matrix_and_the_pipeline_file_are_inputs(self):
        matrix = self.write("m.npy", npy_bytes(np.ones((2, 5))))
        for name in matrix, "p.toml":
            text = chain('type = "matvec"\nmatrix = "m.npy"', sink("jsonl", name))
            self.assert_refused_at(self.run_file(text), 10, "also the input")
            self.assertEqual((self.folder / "p.toml").read_text(), text)
        self.assertEqual(np.load(self.folder / matrix).shape, (2, 5))

    def test_windows_does_not_append_to_its_reference(self):
        with (self.folder / "in.npy").open("ab") as file:
            outcome = self.peaks("in.npy", command="windows", backend="", stdout=file)
        self.assert_refused(outcome, "also the input")
        self.assertEqual((self.folder / "in.npy").read_bytes(), npy_bytes(RECORDS))

    def test_a_named_pipe_is_not_fed_its_own_results(self):
        os.mkfifo(self.folder / "pipe")
        self.addCleanup(os.close, os.open(self.folder / "pipe", os.O_RDWR))
        outcome = self.peaks("pipe", "--dtype", "int16", "--shape", 5, "-o", "pipe")
        self.assert_refused(outcome, "also the input")

    def test_two_sinks_never_share_a_file_under_any_name(self):
        (self.folder / "hard").hardlink_to(self.folder / self.write("old", b"old"))
        (self.folder / "here").symlink_to(".")
        (self.folder / "dangling").symlink_to("new")
        pairs = ("old", "hard"), ("new", "here/new"), ("dangling", "new"), ("-", "/dev/stdout")
        for first, second in pairs:
            outcome = self.run_file(two_sinks(sink("csv", first), sink("jsonl", second)))
            self.assert_refused_at(outcome, 13, "table writes to the same")
        with (self.folder / "old").open("ab") as file:
            outcome = self.run_file(two_sinks(sink("csv", "-"), sink("csv", "old")), stdout=file)
        self.assert_refused_at(outcome, 13, "table writes to the same")
        self.assertEqual((self.folder / "old").read_bytes(), b"old")
        self.assertFalse((self.folder / "new").exists())

    def test_any_number_of_sinks_may_discard(self):
        outcome = self.run_file(two_sinks(sink("csv", "/dev/null"), sink("npy", "/dev/null")))
        self.assertEqual(outcome.status, 0, outcome.err)

    def test_one_output_that_cannot_be_written_leaves_the_others_as_they_were(self):
        self.write("old", b"old")
        for path in "nowhere/out", ".", "old/out":
            outcome = self.run_file(two_sinks(sink("csv", "old"), sink("csv", path)))
            self.assert_refused_at(outcome, 13, "cannot be written")
            self.assertEqual((self.folder / "old").read_bytes(), b"old")
