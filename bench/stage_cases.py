"""For each built-in stage: records and settings of seeded sizes, and the plain array expression."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass
class Library:
    """NumPy and SciPy, or CuPy and its copy of SciPy."""

    np: Any
    ndimage: Any
    signal: Any


@dataclass
class Case:
    """`expression(library, record, settings)` gets the settings' arrays in the library's memory."""

    stage: str
    kind: str  # small, tenth, large or awkward
    text: str
    record: NDArray[Any]
    settings: dict[str, Any]
    expression: Callable[[Library, Any, dict[str, Any]], Any]
    # What of a result's values the expression gives.
    compared: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray
    records: int = 1  # for each result


def fir(library: Library, x: Any, settings: dict[str, Any]) -> Any:
    return library.np.convolve(x.astype("f4"), settings["taps"])[: len(x)]


def binning(_: Library, x: Any, settings: dict[str, Any]) -> Any:
    height, width = settings["height"], settings["width"]
    return x.reshape(len(x) // height, height, -1, width).sum(axis=(1, 3)).astype("f4")


def decimate(_: Library, x: Any, settings: dict[str, Any]) -> Any:
    if settings["method"] == "pick":
        return x[:: settings["factor"]].copy()
    return x.reshape(-1, settings["factor"]).mean(axis=1).astype("f4")


def histogram(library: Library, x: Any, settings: dict[str, Any]) -> Any:
    return library.np.histogram(x, settings["bins"], (0, settings["max"]))[0]


def centroids(library: Library, windows: Any) -> Any:
    """The x of each window's spot. The others are worked out too, since the stage gives them."""
    light = library.np.where(windows > 100, windows, 0).astype("f8")
    columns, rows = light.sum(axis=-2), light.sum(axis=-1)
    flux = rows.sum(axis=-1)
    x = (columns * library.np.arange(columns.shape[-1])).sum(axis=-1) / flux
    y = (rows * library.np.arange(rows.shape[-1])).sum(axis=-1) / flux
    return library.np.stack([x, y])[0]


