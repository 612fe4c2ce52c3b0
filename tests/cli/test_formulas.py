"""`formula` and `select` in pipeline files, in the list of stages, and under `headrace set`."""

import numpy as np
from support import RAW, RECORDS, FileCase, chain, json_lines, npy_bytes
from test_watching import NamedCase


class Formulas(FileCase):
    def test_a_name_under_with_may_be_a_file(self):
        self.write("limits.npy", npy_bytes(np.arange(5)))
        self.write("gains.csv", b"1\n2\n3\n4\n5\n")
        node = 'type = "formula"\nformula = "gain * (x - limit)"\nwith.limit = "limits.npy"\n'
        outcome = self.run_file(chain(node + 'with.gain = "gains.csv"'))
        self.assert_gives(outcome, np.arange(1, 6) * (RECORDS - np.arange(5)))
        self.assert_refused_at(self.check(chain(node + 'with.gain = "lost.csv"')), 9, "lost.csv")

    def test_selected_columns_are_rows_in_json(self):
        text = chain('type = "peaks"', 'type = "jsonl"', '"card -> stage -> pick -> table"')
        text += '[node.pick]\ntype = "select"\nwhere = "height > 5"\ncolumns = ["index", "height"]'
        lines = json_lines(self.run_file(text).out)
        self.assertEqual([line["values"] for line in lines], [[], [[2, 6]], [[3, 7]]])

    def test_a_mistake_is_shown_with_its_line_and_column(self):
        outcome = self.check(chain('type = "formula"\nformula = "2 * sqr(x)"'))
        self.assert_refused_at(outcome, 7, 'column 5, "sqr(x)"', "did you mean sqrt?")

    def test_both_are_listed_with_their_settings(self):
        for name, setting in ("formula", "formula = TEXT"), ("select", "columns = NAME"):
            listed = self.peaks(name, command="stages", backend="").out
            self.assertIn(setting, listed)
            self.assertRegex(listed, r"with = .*\(live\)")


class Changes(NamedCase):
    def test_set_changes_a_name_to_a_number_or_a_file(self):
        self.write("gains.npy", npy_bytes(np.arange(5.0)))
        text = chain('type = "formula"\nformula = "gain * x"\nwith = { gain = 1 }')
        source = f'path = "-"\ndtype = "{RAW[1]}"\nshape = {RAW[3]}'
        run = self.start_file(text.replace('path = "in.npy"', source), "--name", "daq")
        self.await_name()
        for change, record in zip(
            ("gain=2", "gain=gains.npy", "with.gain=-1"), RECORDS, strict=True
        ):
            self.assertEqual(self.ask("set", "daq", f"stage.{change}").status, 0)
            self.feed(run, record[None])
        self.assert_refused(self.ask("set", "daq", "stage.gian=1"), "did you mean gain?")
        self.assert_gives(self.finish(run), RECORDS * [[2], [2], [-1]])
