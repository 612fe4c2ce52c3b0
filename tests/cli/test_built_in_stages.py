"""The built-in stages in pipeline files, against NumPy and SciPy."""

import numpy as np
from scipy import signal
from support import FileCase, OnGpu, chain, npy_bytes

SPECTRUM = """
connect = ["card -> smooth -> find -> spectrum -> table"]

[node]
card = { type = "file", path = "pulses.npy" }
smooth = { type = "fir", taps = [0.25, 0.5, 0.25] }
find = { type = "peaks", height = 100 }
spectrum = { type = "histogram", bins = 50, max = 1000, records = 4 }
table = { type = "csv" }
"""


class Stages(FileCase):
    def test_a_pulse_height_spectrum_is_that_of_scipy(self):
        records = np.random.default_rng(0).integers(0, 900, (8, 301), "i2")
        self.write("pulses.npy", npy_bytes(records))
        heights, spectra = [], []
        for number, record in enumerate(signal.lfilter([0.25, 0.5, 0.25], 1, records), 1):
            heights.extend(record[signal.find_peaks(record, height=100)[0]])
            if number % 4 == 0:
                spectra += [*np.histogram(heights, 50, (0, 1000))[0], 0, 0, 0]
        outcome = self.run_file(SPECTRUM)
        self.assertEqual(outcome.status, 0, outcome.err)
        self.assertEqual([row["value"] for row in outcome.rows], spectra)

    def test_taps_come_from_a_npy_file(self):
        records = np.random.default_rng(0).integers(-900, 900, (2, 101), "i4")
        taps = signal.firwin(31, 0.2)
        self.save(records)
        self.write("taps.npy", npy_bytes(taps))
        outcome = self.run_file(chain('type = "fir"\ntaps = "taps.npy"'))
        values = [row["value"] for row in outcome.rows]
        np.testing.assert_allclose(values, signal.lfilter(taps, 1, records).ravel(), atol=1e-10)


class StagesOnGpu(OnGpu, Stages):
    pass
