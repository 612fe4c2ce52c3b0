"""Traces in text, as oscilloscopes write them. The host reads them, so one back end is enough."""

import numpy as np
from support import RECORDS, FileCase

VOLTS = [0.25, -0.5, 2.125, 0.0, 1.5, -0.75]
COPY = """connect = ["scope -> table"]
node.scope = { type = "file", path = "scope.csv" }
node.table = { type = "csv" }"""


def rows(form, end="\n"):
    """A line for each sample, from its index `i`, time `t` and voltage `v`."""
    return "".join(form.format(i=i, t=(i - 2) * 1e-6, v=v) + end for i, v in enumerate(VOLTS))


def with_settings(settings, text):
    lines = text.splitlines(keepends=True)
    padded = settings + [",,"] * (len(lines) - len(settings))
    return "".join(f"{setting},{line}" for setting, line in zip(padded, lines, strict=True))


PLAIN = rows("{t:g},{v}")
TWO = "Time (s),CH1 (V),CH2 (V)\n" + rows("{t:g},7,{v}")
SETTINGS = ["Record Length,6.0e+00,", "Sample Interval,1.0e-06,s", ",,", "Source,CH1,"]
EXPORTS = {
    "no titles": PLAIN,
    "one column": rows("{v}"),
    "one named column": "Ampl\n" + rows("{v}"),
    "one row": ",".join(map(str, VOLTS)),
    "an index": rows("{i},{v}"),
    "an index and time": ",time,volts\n" + rows("{i},{t:g},{v}"),
    "time last": "volts,time\n" + rows("{v},{t:g}"),
    "the time of day": "when,volts\n" + rows("2024-03-01 12:00:0{i},{v}"),
    "NumPy": "# t v\n" + rows("{t:.18e} {v:.18e}"),
    "Keysight": "x-axis,1\nsecond,Volt\n" + rows("{t:+.5E},{v:+.5E}"),
    "Rigol": "X,CH1,Start,Increment,\r\nSequence,Volt,-2e-06,1e-06\r\n" + rows("{i},{v},", "\r\n"),
    "LeCroy": "LECROYWR104Xi,12345,Waveform\nSegments,1,SegmentSize,6\n"
    "Segment,TrigTime,TimeSinceSegment1\n#1,04-Jan-2018 10:00:00,0\nTime,Ampl\n" + PLAIN,
    "PicoScope": "Time\tChannel A\n(us)\t(V)\n\n" + rows("{i}\t{v}"),
    "fourteen titles": "Model,MSO54\n" + "Horizontal Scale,4e-06\n" * 12 + "\nTIME,CH1\n" + PLAIN,
    "settings beside": with_settings(SETTINGS, rows("{t:15.9f},{v:10.5f},")),
    "decimal commas": "Zeit;Kanal A\n" + rows("{t:.6f};{v}").replace(".", ","),
    "long exponents": rows("{t:e},{v:e}").replace("e+", "e+0").replace("e-", "e-0").rstrip(),
    "a spreadsheet": '\ufeff"Time","CH1"\r\n' + rows('"{t:g}","{v}"', "\r\n") + ",\r\n,\r\n",
}


class Exports(FileCase):
    def read(self, text, *flags):
        return self.peaks(self.write("scope.csv", text.encode()), *flags)

    def test_each_instrument_s_export_gives_the_same_samples(self):
        for name, text in EXPORTS.items():
            with self.subTest(name):
                self.write("scope.csv", text.encode())
                self.assert_gives(self.run_file(COPY), np.array([VOLTS]))

    def test_says_which_column_and_lines_it_reads(self):
        outcome = self.read(EXPORTS["fourteen titles"])
        self.assertIn('input: 6 samples from column 2 ("CH1"), lines 16 to 21\n', outcome.err)

    def test_reads_a_pipe_and_any_name(self):
        peaks = [(0, 2, 2.125), (0, 4, 1.5)]
        self.assert_finds(self.peaks("-", feed=PLAIN.encode()), peaks)
        self.assert_finds(self.peaks(self.write("C1trace.dat", PLAIN.encode())), peaks)

    def test_a_column_is_chosen_by_name_or_number(self):
        for column in "CH2 (V)", "ch2", 3:
            self.assert_finds(self.read(TWO, "--column", column), [(0, 2, 2.125), (0, 4, 1.5)])

    def test_shape_cuts_a_signal_into_records(self):
        text = "".join(f"{i},{sample}\n" for i, sample in enumerate(RECORDS.ravel()))
        self.assert_finds(self.read(text, "--shape", 5))

    def test_several_signals_are_listed_and_time_is_not_among_them(self):
        for flags in [], ["--column", "CH3"], ["--column", 0], ["--column", 4], ["--column", 1]:
            with self.subTest(flags):
                choices = '--column to one of 2 ("CH1 (V)"), 3 ("CH2 (V)")'
                self.assert_refused(self.read(TWO, *flags), choices)
        self.assert_refused(self.read("time\n" + rows("{t:g}")), "no signal")

    def test_a_bad_cell_is_reported_with_its_line_wherever_it_is(self):
        for cell in "", "9.9E+37", "-inf", "NaN", "OVER", "#N/A":
            for place in (0, 3, 5) if cell else (3,):
                with self.subTest(cell=cell, place=place):
                    lines = rows("{i},{v}").splitlines()
                    lines[place] = f"{place},{cell}"
                    outcome = self.read("\n".join(["index,CH1", *lines]))
                    self.assert_refused(outcome, f"line {place + 2}:", "column 2")

    def test_a_bad_cell_of_another_signal_does_no_harm(self):
        outcome = self.read(TWO.replace(",7,", ",,", 1), "--column", "CH2")
        self.assert_finds(outcome, [(0, 2, 2.125), (0, 4, 1.5)])

    def test_what_could_be_misread_is_refused(self):
        for text, *words in [
            ("1\n2\n\n3\n1\n", "line 3", "empty"),
            ("1\n2\n3\nOVER\n", "line 4", "OVER"),
            ("0,25\n0,5\n2,125\n0,75\n", "decimal comma"),
            ("0\t1,250\n1\t2,500\n2\t1,000\n", "thousands"),
            ("time,volts\nsoon,1\n" + PLAIN, "line 2", '"soon"'),
            ("volts\nn/a\n1\n2\n1\n", "line 2", '"n/a"'),
            ('volts\n""\n1\n2\n1\n', "line 2", "empty"),
            ('volts\n1\n2\n1\n""\n', "line 5", "empty"),
            ("time,volts\n", "no row of numbers"),
            ("", "empty"),
        ]:
            with self.subTest(text):
                self.assert_refused(self.read(text), '"scope.csv"', *words)
        two_tables = self.read("time,volts\n" + PLAIN + "time,amps\n" + PLAIN)
        self.assert_ends_in_error(two_tables, 2, "line 8")
        self.assert_refused(self.peaks(self.write("scope.csv", PLAIN.encode("utf-16"))), "UTF-8")
        self.assert_refused(self.peaks("in.npy", "--column", 2), "not text", "--column")

    def test_text_past_a_limit_is_refused(self):
        self.assert_refused(self.read("1," * (2**23 + 1)), "line 1", "16 MiB")
