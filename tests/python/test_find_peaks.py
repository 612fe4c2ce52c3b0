"""`find_peaks`, against SciPy and the command."""

import array
import io
import os
import subprocess

import numpy as np
from scipy import signal
from support import MUON_SEARCH, ROOT, WAIT_LIMIT, Case, chain, instrument_file

import headrace
from headrace import find_peaks

SCIPY_NAMES = {
    "height": "peak_heights",
    "prominence": "prominences",
    "width": "widths",
    "left": "left_ips",
    "right": "right_ips",
}
WAVE = [0, 9, 1, 5, 0, 7, 7, 7, 2, 3, 0]


def noise(seed, *shape):
    return np.random.default_rng(seed).normal(0, 20, shape)


class Agreement(Case):
    def assert_as_scipy(self, records, **conditions):
        peaks = find_peaks(records, **conditions, backend=self.backend)
        everything = {"height": (None, None), "prominence": (None, None), "width": (None, None)}
        rows = []
        for number, record in enumerate(np.atleast_2d(np.asarray(records, np.float64))):
            indices, properties = signal.find_peaks(record, **everything | conditions)
            columns = [properties[name] for name in SCIPY_NAMES.values()]
            rows.append(np.column_stack([np.full(len(indices), number), indices, *columns]))
        found = np.column_stack([peaks[name] for name in ("record", "index", *SCIPY_NAMES)])
        self.assertGreater(len(found), 0)
        np.testing.assert_allclose(found, np.concatenate(rows), rtol=1e-12, atol=1e-9)


class OnEachBackend(Agreement):
    def test_the_muon_pulses_have_131_peaks(self):
        records = np.load(instrument_file("pmt_muon_double_pulses.npy"))
        peaks = find_peaks(records, **MUON_SEARCH, backend=self.backend)
        self.assertEqual(len(peaks), 131)
        self.assert_same(peaks["index"][peaks["record"] == 0], [204, 791])
        self.assert_same(peaks["index"][peaks["record"] == 2], [203, 208, 3837])

    def test_a_batch_longer_than_the_ring_agrees_with_scipy(self):
        self.assert_as_scipy(noise(1, 300, 4000).astype("f4"), height=60, width=(None, 1))

    def test_every_peak_of_the_densest_signal_is_kept(self):
        records = np.tile(np.arange(60_000, dtype="f4") % 2, (3, 1))
        peaks = find_peaks(records, backend=self.backend)
        self.assert_same(peaks["index"], np.tile(np.arange(1, 59_999, 2), 3))
        self.assert_same(peaks["record"], np.repeat([0, 1, 2], 29_999))

    def test_no_thread_of_the_run_is_left(self):
        find_peaks(noise(2, 4000).astype("f4"), backend=self.backend)
        self.assert_no_run_is_left()


class OnGpu(OnEachBackend):
    backend = "cuda"


class OnOpenCl(OnEachBackend):
    backend = "opencl"

    def test_a_run_and_the_types_of_node_name_the_back_end(self):
        self.assertEqual(self.start(chain()).backend, "opencl")
        self.assertIn("back ends: cuda, cpu, opencl\n", headrace.node_types()["peaks"])


