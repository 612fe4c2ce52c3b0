"""`headrace.signal.find_peaks` beside SciPy's."""

import inspect
import warnings

import numpy as np
from scipy import signal
from support import Case

from headrace.signal import PeakPropertyWarning, find_peaks


def random_signal(random):
    size = int(random.choice([0, 1, 2, 3, 5, 31, 32, 33, 100, 1500, 5000]))
    noise = random.normal(0, 3, size)
    kind = random.integers(5)
    x = [noise, noise.round(), noise.cumsum(), noise.cumsum().round().repeat(3)[:size], noise][kind]
    if kind == 4 and size:
        x[random.integers(size, size=4)] = random.choice([np.nan, np.inf, -np.inf], 4)
    return x.astype(random.choice(["f8", "f4", "i2", ">i4"] if kind in (1, 3) else ["f8", ">f8"]))


def random_condition(random, size, scale):
    def bound(shift):
        value = random.normal(shift, 1) * scale
        return [None, value, round(value), value + random.normal(0, scale, size)][
            random.integers(4)
        ]

    return (bound(0.3), bound(3)) if random.integers(2) else bound(0.3)


def random_arguments(random, x):
    scales = {"height": 2, "threshold": 1, "prominence": 3, "width": 2, "plateau_size": 1}
    given = {key: random_condition(random, len(x), scale) for key, scale in scales.items()}
    given |= {"wlen": random.uniform(1.1, 80), "rel_height": random.choice([0, 0.3, 1, 1.5])}
    # SciPy leaves open which of two equal peaks stays.
    tops = x[signal.find_peaks(x)[0]]
    if len(np.unique(tops)) == len(tops):
        given["distance"] = random.uniform(1, 50)
    return {key: value for key, value in given.items() if random.random() < 0.4}


def with_warnings(find, x, arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = find(x, **arguments)
    names = {one.category.__name__ + str(one.message) for one in caught}
    return *found, {name for name in names if name.startswith("Peak")}


class FindPeaks(Case):
    def assert_agrees(self, x, **arguments):
        peaks, found, warned = with_warnings(find_peaks, x, arguments)
        expected_peaks, expected, expected_warned = with_warnings(signal.find_peaks, x, arguments)
        np.testing.assert_array_equal(peaks, expected_peaks, strict=True)
        self.assertEqual(list(found), list(expected))
        # SciPy also warns of peaks that it then leaves out.
        self.assertLessEqual(warned, expected_warned)
        for key, values in expected.items():
            np.testing.assert_array_equal(found[key], values, err_msg=key, strict=True)
        return len(peaks)

    def test_the_signature_is_scipy_s(self):
        ours, theirs = (
            [(one.name, one.default) for one in inspect.signature(find).parameters.values()]
            for find in (find_peaks, signal.find_peaks)
        )
        self.assertEqual(ours, theirs)

    def test_random_arguments_give_scipy_s_result_bit_for_bit(self):
        count = 0
        for seed in range(3000):
            random = np.random.default_rng(seed)
            x = random_signal(random)
            with self.subTest(seed):
                count += self.assert_agrees(x, **random_arguments(random, x))
        self.assertGreater(count, 50_000)

    def test_lists_views_and_open_conditions_are_taken(self):
        x = np.random.default_rng(1).normal(size=(200, 3))
        unaligned = np.frombuffer(b"\0" + x.tobytes(), "f8", offset=1)
        for one in x[:, 0], x[::-1, 1], x[:, 2].tolist(), x[:, 0] > 0, unaligned:
            self.assert_agrees(
                one, height=(None, None), threshold=[0, None], width=np.array([0.5, 9])
            )

    def test_the_results_can_be_changed(self):
        peaks, found = find_peaks([0, 2, 0], height=np.float32(1))
        peaks += 1
        found["peak_heights"] *= 2
        self.assertEqual((peaks[0], found["peak_heights"][0]), (2, 4))

    def test_bad_arguments_raise_a_value_error(self):
        for x, arguments in (
            (np.ones((2, 5)), {}),
            (1.0, {}),
            (np.ones(5), {"distance": 0.5}),
            (np.ones(5), {"height": np.ones(4)}),
            (np.ones(5), {"prominence": 1, "wlen": 1}),
            (np.ones(5), {"width": 1, "rel_height": -1}),
        ):
            for find in signal.find_peaks, find_peaks:
                self.assertRaises(ValueError, find, x, **arguments)

    def test_a_window_within_a_flat_top_is_warned_of(self):
        with self.assertWarnsRegex(PeakPropertyWarning, "prominence of 0"):
            find_peaks([0, 1, 1, 1, 0], prominence=0, wlen=2)
