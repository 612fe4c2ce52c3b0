"""Numbers that carry a unit or a mask, wherever one can enter."""

import numpy as np
from fake_gpu import Array, fake_gpu
from support import Case, chain, installed

import headrace

TRACE = [0, 300, 0, 50, 0]


class WithUnit(np.ndarray):
    """As Astropy's quantities, unyt's arrays and their like are."""

    unit = "mV"


class Wrapper:
    """As pint's quantities are."""

    units = "mV"

    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.values)


class Units(Case):
    def assert_refused_everywhere(self, in_millivolts):
        trace, level = in_millivolts(TRACE), in_millivolts(100)
        run = self.start(chain("peaks", shape=5, input_settings={"max_ranges": 1}))
        writer = run.writer()
        for name, call in (
            ("`records`", lambda: headrace.find_peaks(trace, height=0.1)),
            ("`records`", lambda: headrace.find_peaks([trace, trace])),
            ("`records`", lambda: headrace.find_peaks([[level] * 3])),
            ("`height`", lambda: headrace.find_peaks(TRACE, height=level)),
            ("`height`", lambda: headrace.find_peaks(TRACE, height=(None, level))),
            ("`wlen`", lambda: headrace.find_peaks(TRACE, wlen=level)),
            ("`baseline`", lambda: headrace.find_peaks(TRACE, baseline=level)),
            ("the record", lambda: writer.push(trace)),
            ("the record", lambda: next(run.stream([trace]))),
            ("`timestamp`", lambda: writer.push(TRACE, timestamp=level)),
            ("`tag`", lambda: writer.push(TRACE, tag=level)),
            ("`ranges`", lambda: writer.push(TRACE, ranges=[in_millivolts([0, 4])])),
            ("`timeout`", lambda: run.wait(level)),
            ("`height`", lambda: run.set("stage", height=level)),
            ("`taps`", lambda: chain("fir", taps=trace)),
            ("`depth`", lambda: chain(depth=level)),
            ("`deadline`", lambda: self.start(chain(), deadline=level)),
            ("`reference`", lambda: headrace.find_windows([trace, trace])),
        ):
            with self.subTest(name), self.refused(f"{name} has the unit .*(mV|millivolt)"):
                call()

    def test_arrays_and_wrappers_with_a_unit_are_refused(self):
        self.assert_refused_everywhere(lambda values: np.array(values).view(WithUnit))
        self.assert_refused_everywhere(Wrapper)

    def test_astropy_s_quantities_are_refused(self):
        units = installed("astropy.units")
        self.assert_refused_everywhere(lambda values: values * units.mV)
        with self.refused("`records` has the unit mV"):
            headrace.find_peaks(np.ma.masked_array(TRACE * units.mV))
        for bare in TRACE * units.one, installed("astropy.table").Column(TRACE):
            self.assert_same(headrace.find_peaks(bare)["index"], [1, 3])

    def test_pint_s_quantities_are_refused(self):
        quantity = installed("pint").Quantity
        self.assert_refused_everywhere(lambda values: quantity(values, "mV"))

    def test_unyt_s_arrays_are_refused(self):
        millivolt = installed("unyt").mV
        self.assert_refused_everywhere(lambda values: values * millivolt)

    def test_an_array_on_a_gpu_with_a_unit_is_refused(self):
        array = Array(np.float32(TRACE))
        array.units = "mV"
        with fake_gpu(), self.refused("`records` has the unit mV"):
            headrace.find_peaks(array)

    def test_numpy_s_lengths_of_time_are_not_taken_for_seconds(self):
        with self.refused("`deadline` has the unit ns"):
            self.start(chain(), deadline=np.timedelta64(5, "ns"))

    def test_masked_rows_in_a_list_are_refused(self):
        with self.refused("`records` has masked values"):
            headrace.find_peaks([np.ma.masked_equal(TRACE, 300)] * 2)

    def test_a_table_s_column_named_unit_is_no_unit(self):
        class Table:
            def __array__(self, dtype=None, copy=None):
                return np.array(TRACE)

            def __getattr__(self, name):
                if name != "unit":
                    raise AttributeError(name)
                return [7]

        self.assert_same(headrace.find_peaks(Table())["index"], [1, 3])
