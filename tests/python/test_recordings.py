"""`load_recording`, and results in pandas and matplotlib."""

import io
import sys

import numpy as np
from support import ROOT, Case, chain, installed

import headrace

sys.path.append(str(ROOT / "tests/cli"))
from recordings import VERSION_1

PULSES = np.load(ROOT / "examples/pulses.npy")


class Recordings(Case):
    def record(self, type="add", change=None, **settings):
        path = self.folder() / "run.hrec"
        pipeline = chain(type, shape=64, **settings)
        pipeline.connect("stage", pipeline.add("tape", "recording", path=path))
        with headrace.Run(pipeline, backend="cpu") as run:
            for number, record in enumerate(PULSES):
                if number == 5 and change:
                    run.writer().count_lost()
                    run.set("stage", **change)
                run.writer().push(record, tag=2**63 + number)
            run.writer().close()
            return path, list(run.reader())

    def test_each_field_is_the_result_s(self):
        path, results = self.record(change={"amount": 7})
        recording = headrace.load_recording(path)
        self.assertEqual((len(recording), recording.values.dtype), (8, np.float32))
        for field in "values", "sequence", "tag", "version", "flags", "omitted":
            self.assert_same(getattr(recording, field), [getattr(one, field) for one in results])
        self.assert_same(recording.version, 5 * [0] + 3 * [1])
        np.testing.assert_allclose(recording.timestamp, [one.timestamp for one in results], 1e-12)
        self.assertLess(abs(recording.time[0] - np.datetime64("now")), np.timedelta64(1, "h"))

    def test_rows_of_varying_count_lie_end_to_end(self):
        path, results = self.record("peaks", height=200)
        recording = headrace.load_recording(path)
        self.assert_same(recording.count, [len(one.values) for one in results])
        self.assert_same(recording.values, np.concatenate([one.values for one in results]))

    def test_a_file_of_format_1_has_version_0(self):
        path = self.folder() / "old.hrec"
        path.write_bytes(VERSION_1)
        recording = headrace.load_recording(path)
        self.assert_same(recording.values, [[0, 5, -1], [1, 6, 0]])
        self.assert_same([recording.sequence, recording.version], [[7, 9], [0, 0]])
        self.assertEqual(recording.time[0].astype(int), 17 * 10**17 + 1000)

    def test_a_cut_off_file_gives_its_whole_records_and_a_damaged_one_an_error(self):
        path, _ = self.record()
        data = path.read_bytes()
        for length, records in (len(data) - 100, 7), (100, 0):
            path.write_bytes(data[:length])
            with self.assertWarnsRegex(RuntimeWarning, f"read {records} whole records"):
                self.assertEqual(headrace.load_recording(path).values.shape, (records, 64))
        path.write_bytes(data[:-100] + b"?" + data[-99:])
        for one, words in (
            (path, "is damaged"),
            (ROOT / "README.md", "not a recording"),
            ("no", "no"),
        ):
            with self.refused(words):
                headrace.load_recording(one)

    def test_results_go_into_pandas_and_matplotlib_as_they_are(self):
        pandas, figure = installed("pandas"), installed("matplotlib.figure")
        path, results = self.record("peaks", height=200)
        tables = results[0].values, headrace.load_recording(path).values
        for peaks in *tables, headrace.find_peaks(PULSES, height=200):
            frame = pandas.DataFrame(peaks)
            self.assertEqual(frame.groupby("range")["index"].sum()[0], peaks["index"].sum())
            axes = figure.Figure().add_subplot()
            axes.plot("index", "height", data=peaks)
            axes.figure.savefig(io.BytesIO(), format="svg")
            self.assert_same(axes.lines[0].get_ydata(), peaks["height"])
