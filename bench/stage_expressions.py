"""The plain array expression for each built-in stage, for NumPy and CuPy alike."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

# Two second-order sections.
LOW_PASS = np.array([[0.02, 0.04, 0.02, 1, -1.48, 0.56], [0.02, 0.04, 0.02, 1, -1.7, 0.79]])


@dataclass
class Library:
    """NumPy and SciPy, or CuPy and its copy of SciPy."""

    np: Any
    ndimage: Any
    signal: Any
    fft: Any


def fir(library: Library, x: Any, settings: dict[str, Any]) -> Any:
    convolve = library.np.convolve if len(settings["taps"]) < 256 else library.signal.oaconvolve
    return convolve(x.astype("f4"), settings["taps"])[: len(x)]


def iir(library: Library, x: Any, settings: dict[str, Any]) -> Any:
    return library.signal.sosfilt(settings["sos"], x).astype("f4")


def iir_along_records(_: Library, x: Any, settings: dict[str, Any]) -> Any:
    for number, (b0, b1, b2, _a0, a1, a2) in enumerate(LOW_PASS.tolist()):
        first, second = settings.get(f"delays{number}", (0, 0))
        y = b0 * x.astype("f8", copy=False) + first
        settings[f"delays{number}"] = b1 * x - a1 * y + second, b2 * x - a2 * y
        x = y
    return x.astype("f4")


def trapezoid(library: Library, x: Any, settings: dict[str, Any]) -> Any:
    y = x.astype("f8")
    y[1:] -= math.exp(-1 / settings["decay"]) * x[:-1]
    for length in settings["rise"], settings["rise"] + settings["flat"]:
        y = library.np.cumsum(y)
        y[length:] = y[length:] - y[:-length]
    return (y / settings["rise"]).astype("f4")


def mix(library: Library, x: Any, settings: dict[str, Any]) -> Any:
    """Its oscillator is worked out once, as a careful user's is."""
    if "wave" not in settings:
        turns = settings["frequency"] * library.np.arange(len(x))
        settings["wave"] = library.np.exp(2j * math.pi * turns).astype("c8")
    return x * settings["wave"]


def interpolate(library: Library, x: Any, settings: dict[str, Any]) -> Any:
    places = library.np.arange(len(x), dtype="f8")
    return library.np.interp(settings["positions"], places, x).astype("f4")


def pairs(_: Library, x: Any, settings: dict[str, Any]) -> Any:
    return (x.astype("f4") * settings["gain"]).view("c8")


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


def fft(library: Library, x: Any, settings: dict[str, Any]) -> Any:
    axes = range(-settings.get("axes", 1), 0)
    if x.dtype.kind == "c":
        return library.fft.fftn(x, axes=tuple(axes))
    return library.fft.rfftn(x.astype("f4", copy=False), axes=tuple(axes))


def correlate(library: Library, x: Any, settings: dict[str, Any]) -> Any:
    return library.signal.correlate(x, settings["template"], settings["mode"])


def channelize(library: Library, x: Any, settings: dict[str, Any]) -> Any:
    frames = x.reshape(-1, settings["channels"])
    weights = settings["taps"].reshape(-1, settings["channels"])[:, ::-1]
    sums = frames * weights[0]
    for back in range(1, len(weights)):
        sums[back:] += frames[:-back] * weights[back]
    return library.fft.fft(sums)


def pid(library: Library, x: Any, settings: dict[str, Any]) -> Any:
    settings["sum"] = library.np.clip(settings.get("sum", 0) - settings["ki"] * x, -9, 9)
    change, settings["last"] = x - settings.get("last", x), x
    return library.np.clip(settings["sum"] - settings["kp"] * x - settings["kd"] * change, -9, 9)


def state_space(library: Library, x: Any, settings: dict[str, Any]) -> Any:
    state = settings.setdefault("state", library.np.zeros(len(settings["a"])))
    settings["state"] = settings["a"] @ state + settings["b"] @ x
    return (settings["c"] @ state + settings["d"] @ x).astype("f4")


def flux(_: Library, x: Any, settings: dict[str, Any]) -> Any:
    side = math.isqrt(x.size // len(settings["windows"]))
    return x.reshape(len(x) // side, side, -1, side).sum(axis=(1, 3)).astype("f4")


def spots(library: Library, x: Any, settings: dict[str, Any]) -> Any:
    """The x of each spot. Its y is worked out too, since the stage gives it."""
    labels, _ = library.ndimage.label(x > settings["threshold"], library.np.ones((3, 3)))
    rows, columns = library.np.nonzero(labels)
    lit, weights = labels[rows, columns] - 1, x[rows, columns].astype("f8")
    sums = [library.np.bincount(lit, weights * factor) for factor in (columns, rows, 1)]
    return library.np.stack([sums[0] / sums[2], sums[1] / sums[2]])[0]
