"""Writes random records, settings and SciPy's answers to a file for scipy_test.cpp.

A case is one run. It takes a line of JSON, then its records' samples, then their peaks.
"""

import argparse
import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.random import Generator
from reference import LOCAL_CONDITIONS, SHAPE_CONDITIONS, Array, Range, Search
from signals import make_sum_exact, random_record

T = TypeVar("T")

DTYPES = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "float32", "float64")
# A GPU compiles a kernel for each pairing of type and team, so only these also run on a warp.
WARP_DTYPES = ("int16", "float32")
MAX_SENT_RANGES = 5
# Keeps the file small.
MAX_PEAKS_IN_CASE = 1200

PROPERTIES = {
    "plateau_size": ("plateau_sizes",),
    "height": ("peak_heights",),
    "threshold": ("left_thresholds", "right_thresholds"),
    "prominence": ("prominences",),
    "width": ("widths",),
}


@dataclass(frozen=True)
class Layout:
    lengths: tuple[int, int]
    records: int
    ranges: Literal["whole", "one", "several", "sent"]
    placement: dict[str, int] = field(default_factory=dict)
    suits_warp: bool = False


# The pyramid has a second level from 2,048 samples and a third from 65,536.
LAYOUTS = (
    Layout((5, 24), 200, "whole"),
    Layout((60, 100), 50, "one", suits_warp=True),
    Layout((31, 66), 60, "several", {"replicas": 3}),
    Layout((120, 200), 30, "several", {"lanes": 3}),
    Layout((250, 330), 24, "sent", {"lanes": 2, "replicas": 2}),
    Layout((60, 260), 24, "whole", {"team_size": 3}),
    Layout((1020, 1100), 8, "one"),
    Layout((2047, 2200), 6, "whole", suits_warp=True),
    Layout((3000, 5000), 4, "several", {"team_size": 2, "lanes": 2}),
    Layout((70_001, 72_000), 1, "whole", {"team_size": 5}),
)


class Dealer:
    """Deals each setting's options in random order, and all of them before any comes again."""

    def __init__(self, rng: Generator) -> None:
        self.rng = rng
        self.decks: dict[str, list[int]] = {}

    def deal(self, setting: str, options: Sequence[T]) -> T:
        if not self.decks.get(setting):
            self.decks[setting] = list(self.rng.permutation(len(options)))
        return options[self.decks[setting].pop()]


def random_ranges(rng: Generator, length: int, count: int) -> list[Range]:
    """The first is long. The others are of any length from 1, and may overlap it."""
    ranges = [(int(rng.integers(length // 8 + 1)), int(length - 1 - rng.integers(length // 8 + 1)))]
    for _ in range(count - 1):
        size = int(length ** rng.random())
        first = int(rng.integers(length - size + 1))
        ranges.append((first, first + size - 1))
    return [ranges[i] for i in rng.permutation(count)]


def random_search(dealer: Dealer, length: int) -> Search:
    some, far = (int(dealer.rng.integers(3, length // part + 5)) for part in (30, 3))
    return Search(
        negative=dealer.deal("polarity", [False, True]),
        baseline=dealer.deal("baseline", [0, 0, 100, -2.5, 0.1]),
        baseline_first=min(length, dealer.deal("first", [0, 0, 0, 0, 0, 1, some, far])),
        distance=dealer.deal("distance", [None] * 5 + [2, 2.5, 3, 4, 7.2, some, some, far]),
        wlen=dealer.deal("wlen", [None] * 8 + [2, 3, 5.5, some, far]),
        rel_height=dealer.deal("rel_height", [0.5, 0.5, 0.5, 0, 0.1, 0.9, 1, 1, 1.5]),
        gate=dealer.deal("gate", [None] * 6 + [(0, 0), (2, some), (far, 1), (far, length)]),
    )


def measures(search: Search, signals: list[Array], condition: str) -> Array:
    """The values that a condition would judge, among the peaks that are left."""
    found = [search.find(signal)[1] for signal in signals]
    values = np.concatenate([each[name] for each in found for name in PROPERTIES[condition]])
    return np.sort(values[np.isfinite(values)])


def add_conditions(dealer: Dealer, search: Search, signals: list[Array]) -> None:
    """Takes limits from the peaks' own measures, so that some fall outside and some right on."""
    for name in LOCAL_CONDITIONS + SHAPE_CONDITIONS:
        form = dealer.deal(name, [""] * 6 + ["MIN", "MIN:MAX", ":MAX"])
        if form and len(values := measures(search, signals, name)):
            shares = dealer.rng.uniform([0.1, 0.6], [0.5, 0.95])
            least, most = (float(values[int(share * len(values))]) for share in shares)
            search.conditions[name] = (
                least if "MIN" in form else None,
                most if "MAX" in form else None,
            )
    prominences = measures(search, signals, "prominence")
    if len(prominences) > MAX_PEAKS_IN_CASE:
        search.conditions["prominence"] = (float(prominences[-MAX_PEAKS_IN_CASE]), None)


def random_case(dealer: Dealer, dtype: str, layout: Layout) -> bytes:
    rng = dealer.rng
    length = int(rng.integers(*layout.lengths))
    search = random_search(dealer, length)
    records = [random_record(rng, length, np.dtype(dtype)) for _ in range(layout.records)]
    if search.baseline_first:
        for record in records:
            make_sum_exact(record[: search.baseline_first])

    source: dict[str, Any] = {"shape": length}
    stage: dict[str, Any] = dict(layout.placement)
    if layout.suits_warp:
        stage["team"] = "warp" if dtype in WARP_DTYPES else "block"
    fixed = [(0, length - 1)]
    if layout.ranges in ("one", "several"):
        fixed = random_ranges(rng, length, 1 if layout.ranges == "one" else int(rng.integers(3, 7)))
        stage["ranges"] = ",".join(f"{first}-{last}" for first, last in fixed)
    sent: list[list[Range]] = []
    if layout.ranges == "sent":
        source["max_ranges"] = MAX_SENT_RANGES
        counts = rng.integers(1, MAX_SENT_RANGES + 1, layout.records)
        sent = [random_ranges(rng, length, count) for count in counts]
    searched = list(zip(records, sent or [fixed] * layout.records, strict=True))

    signals = [
        search.signal_of(record)[first : last + 1]
        for record, ranges in searched
        for first, last in ranges
    ]
    add_conditions(dealer, search, signals)
    peaks = [search.peaks(record, ranges) for record, ranges in searched]
    arrays = b"".join(array.tobytes() for array in records + peaks)
    header = {
        "dtype": dtype,
        "input": source,
        "stage": stage | search.settings(),
        "sent_ranges": sent,
        "peak_counts": [len(each) for each in peaks],
        "bytes": len(arrays),
    }
    return json.dumps(header).encode() + b"\n" + arrays


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()

    # Overflows and peaks of no width are among the things under test.
    warnings.simplefilter("ignore", RuntimeWarning)
    dealer = Dealer(np.random.default_rng(arguments.seed))
    cases = [random_case(dealer, dtype, layout) for dtype in DTYPES for layout in LAYOUTS]
    arguments.output.write_bytes(b"".join(cases))


if __name__ == "__main__":
    main()
