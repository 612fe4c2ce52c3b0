"""The filter stages against NumPy and SciPy, on seeded inputs, lengths and cuts."""

import numpy as np
from scipy import signal
from support import WAIT_LIMIT, Case, chain

from headrace import RecordFlag

HALVING = [[1, 0, 0, 1, -0.5, 0]]
TEAMS = [{}, {"team_size": 3}]


def noise(random, dtype, *shape):
    values = random.integers(-100, 100, (2, *shape)) * (0.1 if dtype[0] in "fc" else 1)
    return (values[0] + 1j * values[1] if dtype[0] == "c" else values[0]).astype(dtype)


def wide(values):
    return values.astype(np.result_type(values, "f8"))


def trapezoid_taps(rise, flat, decay):
    shape = np.convolve(np.ones(rise), np.ones(rise + flat)) / rise
    return np.convolve(shape, [1, -np.exp(-1 / decay)])


class FilterCase(Case):
    def results(self, stage, records, **settings):
        """A record that is None is lost."""
        first = next(np.asarray(record) for record in records if record is not None)
        pipeline = chain(stage, dtype=first.dtype, shape=first.shape, **settings)
        with self.start(pipeline) as run:
            writer, reader, results = run.writer(), run.reader(), []
            for record in records:
                if record is None:
                    writer.count_lost()
                    continue
                writer.push(record)
                results.append(reader.take(WAIT_LIMIT))
            writer.close()
            return results + list(reader)

    def one(self, stage, record, **settings):
        return self.results(stage, [record], **settings)[0].values

    def joined(self, stage, samples, length, **settings):
        """The continuous results for `samples`, cut along their last axis into records."""
        records = np.split(samples, samples.shape[-1] // length, axis=-1)
        results = self.results(stage, records, continuous=True, **settings)
        return np.concatenate([result.values for result in results], axis=-1)

    def assert_close(self, actual, expected, tolerance=None):
        """Relative to the greatest value."""
        tolerance = tolerance or (2e-6 if actual.dtype in ("f4", "c8") else 1e-11)
        self.assertEqual(actual.shape, np.shape(expected))
        np.testing.assert_allclose(actual, expected, 0, tolerance * np.abs(expected).max())

    def assert_refused(self, pattern, stage, **settings):
        with self.refused(f"stage: .*{pattern}"):
            self.start(chain(stage, **settings))


class Pairs(FilterCase):
    def test_unsigned_bytes_take_the_offset_that_is_given(self):
        values = self.one("convert", np.array([0, 255, 128, 127], "u1"), pairs=True, offset=-127.5)
        np.testing.assert_array_equal(
            values, np.complex64([-127.5 + 127.5j, 0.5 - 0.5j]), strict=True
        )

    def test_the_last_axis_holds_the_pairs_and_each_part_is_rounded_once(self):
        random = np.random.default_rng(1)
        for shape, result in ((2002,), (1001,)), ((5, 3, 14), (5, 3, 7)), ((9, 2), (9,)):
            record = random.integers(-32768, 32767, shape, "i2")
            for gain, to in (2**-15, "complex64"), (0.1, "complex64"), (0.1, "complex128"):
                values = self.one(
                    "convert", record, pairs=True, shift=2, gain=gain, offset=0.25, to=to
                )
                expected = ((record >> 2) * gain + 0.25).view("c16").reshape(result).astype(to)
                np.testing.assert_array_equal(values, expected, strict=True)

    def test_what_makes_no_pairs_is_refused(self):
        self.assert_refused("even number.*whole pairs", "convert", pairs=True, shape=(2, 3))
        self.assert_refused("set `to` to complex64", "convert", pairs=True, to="int16")
        self.assert_refused("already; leave it out", "convert", pairs=True, dtype="complex64")


class Iir(FilterCase):
    def test_records_are_filtered_apart_as_one_signal_or_element_by_element(self):
        for settings, expected in (
            ({}, [[1, 0.5], [0, 0]]),
            ({"continuous": True}, [[1, 0.5], [0.25, 0.125]]),
            ({"along": "records"}, [[1, 0], [0.5, 0]]),
        ):
            results = self.results("iir", np.float32([[1, 0], [0, 0]]), sos=HALVING, **settings)
            self.assert_same([result.values for result in results], expected)

    def test_a_low_cut_off_settles_at_one(self):
        sos, ones = signal.butter(2, 1e-4, output="sos"), np.ones(200_000, "f4")
        for values in self.one("iir", ones, sos=sos), self.joined("iir", ones, 2000, sos=sos):
            self.assertEqual(f"{values[-1]:.6f}", "1.000000")
            self.assert_close(values, signal.sosfilt(sos, wide(ones)))

    def test_each_row_is_filtered_as_by_scipy(self):
        random = np.random.default_rng(2)
        designs = [
            signal.butter(5, 0.01, output="sos"),
            signal.ellip(4, 1, 60, [0.2, 0.21], "bandpass", output="sos"),
            signal.cheby1(3, 1, 0.9, "highpass", output="sos"),
            [[1, 0, 0, 1, -1, 0], [1, 2, 3, 1, 0, 0]],
        ]
        shapes = [(1,), (61,), (2017,), (20_011,), (3, 4099), (700, 3), (2, 3, 100)]
        for number, shape in enumerate(shapes):
            for dtype, team in ("f8", TEAMS[0]), ("f8", TEAMS[1]), ("c8", TEAMS[1]):
                record, sos = noise(random, dtype, *shape), designs[number % 4]
                with self.subTest(shape=shape, dtype=dtype, **team):
                    values = self.one("iir", record, sos=sos, **team)
                    self.assert_close(values, signal.sosfilt(sos, wide(record)))

    def test_along_records_each_element_is_a_signal(self):
        random, sos = np.random.default_rng(3), signal.butter(3, 0.1, output="sos")
        for dtype, shape, team in ("i2", (3,), TEAMS[0]), ("c8", (7, 111), TEAMS[1]):
            records = noise(random, dtype, 30, *shape)
            results = self.results("iir", records, sos=sos, along="records", **team)
            values = np.stack([result.values for result in results])
            self.assert_close(values, signal.sosfilt(sos, wide(records), axis=0))

    def test_a_loop_holds_on_a_faulty_record_unless_it_is_to_start_anew(self):
        one, faulty = np.float32([1, 1]), np.float32([9, np.nan])
        records, settings = [one, faulty, one, None, one], {"sos": HALVING, "along": "records"}
        results = self.results("iir", records, **settings)
        self.assertEqual([result.values[0] for result in results], [1, 1, 1.5, 1.75])
        flags = [result.flags for result in results]
        self.assertEqual(flags, [0, RecordFlag.HAS_NAN, 0, RecordFlag.AFTER_LOSS])
        results = self.results("iir", records, continuous=True, **settings)
        self.assertEqual([result.values[0] for result in results], [1, 1, 1, 1])
        self.assertEqual(results[2].flags, RecordFlag.AFTER_LOSS)

    def test_new_coefficients_go_on_from_the_state(self):
        run = self.start(chain("iir", shape=1, sos=HALVING, continuous=True))
        run.writer().push([8])
        run.set("stage", sos=[[1, 0, 0, 1, -0.25, 0]])
        with self.refused("new run"):
            run.set("stage", sos=HALVING * 2)
        run.writer().push([0])
        run.writer().push([0])
        self.assertEqual([run.reader().take(WAIT_LIMIT).values[0] for _ in range(3)], [8, 4, 1])

    def test_an_output_that_overflows_is_flagged(self):
        (result,) = self.results("iir", [np.ones(200, "i2")], sos=[[1, 0, 0, 1, -2, 0]])
        self.assertEqual(result.flags, RecordFlag.HAS_NAN)

    def test_malformed_sections_are_refused(self):
        self.assert_refused("needs `sos`", "iir")
        self.assert_refused("6 numbers in each row", "iir", sos=[1, 0, 0])
        self.assert_refused("6 numbers in each row", "iir", sos=np.ones((6, 2)))
        self.assert_refused("not 1; divide that row", "iir", sos=[[2, 0, 0, 2, -1, 0]])
        self.assert_refused("`sos`", "iir", sos=[[1, 0, 0, 1, np.nan, 0]])


class Shaping(FilterCase):
    def test_a_decaying_pulse_becomes_a_trapezoid_of_its_height(self):
        pulse = np.float32(1000 * np.exp(-np.arange(2000) / 500))
        values = self.one("trapezoid", pulse, rise=20, flat=10, decay=500)
        np.testing.assert_allclose(values[:20], np.arange(50, 1001, 50), atol=0.01)
        np.testing.assert_allclose(values[19:30], 1000, atol=0.01)
        np.testing.assert_allclose(values[49:], 0, atol=0.01)

    def test_a_trapezoid_of_any_length_is_its_impulse_response(self):
        random = np.random.default_rng(4)
        for rise, flat, decay, shape in (
            (1, 0, 1, (9,)),
            (700, 33, 5e3, (30_011,)),
            (40, 9, np.inf, (3, 70)),
        ):
            record, taps = noise(random, "i2", *shape), trapezoid_taps(rise, flat, decay)
            for team in TEAMS:
                values = self.one("trapezoid", record, rise=rise, flat=flat, decay=decay, **team)
                self.assert_close(values, signal.lfilter(taps, 1, record))

    def test_mix_shifts_each_row_from_the_given_phase(self):
        random = np.random.default_rng(5)
        for dtype, shape in ("i2", (1001,)), ("c16", (3, 77)):
            record = noise(random, dtype, *shape)
            values = self.one("mix", record, frequency=-250e3, rate=2.4e6, phase=1)
            angles = 1 - 2 * np.pi * 250e3 / 2.4e6 * np.arange(shape[-1])
            self.assert_close(values, record * np.exp(1j * angles))
        self.assert_refused("past the sampling rate.*set `rate`", "mix", frequency=250e3)

    def test_mix_keeps_its_phase_for_a_hundred_million_samples(self):
        ones = np.ones(10**6, "i1")
        run = self.start(chain("mix", dtype="int8", shape=10**6, frequency=0.1, continuous=True))
        for _ in range(101):
            run.writer().push(ones)
            first = run.reader().take(WAIT_LIMIT, borrow=True).values[0]
        self.assertAlmostEqual(first, 1, delta=1e-7)

    def test_interpolation_is_numpy_s(self):
        random = np.random.default_rng(6)
        for dtype, shape in ("i2", (1,)), ("i2", (1001,)), ("c16", (40, 300)):
            record = noise(random, dtype, *shape)
            positions = [0, shape[-1] - 1, *random.uniform(-3, shape[-1] + 3, 500)]
            expected = np.apply_along_axis(
                lambda row, at=positions: np.interp(at, np.arange(len(row)), row), -1, record
            )
            self.assert_close(self.one("interpolate", record, positions=positions), expected)
        self.assert_refused("needs `positions`", "interpolate")

    def test_the_cubic_spline_follows_a_parabola(self):
        positions = np.linspace(1, 8, 50)
        values = self.one("interpolate", np.arange(10.0) ** 2, positions=positions, method="cubic")
        self.assert_close(values, positions**2)


class ComplexSamples(FilterCase):
    def test_fir_takes_real_or_complex_taps(self):
        random = np.random.default_rng(7)
        for dtype in "c8", "c16":
            record = noise(random, dtype, 1001)
            for taps in noise(random, "f4", 130), noise(random, "c8", 9):
                values = self.one("fir", record, taps=taps)
                self.assertEqual(values.dtype, dtype)
                self.assert_close(values, signal.lfilter(wide(taps), 1, wide(record)))

    def test_decimate_picks_and_averages_them(self):
        record = noise(np.random.default_rng(8), "c8", 5003)
        self.assert_same(self.one("decimate", record, factor=7), record[::7])
        for factor in 3, 65, 2600, 9000:
            means = [wide(record[i : i + factor]).mean() for i in range(0, 5003, factor)]
            self.assert_close(self.one("decimate", record, factor=factor, method="mean"), means)

    def test_average_sums_them(self):
        records = noise(np.random.default_rng(9), "c8", 3, 101)
        run = self.start(chain("average", dtype="complex64", shape=101, records=3))
        for record in records:
            run.writer().push(record)
        self.assert_close(run.reader().take(WAIT_LIMIT).values, wide(records).mean(axis=0))


class Continuous(FilterCase):
    def cuts(self, seed, *dtypes):
        """Samples, a record's length and a team. Some records are shorter than any filter."""
        random = np.random.default_rng(seed)
        for dtype, team in zip(dtypes, TEAMS, strict=True):
            for length, records in (
                (1, 150),
                (int(random.integers(2, 30)), 20),
                (int(random.integers(2100, 7000)), 3),
            ):
                yield noise(random, dtype, length * records), length, team

    def test_fir_has_the_bits_of_one_record(self):
        taps = signal.firwin(41, 0.2)
        for samples, length, team in self.cuts(10, "i2", "c8"):
            values = self.joined("fir", samples, length, taps=taps, **team)
            self.assert_same(values, self.one("fir", samples, taps=taps, **team))
            self.assert_close(values, signal.lfilter(taps, 1, wide(samples)))

    def test_iir(self):
        sos = signal.ellip(5, 1, 60, 0.02, output="sos")
        for samples, length, team in self.cuts(11, "i4", "c16"):
            for rows in samples, np.stack([samples, samples[::-1], -samples]):
                values = self.joined("iir", rows, length, sos=sos, **team)
                self.assert_close(values, signal.sosfilt(sos, wide(rows)))

    def test_trapezoid(self):
        for samples, length, team in self.cuts(12, "i2", "f8"):
            for rows in samples, np.stack([samples, samples[::-1]]):
                values = self.joined("trapezoid", rows, length, rise=17, flat=5, decay=90, **team)
                self.assert_close(values, signal.lfilter(trapezoid_taps(17, 5, 90), 1, wide(rows)))

    def test_mix(self):
        for samples, length, team in self.cuts(13, "i2", "c8"):
            values = self.joined("mix", samples, length, frequency=0.123, **team)
            self.assert_close(
                values, samples * np.exp(2j * np.pi * 0.123 * np.arange(len(samples)))
            )

    def test_decimate(self):
        for samples, length, team in self.cuts(14, "i2", "c8"):
            for factor in 7, 131, length:
                values = self.joined("decimate", samples, length, factor=factor, **team)
                self.assert_same(values, samples[::factor])
                means = [
                    wide(samples[i : i + factor]).mean() for i in range(0, len(samples), factor)
                ]
                values = self.joined(
                    "decimate", samples, length, factor=factor, method="mean", **team
                )
                self.assert_close(values, means)

    def test_what_has_two_readings_is_refused(self):
        fir = {"taps": [1, 1], "continuous": True}
        self.assert_refused("leave it out with `continuous`", "fir", edges="valid", **fir)
        self.assert_refused("takes one signal.*set `shape` to 6", "fir", shape=(2, 3), **fir)
        self.assert_refused("takes one signal", "decimate", shape=(2, 3), continuous=True)


class FiltersOnGpu(Pairs, Iir, Shaping, ComplexSamples, Continuous):
    backend = "cuda"