def slopes(library: Library, x: Any, settings: dict[str, Any]) -> Any:
    side = math.isqrt(x.size // len(settings["windows"]))
    windows = x.reshape(len(x) // side, side, -1, side).swapaxes(1, 2)
    return centroids(library, windows) - (side - 1) / 2


def unpack(library: Library, x: Any, _: dict[str, Any]) -> Any:
    low, middle, high = x.reshape(-1, 3).astype("u2").T
    return library.np.stack([low | (middle & 15) << 8, middle >> 4 | high << 4], axis=1)


def bad_pixels(library: Library, x: Any, settings: dict[str, Any]) -> Any:
    good, around = (settings["mask"] == 0).astype("f4"), library.np.ones((3, 3), "f4")
    total, count = (library.ndimage.convolve(y, around, mode="constant") for y in (x * good, good))
    return library.np.where(good != 0, x, total / count)


def crossings(library: Library, x: Any, settings: dict[str, Any]) -> Any:
    above = x >= settings["threshold"]
    rises = library.np.flatnonzero(above[1:] & ~above[:-1]) + 1
    shaped = x[:-4] - 0.5 * x[4:]
    before, after = shaped[rises - 4], shaped[rises - 3]
    return library.np.stack([rises, before / (before - after)])[0]


def integrator(library: Library, x: Any, settings: dict[str, Any]) -> Any:
    settings["u"] = library.np.clip(0.99 * settings.get("u", 0) - 0.5 * x, -1, 1)
    return settings["u"]


def average(library: Library, x: Any, settings: dict[str, Any]) -> Any:
    total = library.np.zeros(x.shape)
    for _ in range(settings["records"]):
        total += library.np.asarray(x)
    return (total / settings["records"]).astype("f4")


class Cases:
    """Draws its sizes from a seed, so that nothing can be tuned to them."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)

    def near(self, size: float, multiple: int = 1) -> int:
        return max(round(size * self.random.uniform(0.8, 1.2) / multiple), 1) * multiple

    @staticmethod
    def noise(draw: Callable[[int], NDArray[Any]], *shape: int) -> NDArray[Any]:
        """Copying is quicker than drawing. The period is prime, and more than a CPU can learn."""
        return np.resize(draw(min(math.prod(shape), 262_147)), shape)

    def pixels(self, *shape: int) -> NDArray[Any]:
        return self.noise(lambda count: self.random.integers(1, 4000, count, "u2"), *shape)

    def floats(self, *shape: int) -> NDArray[Any]:
        return self.noise(lambda count: self.random.standard_normal(count, "f4"), *shape)

    def pulses(self, size: int, apart: int = 500) -> NDArray[Any]:
        trace = self.noise(lambda count: self.random.integers(0, 20, count, "i2"), size)
        for offset, height in enumerate([250, 500, 750, 1000, 500]):
            trace[10 + offset : size - 20 + offset : apart] += height
        return trace

    def __iter__(self) -> Iterator[Case]:
        side, small_side = self.near(2000, 8), self.near(32, 8)
        for kind, rows, columns in (
            ("small", small_side, small_side),
            ("tenth", side // 80 * 8, side),
            ("large", side // 80 * 80, side),
        ):
            yield from self.signal_cases(kind, rows * columns)
            yield from self.frame_cases(kind, rows, columns)
        yield from self.awkward_cases(side)

    def signal_cases(self, kind: str, size: int) -> Iterator[Case]:
        def case(stage: str, x: NDArray[Any], expression: Any, **settings: Any) -> Case:
            return Case(stage, kind, f"{x.size} {x.dtype}", x, settings, expression)

        trace, numbers = self.pulses(size), self.floats(size)
        yield case("add", trace, lambda _, x, s: x + s["amount"], amount=3)
        yield case("convert", trace, lambda _, x, s: x.astype("f4") * s["gain"], gain=0.5)
        yield case(
            "formula",
            numbers,
            lambda library, x, _: 2 * x + library.np.exp(-x * x),
            formula="2 * x + exp(-x * x)",
        )
        yield case("select", numbers, lambda _, x, __: x[x > 2], where="x > 2")
        yield case("split", trace, lambda _, x, __: x.reshape(-1, 2).T.copy(), channels=2)
        yield case(
            "baseline", trace, lambda _, x, __: (x - x[:8].mean()).astype("f4"), baseline="first:8"
        )
        yield case("fir", trace, fir, taps=self.floats(15))
        yield case("decimate", trace, decimate, factor=4, method="mean")
        yield case("integrator", numbers, integrator, gain=0.5, leak=0.01, min=-1, max=1)
        yield self.histogram(kind, "noise", self.pixels(size))
        yield self.peaks(kind, trace)
        yield self.matvec(kind, *([size // 16, 64] if kind == "small" else [size // 2000, 2000]))
        timed = case("cfd", trace, crossings, threshold=100)
        timed.compared = lambda values: values["index"]
        yield timed
        summed = case("average", trace, average, records=4)
        summed.records = 4
        yield summed

    def frame_cases(self, kind: str, rows: int, columns: int) -> Iterator[Case]:
        frame = self.pixels(rows, columns)

        def case(stage: str, expression: Any, **settings: Any) -> Case:
            return Case(stage, kind, f"{rows} x {columns}", frame, settings, expression)

        mask = np.zeros(frame.shape, "u1")
        mask[::7, ::11] = 1
        yield case("bad_pixels", bad_pixels, mask=mask)
        yield case(
            "correct",
            lambda _, x, s: (x - s["dark"]) / s["flat"],
            dark=self.floats(rows, columns),
            flat=abs(self.floats(rows, columns)) + 1,
        )
        yield case(
            "threshold",
            lambda library, x, _: library.np.where(x > 100, x, 0).astype("f4"),
            threshold=100,
        )
        yield self.roi(kind, frame, rows // 2, columns // 2)
        yield self.binning(kind, frame, 2, 2)
        yield self.convolve(kind, frame, 3, 3)
        yield self.centroid(kind, frame)
        yield self.slopes(kind, frame, 8)
        packed = case("unpack", unpack, format="Mono12p", width=columns, height=rows)
        packed.record = self.random.integers(0, 256, frame.size * 3 // 2, "u1")
        yield packed

    def awkward_cases(self, side: int) -> Iterator[Case]:
        kind, size = "awkward", side * side
        frame, trace = self.pixels(side, side), self.pulses(size)
        for height, width in (side, side), (side, 1), (1, side), (side // 8, 4):
            yield self.binning(kind, frame, height, width)
        for shape in (1, size), (size, 1), (size // 4, 4):
            yield self.centroid(kind, frame.reshape(shape))
        for window in side, side // 8:
            yield self.slopes(kind, frame, window)
        for rows, columns in (31, 31), (63, 1):
            yield self.convolve(kind, frame, rows, columns)
        for shape in (size // 4, 4), (4, size // 4):
            yield self.convolve(kind, frame.reshape(shape), 3, 3)
        yield self.roi(kind, frame, side - 1, 1)
        yield self.roi(kind, frame.reshape(2, -1), 1, size // 4)
        for rows, columns in (8, 10**6), (1, 10**6), (100, 10**5), (10**6, 3):
            yield self.matvec(kind, rows if columns > 3 else self.near(rows), self.near(columns))
        yield self.histogram(kind, "zeros", np.zeros(size, "u2"))
        counts = self.noise(lambda count: self.random.poisson(3, count).astype("u2"), size)
        yield self.histogram(kind, "a few values", counts)
        yield self.histogram(kind, "zeros in many bins", np.zeros(size, "u2"), 2**16)
        for x, count in (trace, self.near(1023)), (trace[: self.near(8000)], self.near(2000)):
            yield Case(
                "fir", kind, f"{count} taps on {len(x)}", x, {"taps": self.floats(count)}, fir
            )
        for method, factor in ("mean", size), ("mean", side), ("pick", side):
            settings = {"method": method, "factor": factor}
            yield Case("decimate", kind, f"{method} of {factor}", trace, settings, decimate)
        yield self.peaks(kind, self.pulses(size // 4, 8))

    def histogram(self, kind: str, text: str, x: NDArray[Any], bins: int = 1024) -> Case:
        settings = {"bins": bins, "max": 4096, "reset": True}
        text = f"{len(x)}, {text}"
        return Case("histogram", kind, text, x, settings, histogram, lambda counts: counts[:bins])

    def peaks(self, kind: str, x: NDArray[Any]) -> Case:
        def expression(library: Library, x: Any, settings: dict[str, Any]) -> Any:
            return library.signal.find_peaks(x.astype("f4"), **settings)[0]

        settings = {"height": 500, "width": 1, "wlen": 99}
        text = f"{np.count_nonzero(x >= 1000)} in {len(x)}"
        return Case("peaks", kind, text, x, settings, expression, lambda peaks: peaks["index"])

    def matvec(self, kind: str, rows: int, columns: int) -> Case:
        settings = {"matrix": self.floats(rows, columns)}
        text = f"{rows} x {columns}"
        return Case(
            "matvec", kind, text, self.floats(columns), settings, lambda _, x, s: s["matrix"] @ x
        )

    def roi(self, kind: str, frame: NDArray[Any], height: int, width: int) -> Case:
        settings = {"x": 1, "y": 1, "height": height, "width": width}
        return Case(
            "roi",
            kind,
            f"{height} x {width} of {text_of(frame)}",
            frame,
            settings,
            lambda _, x, __: x[1 : 1 + height, 1 : 1 + width].copy(),
        )

    def binning(self, kind: str, frame: NDArray[Any], height: int, width: int) -> Case:
        text = f"{height} x {width} of {text_of(frame)}"
        return Case("binning", kind, text, frame, {"height": height, "width": width}, binning)

    def convolve(self, kind: str, frame: NDArray[Any], rows: int, columns: int) -> Case:
        def expression(library: Library, x: Any, settings: dict[str, Any]) -> Any:
            return library.ndimage.convolve(x.astype("f4"), settings["kernel"], mode="nearest")

        text = f"{rows} x {columns} on {text_of(frame)}"
        return Case(
            "convolve", kind, text, frame, {"kernel": self.floats(rows, columns)}, expression
        )

    def centroid(self, kind: str, frame: NDArray[Any]) -> Case:
        return Case(
            "centroid",
            kind,
            text_of(frame),
            frame,
            {"threshold": 100},
            lambda library, x, _: centroids(library, x),
            lambda spots: spots["x"],
        )

    def slopes(self, kind: str, frame: NDArray[Any], side: int) -> Case:
        y, x = np.mgrid[: frame.shape[0] : side, : frame.shape[1] : side].reshape(2, -1)
        settings = {"windows": np.stack([x, y, 0 * x + side, 0 * x + side], 1), "threshold": 100}
        text = f"{len(x)} windows in {text_of(frame)}"
        return Case("slopes", kind, text, frame, settings, slopes, lambda values: values[: len(x)])


def text_of(frame: NDArray[Any]) -> str:
    return " x ".join(map(str, frame.shape))
