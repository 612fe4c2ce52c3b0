"""Runs that go on where an earlier one ended, in the same files."""

import numpy as np
from processes import ProcessCase
from support import ROOT, FileCase, OnGpu, OnOpenCl, chain, json_lines

# Each record has two peaks, except the first, which has none.
PULSES = np.array([[0, r, 0, 10 * r, 0] for r in range(12)], "<i2")


class ResumeCase(FileCase):
    def setUp(self):
        super().setUp()
        self.save(PULSES)

    def content(self, name):
        return (self.folder / name).read_bytes()

    def written(self, name, *flags):
        outcome = self.peaks("in.npy", "-o", name, *flags)
        self.assertEqual(outcome.status, 0, outcome.err)
        return self.content(name)

    def assert_left_alone(self, name, first_record, *words):
        before = self.content(name)
        outcome = self.peaks("in.npy", "-o", name, "--first-record", first_record)
        self.assert_refused(outcome, name, "--overwrite", *words)
        self.assertEqual(self.content(name), before)


class Resuming(ResumeCase):
    def test_earlier_rows_stay_and_none_stands_twice(self):
        whole = self.written("out.csv")
        for first in 1, 6, 12:
            self.assertEqual(self.written("out.csv", "--first-record", first), whole)

    def test_earlier_lines_of_json_stay_as_they_were(self):
        before = json_lines(self.written("out.jsonl"))
        after = json_lines(self.written("out.jsonl", "--first-record", 6))
        self.assertEqual(after[:6], before[:6])
        self.assertEqual([line["values"] for line in after], [line["values"] for line in before])


class ResumingOnGpu(OnGpu, Resuming):
    pass


class ResumingOnOpenCl(OnOpenCl, Resuming):
    pass


class WhatIsResumed(ResumeCase):
    def test_half_a_row_goes(self):
        whole = self.written("out.csv")
        end = whole.index(b"\n10,") + 1
        for length in end, end + 1, end + 7, whole.rindex(b"\n10,") + 9:
            self.write("out.csv", whole[:length])
            self.assertEqual(self.written("out.csv", "--first-record", 10), whole)
        self.write("out.jsonl", self.written("out.jsonl")[:-9])
        lines = json_lines(self.written("out.jsonl", "--first-record", 11))
        self.assertEqual([line["record"] for line in lines], list(range(12)))

    def test_a_record_that_was_cut_off_is_not_passed_over(self):
        whole = self.written("out.csv")
        self.write("out.csv", whole[: whole.rindex(b"\n5,") + 9])
        self.assert_left_alone("out.csv", 6, "middle of record 5")

    def test_a_file_without_rows_gets_its_header(self):
        tail = self.peaks("in.npy", "--first-record", 6).out.encode()
        self.assertEqual(self.written("new.csv", "--first-record", 6), tail)
        for start in b"", b"record,ra":
            self.assertEqual(self.written(self.write("out.csv", start), "--first-record", 6), tail)

    def test_other_columns_are_refused(self):
        for name in "out.csv", "out.jsonl":
            self.assertEqual(self.peaks("in.npy", "-o", name, command="centroid").status, 0)
            self.assert_left_alone(name, 6, "other columns")
            self.assert_left_alone(self.write(name, b"notes on the run"), 6, "other columns")

    def test_rows_out_of_order_or_of_other_text_are_refused(self):
        header, *rows = self.written("out.csv").splitlines(keepends=True)
        self.write("out.csv", b"".join([header, *rows[10:], *rows[:10]]))
        self.assert_left_alone("out.csv", 6, "record 1 follows 11")
        self.write("out.csv", b"".join([header, b"# gain 2\n", *rows]))
        self.assert_left_alone("out.csv", 6, "# gain 2")

    def test_an_array_and_a_recording_refuse(self):
        for name in "out.npy", "out.hrec":
            self.written(name)
            self.assert_left_alone(name, 6)

    def test_overwrite_starts_anew(self):
        self.written("out.csv")
        tail = self.peaks("in.npy", "--first-record", 6).out.encode()
        self.assertEqual(self.written("out.csv", "--first-record", 6, "--overwrite"), tail)

    def resumed(self, text, first_record):
        outcome = self.run_file(text.replace('"in.npy"', f'"in.npy"\n{first_record = }', 1))
        self.assertEqual(outcome.status, 0, outcome.err)
        return self.content("out")

    def test_windows_go_on_with_the_first_that_is_whole(self):
        for cut in "window = 3", "window = 7, overlap = 5", "window = 10":
            connect = f'"card -> stage", {{ from = "stage", to = "table", {cut} }}'
            text = chain(sink='type = "csv"\npath = "out"', connect=connect)
            whole = self.resumed(text, 0)
            for first in 5, 6:
                self.assertEqual(self.resumed(text, first), whole, cut)

    def test_a_join_goes_on_with_the_first_record_that_both_inputs_have(self):
        self.save(PULSES.astype("f4"))
        stage = f'type = "Capture"\nheader = "{ROOT}/examples/05_trigger.hpp"\nlength = 2'
        trigger = stage.replace("Capture", "Trigger").replace("length", "level")
        connect = '"b -> stage.signal -> table", "card -> detect -> stage.trigger"'
        text = chain(stage, 'type = "csv"\npath = "out"', connect)
        text += f'[node.b]\ntype = "file"\npath = "in.npy"\n[node.detect]\n{trigger}'
        whole = self.resumed(text, 0)
        self.assertIn(b"\n5,", whole)
        self.assertEqual(self.resumed(text, 6), whole)

    def test_lists_of_another_shape_are_other_columns(self):
        text = chain(sink='type = "jsonl"\npath = "out"')
        self.save(np.ones((4, 2, 3), "f4") * [np.nan, np.inf, -1e-30])
        self.resumed(text, 0)
        before = self.resumed(text, 2)
        self.assertEqual([line["record"] for line in json_lines(before)], [0, 1, 2, 3])
        for shape in (4, 3, 2), (4, 6), (4, 3, 3):
            self.save(np.ones(shape))
            outcome = self.run_file(text.replace('"in.npy"', '"in.npy"\nfirst_record = 2'))
            self.assert_refused_at(outcome, 10, "other columns")
            self.assertEqual(self.content("out"), before)

    def test_only_the_sinks_behind_that_source_resume(self):
        text = chain(
            sink='type = "csv"\npath = "out"', connect='"card -> stage -> table", "b -> c"'
        )
        text += '[node.b]\ntype = "file"\npath = "in.npy"\n[node.c]\ntype = "csv"\npath = "other"'
        whole = self.resumed(text, 0)
        other = self.content("other")
        self.assertEqual((self.resumed(text, 6), self.content("other")), (whole, other))


class OverProcesses(ProcessCase):
    def test_a_sink_learns_the_first_record_from_the_source_s_process(self):
        self.save(PULSES)
        text = self.lay_out(find="", table="left", workers=["left"])
        text = text.replace('"csv"', '"csv"\npath = "out.csv"')
        self.write("left.toml", text.encode())
        self.write("p.toml", text.replace('"in.npy"', '"in.npy"\nfirst_record = 6').encode())
        whole = self.peaks("in.npy").out
        self.write("out.csv", whole.encode())
        for process in self.start_as("front"), self.start_as("left", file="left.toml"):
            self.assertEqual(self.finish(process).status, 0)
        self.assertEqual((self.folder / "out.csv").read_text(), whole)
