"""What the peaks stage should answer, by way of scipy.signal.find_peaks."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import find_peaks

Array = NDArray[Any]
Range = tuple[int, int]
Limits = tuple[float | None, float | None]

# The conditions that SciPy applies before `distance`, and those after.
LOCAL_CONDITIONS = ("plateau_size", "height", "threshold")
SHAPE_CONDITIONS = ("prominence", "width")

# `Expected` in scipy_test.cpp.
PEAK = np.dtype(
    [(name, "u4") for name in ("range", "index")]
    + [(name, "f8") for name in ("height", "prominence", "width", "left", "right")]
    + [(name, "f8") for name in ("area", "area_tolerance")]
)


@dataclass
class Search:
    """The settings that decide the answer."""

    negative: bool = False
    baseline: float = 0
    baseline_first: int = 0
    conditions: dict[str, Limits] = field(default_factory=dict)
    distance: float | None = None
    wlen: float | None = None
    rel_height: float = 0.5
    gate: tuple[int, int] | None = None

    def settings(self) -> dict[str, str]:
        """As a user would type them."""
        settings = {
            "polarity": "negative" if self.negative else "positive",
            "baseline": f"first:{self.baseline_first}"
            if self.baseline_first
            else str(self.baseline),
            "rel_height": str(self.rel_height),
        }
        for name, (least, most) in self.conditions.items():
            settings[name] = "" if least is None else str(least)
            settings[name] += "" if most is None else f":{most}"
        if self.distance:
            settings["distance"] = str(self.distance)
        if self.wlen:
            settings["wlen"] = str(self.wlen)
        if self.gate:
            settings["gate"] = f"{self.gate[0]},{self.gate[1]}"
        return settings

    def signal_of(self, record: Array) -> Array:
        samples = record.astype(np.float64)
        level = self.baseline
        if self.baseline_first:
            lead = samples[: self.baseline_first]
            level = lead[np.isfinite(lead)].mean()
        return level - samples if self.negative else samples - level

    def find(self, signal: Array) -> tuple[Array, dict[str, Array]]:
        """SciPy's indices and every one of its properties."""
        limits = {
            name: self.conditions.get(name, (None, None))
            for name in LOCAL_CONDITIONS + SHAPE_CONDITIONS
        }
        indices, found = find_peaks(signal, wlen=self.wlen, rel_height=self.rel_height, **limits)
        if self.distance is None:
            return indices, found

        local = {name: limits[name] for name in LOCAL_CONDITIONS}
        maxima, _ = find_peaks(signal, **local)
        spaced = thin(maxima, signal[maxima], self.distance)
        if len(np.unique(signal[maxima])) == len(maxima):
            assert np.array_equal(spaced, find_peaks(signal, distance=self.distance, **local)[0])
        kept = np.isin(indices, spaced)
        return indices[kept], {name: values[kept] for name, values in found.items()}

    def peaks(self, record: Array, ranges: list[Range]) -> Array:
        signal = self.signal_of(record)
        rows = []
        for number, (first, last) in enumerate(ranges):
            indices, found = self.find(signal[first : last + 1])
            for i, index in enumerate(indices + first):
                left, right = found["left_ips"][i] + first, found["right_ips"][i] + first
                if self.gate:
                    start, end = max(first, index - self.gate[0]), min(last, index + self.gate[1])
                else:
                    start = index if math.isnan(left) else math.ceil(left)
                    end = index if math.isnan(right) else math.floor(right)
                shape = (signal[index], found["prominences"][i], found["widths"][i], left, right)
                rows.append((number, index, *shape, *area_of(signal[start : end + 1])))
        return np.array(rows, PEAK)


def thin(maxima: Array, heights: Array, distance: float) -> Array:
    """SciPy's `distance`, with the earlier of equal maxima winning."""
    reach = math.ceil(distance) - 1
    starts = np.searchsorted(maxima, maxima - reach, "left")
    ends = np.searchsorted(maxima, maxima + reach, "right")
    kept = np.ones(len(maxima), bool)
    for m in np.argsort(-heights, kind="stable"):
        if kept[m]:
            kept[starts[m] : m] = kept[m + 1 : ends[m]] = False
    return maxima[kept]


def area_of(stretch: Array) -> tuple[float, float]:
    """The sum, and how far another order of additions may take it: anywhere, if one overflows."""
    magnitude = np.abs(stretch[np.isfinite(stretch)]).sum()
    return stretch.sum(), 2 * magnitude * 1e-14
