"""`peaks` with `continuous`, against the same stage and SciPy on the whole signal."""

import numpy as np
from scipy import signal
from support import chain
from test_filters import TEAMS, FilterCase

from headrace import PeakFlag, RecordFlag

EXACT = ["index", "height", "prominence", "width", "left", "right"]
OWN_FLAGS = 31


def with_pulses(size, *places):
    samples = np.zeros(size, "i2")
    for place in places:
        samples[place - 1 : place + 2] = [40, 100, 40]
    return samples


class OnEachBackend(FilterCase):
    def assert_as_one_record(self, samples, length, team, **settings):
        found = self.joined("peaks", samples, length, **team, **settings)
        expected = self.one("peaks", samples, **settings)
        for column in EXACT:
            self.assert_same(found[column], expected[column])
        np.testing.assert_allclose(found["area"], expected["area"], 1e-12, 1e-9)
        self.assert_same(found["flags"] & OWN_FLAGS, expected["flags"] & OWN_FLAGS)
        return found

    def test_each_pulse_comes_once_and_the_last_at_the_end(self):
        records = with_pulses(64, 16, 31, 36, 60).reshape(4, 16)
        results = self.results("peaks", records, continuous=True, wlen=9)
        found = [list(result.values["index"]) for result in results]
        self.assertEqual(found, [[], [16], [31, 36], [], [60]])
        self.assertEqual(results[-1].flags, RecordFlag.PARTIAL)

    def test_noise_gives_the_peaks_of_scipy(self):
        samples = np.random.default_rng(1).standard_normal(12_000).astype("f4")
        settings = {"height": 0.5, "distance": 12, "prominence": 1, "width": 1, "wlen": 31}
        for length in 40, 3000:
            found = self.joined("peaks", samples, length, **settings)
            indices, measures = signal.find_peaks(samples, **settings)
            self.assert_same(found["index"], indices)
            np.testing.assert_allclose(found["left"], measures["left_ips"], 1e-12)

    def test_no_cut_shows_under_any_conditions(self):
        random = np.random.default_rng(2)
        choices = {
            "distance": [3, 10, 70],
            "height": [1, "-2:2"],
            "prominence": [1],
            "width": [2],
            "threshold": [0, 1],
            "plateau_size": [2, ":40"],
            "gate": ["0,30", "25,2"],
            "polarity": ["negative"],
            "baseline": [1, "first:50"],
            "rel_height": [1],
        }
        peaks = 0
        for trial in range(60):
            length = int(random.choice([1, 2, 7, 33, 300]))
            size = length * (600 // length + 1)
            # Flat stretches of every length, up to many times the window's.
            lengths = random.choice(
                [1, 2, 3, 9, 25, 150], size, p=[0.7, 0.1, 0.1, 0.04, 0.04, 0.02]
            )
            samples = np.repeat(random.integers(-4, 5, size), lengths)[:size].astype("i2")
            if trial % 2 != 0:
                odd = random.choice([1, np.nan, np.inf], size, p=[0.99, 0.005, 0.005])
                samples = np.where(odd == 1, samples, odd).astype("f4")
            settings = {
                name: values[random.integers(len(values))]
                for name, values in choices.items()
                if random.random() < (0.6 if name == "distance" else 0.2)
            }
            settings["wlen"] = int(random.choice([2, 5, 20, 90]))
            with self.subTest(trial=trial, length=length, **settings):
                team = TEAMS[trial % 4 == 3 and length > 2]
                peaks += len(self.assert_as_one_record(samples, length, team, **settings))
        self.assertGreater(peaks, 500)

    def test_a_flat_top_of_any_length_has_its_peak_in_the_middle(self):
        samples = np.zeros(100_000, "i2")
        samples[10:90_001] = 32767
        found = self.assert_as_one_record(samples, 1000, {}, wlen=9, gate="2,3")
        self.assertEqual(list(found["index"]), [45_005])

    def test_the_top_of_a_long_ascent_decides_which_of_its_peaks_stay(self):
        for size, is_exact in (9000, True), (9002, True), (60_000, False):
            samples = np.zeros(62_000, "f4")
            samples[1:size:2] = np.arange(1, size, 2)
            if is_exact:
                self.assert_as_one_record(samples, 500, {}, wlen=3, distance=5)
                continue
            found = self.joined("peaks", samples, 500, wlen=3, distance=5)
            self.assertTrue(found["flags"][0] & PeakFlag.DISTANCE_CUT)
            self.assertLessEqual(set(np.diff(found["index"])), {6, 8, 10})

    def test_a_loss_ends_the_signal_and_counts_in_the_index(self):
        first, second = with_pulses(16, 3, 14), with_pulses(16, 2, 8)
        records = [first, None, None, second, None, first]
        for team in TEAMS:
            results = self.results("peaks", records, continuous=True, wlen=5, distance=3, **team)
            found = [list(result.values["index"]) for result in results]
            self.assertEqual(found, [[3], [14, 50, 56], [83], [94]])
            self.assertEqual(results[1].flags, RecordFlag.AFTER_LOSS)

    def test_widths_keep_their_precision_late_in_a_stream(self):
        settings = {"continuous": True, "wlen": 9, "input_settings": {"first_sequence": 2**46}}
        (result,) = self.results("peaks", [None, with_pulses(16, 5)], **settings)
        self.assertAlmostEqual(result.values["width"][0], 5 / 3, delta=1e-7)

    def test_a_cap_counts_what_it_leaves_out(self):
        records = [with_pulses(16, 14), None, with_pulses(16, 2, 8)]
        result = self.results("peaks", records, continuous=True, wlen=5, max_peaks=2)[1]
        self.assertEqual((list(result.values["index"]), result.omitted), ([14, 34], 1))
        self.assertTrue(all(result.values["flags"] & PeakFlag.TRUNCATED))

    def test_what_an_endless_record_cannot_have_is_refused(self):
        self.assert_refused("needs `wlen`; give", "peaks", continuous=True)
        self.assert_refused("leave them out", "peaks", continuous=True, wlen=9, ranges="0-3")
        self.assert_refused("lower `wlen`", "peaks", continuous=True, wlen=1e12)
        with self.refused("new run"):
            self.start(chain("peaks", continuous=True, wlen=9)).set("stage", wlen=99)


class OnGpu(OnEachBackend):
    backend = "cuda"
