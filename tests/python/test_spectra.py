"""The stages that are built on the Fourier transform, against NumPy and SciPy."""

import numpy as np
from scipy import fft, signal
from support import WAIT_LIMIT, chain
from test_filters import FilterCase, noise, wide

from headrace import RecordFlag

TEAMS = [{}, {"team_size": 3}]


def channels_of(samples, taps, count):
    turns = np.outer(np.arange(count), np.arange(samples.shape[-1])) / count
    mixed = wide(samples)[..., None, :] * np.exp(-2j * np.pi * turns)
    kept = count if np.iscomplexobj(samples) else count // 2 + 1
    return signal.lfilter(taps, 1, mixed)[..., :kept, count - 1 :: count].swapaxes(-1, -2)


class Transforms(FilterCase):
    def test_small_cases(self):
        ramp = np.float32([1, 2, 3, 4])
        self.assert_close(self.one("fft", ramp), [10, -2 + 2j, -2])
        self.assert_close(self.one("fft", ramp, output="power"), [100, 8, 4])
        self.assert_close(self.one("fft", np.complex64([1, 1j, -1, -1j])), [0, 4, 0, 0])
        bins = self.one("fft", np.float32([1, 2, 4]))
        self.assert_close(bins, [7, -2 + 1.732051j])
        self.assert_close(self.one("fft", bins, inverse=True, length=3), [1, 2, 4])

    def lengths(self, random):
        return [*range(1, 20), 97, 101, 210, 1009, 4096, 30030, *random.integers(20, 9000, 6)]

    def test_any_length_in_both_precisions_and_directions(self):
        random = np.random.default_rng(1)
        for number, length in enumerate(self.lengths(random)):
            real, whole = [("i2", "c8"), ("f8", "c16"), ("f4", "c8")][number % 3]
            rows, team = [(), (3,), (2, 9)][number // 2 % 3], TEAMS[number % 2]
            x, z = noise(random, real, *rows, length), noise(random, whole, *rows, length)
            with self.subTest(shape=x.shape, dtype=real):
                self.assert_close(self.one("fft", x, **team), fft.rfft(wide(x)))
                self.assert_close(self.one("fft", z, inverse=True, **team), fft.ifft(wide(z)))
                half = z[..., : length // 2 + 1]
                back = self.one("fft", half, inverse=True, length=length, **team)
                self.assert_close(back, fft.irfft(wide(half), length))

    def test_a_million_points_and_a_prime_near_them(self):
        random = np.random.default_rng(2)
        for dtype, length in ("c8", 2**20), ("c16", 2**20 - 3):
            z = noise(random, dtype, length)
            self.assert_close(self.one("fft", z), fft.fft(wide(z)))

    def test_two_axes(self):
        random = np.random.default_rng(3)
        for shape, team in ((6, 10), {}), ((3, 17, 33), TEAMS[1]), ((131, 200), {}):
            x, z = noise(random, "u1", *shape), noise(random, "c16", *shape)
            self.assert_close(self.one("fft", x, axes=2, **team), fft.rfft2(wide(x)))
            self.assert_close(self.one("fft", z, axes=2, inverse=True, **team), fft.ifft2(z))
            back = self.one("fft", fft.rfft2(x), axes=2, inverse=True, length=shape[-1], **team)
            self.assert_close(back, x)

    def test_a_length_cuts_or_pads_and_the_output_may_be_real(self):
        x = noise(np.random.default_rng(4), "f4", 5, 101)
        for length, output, power in (64, "power", 2), (256, "magnitude", 1):
            values = self.one("fft", x, length=length, output=output)
            self.assert_close(values, abs(fft.rfft(wide(x), length)) ** power)

    def test_a_nan_flags_its_record_alone(self):
        results = self.results("fft", np.float32([[1, np.nan], [1, 2]]))
        self.assertEqual([result.flags for result in results], [RecordFlag.HAS_NAN, 0])

    def test_what_cannot_be_transformed_is_refused(self):
        self.assert_refused("set the source's `shape`", "fft", axes=2)
        self.assert_refused("leave out `output`", "fft", inverse=True, length=4, output="power")
        self.assert_refused("past the limit", "fft", shape=(4096, 2), length=2**24)


class Tapers(FilterCase):
    kinds = (
        *["hann", "hamming", "blackman", "blackmanharris", "nuttall", "flattop", "bartlett"],
        *["triang", "barthann", "bohman", "cosine", "lanczos", "parzen", "boxcar", "tukey"],
        *["taylor", "exponential"],
        *[("kaiser", 8.6), ("gaussian", 3), ("chebwin", 60), ("general_gaussian", 1.5, 4)],
    )

    def test_hann_is_periodic(self):
        self.assert_close(self.one("taper", np.ones(4, "f4")), [0, 0.5, 1, 0.5])

    def test_each_window_is_scipy_s_and_can_be_set_while_running(self):
        for length in 16, 33:
            run = self.start(chain("taper", dtype="float64", shape=(2, length)))
            for kind in self.kinds:
                run.set("stage", kind=kind if isinstance(kind, str) else ",".join(map(str, kind)))
                run.writer().push(np.ones((2, length)))
                with self.subTest(kind):
                    values = run.reader().take(WAIT_LIMIT).values
                    self.assert_close(values, [signal.get_window(kind, length)] * 2)
            run.stop()

    def test_values_taper_complex_rows(self):
        z = noise(np.random.default_rng(5), "c8", 3, 4)
        self.assert_close(self.one("taper", z, kind=[1, 2, 3, 4]), z * [1, 2, 3, 4])

    def test_a_wrong_window_is_refused(self):
        self.assert_refused("has 3 values, but a signal has 4 samples", "taper", kind=[1, 2, 1])
        self.assert_refused("is not a window.*hann", "taper", kind="hannn")
        self.assert_refused("BETA", "taper", kind="kaiser")


class Convolutions(FilterCase):
    def test_the_template_is_conjugated(self):
        record, template = np.complex64([0, 1, 1j, 0]), np.array([1, 1j])
        values = self.one("correlate", record, template=template, mode="valid")
        self.assert_close(values, [-1j, 2, 1j])

    def test_each_row_is_correlated_as_by_scipy(self):
        random = np.random.default_rng(6)
        for dtype, shape, count, mode in (
            ("i2", (7, 9), 4, "same"),
            ("f4", (5,), 12, "same"),
            ("c8", (3, 500), 31, "full"),
            ("f8", (2, 6001), 700, "valid"),
            ("c8", (2, 9000), 4500, "full"),
            ("i2", (9001,), 5000, "same"),
        ):
            x = noise(random, dtype, *shape)
            template = noise(random, "c8" if dtype == "c8" else "f4", count)
            expected = signal.correlate(np.atleast_2d(wide(x)), wide(template)[None], mode)
            values = self.one("correlate", x, template=template, mode=mode)
            self.assert_close(values, expected.reshape(*shape[:-1], -1))

    def test_a_long_fir_is_scipy_s_however_it_is_cut(self):
        random = np.random.default_rng(7)
        for number, (dtype, count) in enumerate([("i2", 2049), ("c16", 300), ("f4", 9000)]):
            x, taps = noise(random, dtype, 30_003), noise(random, "f4", count)
            expected, team = signal.fftconvolve(wide(x), wide(taps))[: len(x)], TEAMS[number % 2]
            self.assert_close(self.one("fir", x, taps=taps, **team), expected)
            self.assert_close(self.one("fir", x, taps=taps, edges="valid"), expected[count - 1 :])
            self.assert_close(self.joined("fir", x, 10_001, taps=taps, **team), expected)

    def test_a_long_fir_takes_any_number_of_new_taps(self):
        random = np.random.default_rng(8)
        x = noise(random, "f4", 20_000)
        run = self.start(chain("fir", shape=len(x), taps=np.ones(1000)))
        for count in 1, 2048, 2049, 50_000:
            taps = noise(random, "f4", count)
            run.set("stage", taps=taps)
            run.writer().push(x)
            expected = signal.fftconvolve(wide(x), wide(taps))[: len(x)]
            self.assert_close(run.reader().take(WAIT_LIMIT).values, expected)

    def test_a_template_that_does_not_fit_is_refused(self):
        self.assert_refused("needs a `template`", "correlate")
        self.assert_refused("longer `window`", "correlate", template=np.ones(5), mode="valid")


class FilterBanks(FilterCase):
    def test_channels_come_in_the_fft_s_order(self):
        tone = np.tile(np.complex64([1, -1j, -1, 1j]), 3)
        values = self.one("channelize", tone, channels=4, taps=[0.25] * 4)
        self.assert_close(abs(values[-1]), [0, 0, 0, 1])

    def test_each_channel_is_the_signal_mixed_filtered_and_thinned(self):
        random = np.random.default_rng(9)
        for dtype, rows, count, taps, team in (
            ("c8", (), 16, None, {}),
            ("i2", (2,), 10, random.normal(size=47), TEAMS[1]),
            ("f8", (), 7, random.normal(size=3), {}),
        ):
            x = noise(random, dtype, *rows, 60 * count)
            weights = signal.firwin(4 * count, 1 / count) if taps is None else taps
            expected, settings = channels_of(x, weights, count), {"channels": count, "taps": taps}
            self.assert_close(self.one("channelize", x, **settings, **team), expected)
            records = np.split(x, 30, axis=-1)
            results = self.results("channelize", records, continuous=True, **settings, **team)
            self.assert_close(np.concatenate([one.values for one in results], axis=-2), expected)

    def test_channels_that_do_not_divide_a_record_are_refused(self):
        self.assert_refused("needs `channels`", "channelize")
        self.assert_refused("a `window` of 6", "channelize", channels=3)


class SpectraOnGpu(Transforms, Tapers, Convolutions, FilterBanks):
    backend = "cuda"

    def lengths(self, random):
        """Each is compiled for three times."""
        return [1, 6, 17, 210, 1009, 4096, 30030, random.integers(20, 9000)]