class FindPeaks(Agreement):
    def test_the_rows_are_the_command_s(self):
        path = instrument_file("pmt_muon_double_pulses.npy")
        command = os.environ.get("HEADRACE_BIN", ROOT / "build/bin/headrace")
        if not os.access(command, os.X_OK):
            self.skipTest("this build has no command")
        flags = [f"--{name}={value}" for name, value in MUON_SEARCH.items()]
        printed = subprocess.run(
            [command, "peaks", path, "--backend=cpu", *flags],
            capture_output=True,
            check=True,
            timeout=WAIT_LIMIT,
        ).stdout
        rows = np.genfromtxt(io.BytesIO(printed), delimiter=",", names=True)
        peaks = find_peaks(np.load(path), **MUON_SEARCH)
        self.assertEqual(peaks.dtype.names, rows.dtype.names)
        self.assertEqual(peaks.tolist(), rows.tolist())

    def test_each_form_of_condition_agrees_with_scipy(self):
        for conditions in (
            {},
            {"height": 10},
            {"height": (5, 30.5), "threshold": (None, 25)},
            {"height": np.array([5, 30]), "prominence": [np.float32(20), None]},
            {"height": np.float64(5), "distance": 7.5},
            {"prominence": 15, "wlen": 9, "width": (0.5, 2), "rel_height": 0.8},
            {"plateau_size": (1, np.int64(1)), "threshold": 3, "wlen": 1.5},
        ):
            with self.subTest(**conditions):
                self.assert_as_scipy(noise(3, 3, 500), **conditions)

    def test_conditions_stand_in_scipy_s_order(self):
        arguments = (noise(4, 500), 5, 1, 3, 10, 0.6, 21, 0.7, 1)
        self.assert_same(find_peaks(*arguments)["index"], signal.find_peaks(*arguments)[0])

    def test_each_type_of_number_agrees_with_scipy(self):
        for dtype in "?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "g", ">i2":
            with self.subTest(dtype):
                self.assert_as_scipy(np.clip(noise(5, 2, 300), 0, None).astype(dtype))
        self.assert_as_scipy(np.array([0, 2**40, 2**40 + 1, 2**40, 0]))

    def test_each_layout_agrees_with_scipy(self):
        records = noise(6, 6, 200)
        layouts = {
            "one record": records[2],
            "every other sample": records[:, ::2],
            "every other row, cut short": records[::2, 3:-5],
            "backward": records[::-1, ::-1],
            "rows backward": records[::-1],
            "a column": records.T.copy()[:, 1],
            "Fortran": np.asfortranarray(records),
            "big-endian": records.astype(">f8"),
            "read-only": np.frombuffer(records.tobytes()),
            "unaligned": np.frombuffer(b"\0" + records.tobytes(), offset=1),
            "one row repeated": np.broadcast_to(records[0], (3, 200)),
            "overlapping": np.lib.stride_tricks.sliding_window_view(records[0], 190),
            "a field": np.rec.fromarrays([records[0], records[1].astype("i1")])["f0"],
            "lists": records.tolist(),
            "a buffer": array.array("h", WAVE),
        }
        for name, layout in layouts.items():
            with self.subTest(name):
                self.assert_as_scipy(layout)

    def test_records_with_no_room_for_a_peak_give_an_empty_table(self):
        for records in [], [1], [1, 2], np.zeros((0, 9)), np.zeros((3, 0)), np.zeros(9):
            peaks = find_peaks(records)
            self.assertEqual((peaks.shape, peaks.dtype), ((0,), find_peaks(WAVE).dtype))

    def test_a_few_long_columns_need_an_axis_and_a_single_one_is_a_record(self):
        channels = noise(1, 4, 1800)
        with self.refused("`axis` to 0 for 4 records of 1800"):
            find_peaks(channels.T)
        self.assert_same(find_peaks(channels.T, axis=0), find_peaks(channels))
        self.assertEqual(set(find_peaks(channels.T, axis=1)["index"]), {1, 2})
        self.assert_same(find_peaks(channels[:1].T), find_peaks(channels[0]))

    def test_many_long_columns_are_read_by_rows_with_a_warning(self):
        records = noise(1, 200, 32)
        with self.assertWarnsRegex(UserWarning, "200 records of 32; set `axis`"):
            self.assert_same(find_peaks(records), find_peaks(records, axis=1))

    def test_ranges_include_both_ends_and_keep_their_order(self):
        for ranges in [(8, 10), (0, 2)], np.array([[8, 10], [0, 2]]), "8-10,0-2":
            peaks = find_peaks(WAVE, ranges=ranges)
            self.assertEqual(peaks[["range", "index"]].tolist(), [(0, 9), (1, 1)])

    def test_baseline_gate_and_saturation_reach_the_stage(self):
        (peak,) = find_peaks(
            [10, 10, 8, 3, 9, 10], polarity="negative", baseline=10, gate=(1, 1), saturation=3
        )
        self.assertEqual((peak["height"], peak["area"]), (7, 10))
        self.assertEqual(peak["flags"], headrace.PeakFlag.SATURATED)

    def test_records_that_are_not_rows_of_real_numbers_are_refused(self):
        for records, message in (
            (np.zeros((2, 3, 4)), "3 dimensions"),
            (5.0, "0 dimensions"),
            (np.zeros(5, complex), "complex128; give real numbers"),
            ("pulses.npy", "give real numbers"),
            (None, "give real numbers"),
            ([[1, 2, 1], [1, 2]], "cannot be read as an array"),
            (np.ma.masked_equal(WAVE, 9), "masked"),
        ):
            with self.subTest(message), self.refused(message):
                find_peaks(records)

    def test_bad_settings_are_refused_by_name(self):
        each = np.ones(len(WAVE))
        for settings, message in (
            ({"height": each}, "`height` cannot differ from sample to sample"),
            ({"width": (each, None)}, "`width` cannot differ"),
            ({"height": (5, 1)}, "`height`.*smaller number first"),
            ({"height": float("nan")}, "`height`"),
            ({"distance": 0}, "`distance`"),
            ({"wlen": 1}, "`wlen`"),
            ({"polarity": "down"}, "`polarity`"),
            ({"ranges": [(5, 11)]}, "5-11"),
            ({"ranges": []}, "lists no range"),
            ({"ranges": [range(5)]}, "`ranges` cannot be a range"),
            ({"backend": "gpu"}, "`backend`"),
        ):
            with self.subTest(message), self.refused(message):
                find_peaks(WAVE, **settings)
