"""`rewire`."""

import numpy as np
from support import RECORDS, OnGpu
from test_watching import NamedCase

SOURCE = 'card = { type = "file", path = "-", dtype = "int16", shape = 5 }'
MAIN = 'main = { type = "npy", path = "main.npy" }'


class Rewire(NamedCase):
    def pipeline(self, name, connect, *nodes):
        lines = f"connect = {connect}", '[run]\nname = "daq"', "[node]", SOURCE, MAIN, *nodes
        self.write(name, "\n".join(lines).encode())

    def start_plain(self):
        self.pipeline("plain.toml", ["card -> add -> main"], 'add = { type = "add", amount = 1 }')
        run = self.start("plain.toml", command="run")
        self.await_name()
        self.feed(run, RECORDS)
        return run

    def test_a_tap_comes_and_goes_while_the_files_stay_open(self):
        run = self.start_plain()
        self.pipeline(
            "tapped.toml",
            ["card -> add -> main", "card -> tap"],
            'add = { type = "add", amount = 2 }',
            'tap = { type = "npy", path = "tap.npy" }',
        )
        preview = self.ask("rewire", "daq", "tapped.toml", "--dry-run")
        self.assertEqual(
            preview.out, "kept: card, add, main\nadded: tap\nremoved: -\n", preview.err
        )
        self.assertFalse((self.folder / "tap.npy").exists())
        self.assertEqual(self.ask("rewire", "daq", "tapped.toml").out, "rewired from record 3\n")
        self.feed(run, RECORDS)
        self.assertRegex(self.ask("top", "--count", 1).out, r"6 records, 6 answered(.|\n)*\ntap ")
        self.assertEqual(self.ask("rewire", "daq", "plain.toml").out, "rewired from record 6\n")
        np.testing.assert_array_equal(np.load(self.folder / "tap.npy"), RECORDS)
        self.assertEqual(self.finish(run, RECORDS.tobytes()).status, 0)
        expected = np.concatenate([RECORDS + 1, RECORDS + 2, RECORDS + 1])
        np.testing.assert_array_equal(np.load(self.folder / "main.npy"), expected)

    def test_a_bad_file_is_refused_with_its_line_and_the_run_goes_on(self):
        run = self.start_plain()
        for node, words in [
            ('add = { type = "add", amuont = 1 }', "bad.toml:7: add: "),
            ('add = { type = "decimate", factor = 2 }', "main: is open for"),
        ]:
            self.pipeline("bad.toml", ["card -> add -> main"], node)
            outcome = self.ask("rewire", "daq", "bad.toml")
            self.assertEqual((outcome.status, outcome.out), (2, ""))
            self.assertIn(words, outcome.err)
        self.assertEqual(self.ask("rewire", "other", "plain.toml").status, 2)
        self.assertEqual(self.finish(run, RECORDS.tobytes()).status, 0)
        self.assertEqual(len(np.load(self.folder / "main.npy")), 6)


class RewireOnGpu(OnGpu, Rewire):
    pass
