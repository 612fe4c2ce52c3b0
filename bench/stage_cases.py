"""For each built-in stage: records and settings of seeded sizes, and its plain expression."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import stage_expressions as plain
from numpy.typing import NDArray
from stage_expressions import Library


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
        yield case("fir", trace, plain.fir, taps=self.floats(15))
        yield case("decimate", trace, plain.decimate, factor=4, method="mean")
        yield case("convert", trace, plain.pairs, gain=0.5, pairs=True)
        yield case("iir", numbers, plain.iir, sos=plain.LOW_PASS)
        yield case("iir", trace, plain.iir_along_records, sos=plain.LOW_PASS, along="records")
        yield case("trapezoid", trace, plain.trapezoid, rise=100, flat=20, decay=5000)
        yield case("mix", numbers.view("c8"), plain.mix, frequency=0.123)
        yield case(
            "interpolate", trace, plain.interpolate, positions=np.linspace(0, 1, size) ** 1.1 * size
        )
        yield case("integrator", numbers, plain.integrator, gain=0.5, leak=0.01, min=-1, max=1)
        yield case("pid", numbers, plain.pid, kp=0.2, ki=0.5, kd=0.1, min=-9, max=9)
        states = 16 if kind == "small" else math.isqrt(size) // 4
        matrices = {name: self.floats(states, states).astype("f8") / states for name in "abcd"}
        yield case("state_space", numbers[:states], plain.state_space, **matrices)
        rows = trace[: size // 512 * 512].reshape(-1, 512)
        yield case("taper", rows, lambda _, x, s: x * s["kind"], kind=self.floats(512))
        yield case("fft", rows, plain.fft)
        yield case("correlate", numbers, plain.correlate, template=self.floats(63), mode="same")
        bank = {"channels": 64, "taps": self.floats(256)}
        yield case("channelize", numbers[: size // 128 * 128].view("c8"), plain.channelize, **bank)
        yield self.histogram(kind, "noise", self.pixels(size))
        yield self.peaks(kind, trace)
        yield self.matvec(kind, *([size // 16, 64] if kind == "small" else [size // 2000, 2000]))
        timed = case("cfd", trace, plain.crossings, threshold=100)
        timed.compared = lambda values: values["index"]
        yield timed
        summed = case("average", trace, plain.average, records=4)
        summed.records = 4
        yield summed

    def frame_cases(self, kind: str, rows: int, columns: int) -> Iterator[Case]:
        frame = self.pixels(rows, columns)

        def case(stage: str, expression: Any, **settings: Any) -> Case:
            return Case(stage, kind, f"{rows} x {columns}", frame, settings, expression)

        mask = np.zeros(frame.shape, "u1")
        mask[::7, ::11] = 1
        yield case("bad_pixels", plain.bad_pixels, mask=mask)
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
        yield case("flux", plain.flux, windows=grid_of(frame, 8))
        yield self.spots(kind, "scattered", frame, 3980)
        packed = case("unpack", plain.unpack, format="Mono12p", width=columns, height=rows)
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
                "fir", kind, f"{count} taps on {len(x)}", x, {"taps": self.floats(count)}, plain.fir
            )
        for method, factor in ("mean", size), ("mean", side), ("pick", side):
            settings = {"method": method, "factor": factor}
            yield Case("decimate", kind, f"{method} of {factor}", trace, settings, plain.decimate)
        yield self.peaks(kind, self.pulses(size // 4, 8))
        for x in frame, frame.reshape(-1, 4):
            yield Case("iir", kind, text_of(x), x, {"sos": plain.LOW_PASS}, plain.iir)
        shaping = {"rise": size // 8, "flat": side, "decay": size}
        yield Case("trapezoid", kind, f"a rise of {size // 8}", trace, shaping, plain.trapezoid)
        prime = next(n for n in range(self.near(10**5), 10**6) if all(n % np.arange(2, 1000)))
        for lengths, axes in ([2**20], 1), ([prime], 1), ([size // 24, 6], 1), ([side, 1080], 2):
            z = self.floats(*lengths, 2).view("c8")[..., 0]
            yield Case("fft", kind, f"{text_of(z)}, {axes} axes", z, {"axes": axes}, plain.fft)
        z = self.floats(1024, 4096).view("c8")
        yield Case("fft", kind, text_of(z), z, {}, plain.fft)
        matched = {"template": self.floats(self.near(20_000)), "mode": "valid"}
        yield Case(
            "correlate", kind, "a long template", self.floats(size), matched, plain.correlate
        )
        yield self.spots(kind, "one region", frame, 0)
        yield self.spots(kind, "a maze", frame, 1800)
        scattered = {"positions": self.random.uniform(0, size, size // 4)}
        yield Case(
            "interpolate", kind, f"scattered over {size}", trace, scattered, plain.interpolate
        )

    def histogram(self, kind: str, text: str, x: NDArray[Any], bins: int = 1024) -> Case:
        settings = {"bins": bins, "max": 4096, "reset": True}
        text = f"{len(x)}, {text}"
        return Case(
            "histogram", kind, text, x, settings, plain.histogram, lambda counts: counts[:bins]
        )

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
        return Case("binning", kind, text, frame, {"height": height, "width": width}, plain.binning)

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
            lambda library, x, _: plain.centroids(library, x),
            lambda spots: spots["x"],
        )

    def slopes(self, kind: str, frame: NDArray[Any], side: int) -> Case:
        windows = grid_of(frame, side)
        settings = {"windows": windows, "threshold": 100}
        text = f"{len(windows)} windows in {text_of(frame)}"
        return Case(
            "slopes",
            kind,
            text,
            frame,
            settings,
            plain.slopes,
            lambda values: values[: len(windows)],
        )

    def spots(self, kind: str, text: str, frame: NDArray[Any], threshold: int) -> Case:
        settings = {"threshold": threshold, "max_spots": 2**18}
        text = f"{text} in {text_of(frame)}"
        return Case("spots", kind, text, frame, settings, plain.spots, lambda spots: spots["x"])


def grid_of(frame: NDArray[Any], side: int) -> NDArray[Any]:
    y, x = np.mgrid[: frame.shape[0] : side, : frame.shape[1] : side].reshape(2, -1)
    return np.stack([x, y, 0 * x + side, 0 * x + side], 1)


def text_of(frame: NDArray[Any]) -> str:
    return " x ".join(map(str, frame.shape))
