"""Writes the simulated signals and frames that examples 22 to 26 read."""

from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent


def tones() -> None:
    """Two steady lines, and a third that drifts upward."""
    time = np.arange(96 * 512)
    turns = np.array([0.125 * time, 0.3 * time, (0.17 + 0.05 * time / len(time)) * time])
    trace = np.array([40, 4, 20]) @ np.sin(2 * np.pi * turns)
    trace += np.random.default_rng(1).normal(0, 8, len(time))
    np.save(FOLDER / "tones.npy", np.round(trace).astype(np.int8).reshape(96, -1))


def decays() -> None:
    """A detector's signal, with pulses of two heights that pile up."""
    random = np.random.default_rng(1)
    time = np.arange(32 * 1000)
    starts = np.cumsum(random.integers(70, 170, 250))
    heights = np.where(np.arange(len(starts)) % 5 < 3, 1170, 1330)
    trace = random.normal(200, 8, len(time))
    for start, height in zip(starts, heights, strict=True):
        trace[start:] += height * np.exp((start - time[start:]) / 300)
    np.save(FOLDER / "decays.npy", np.round(trace).astype(np.int16).reshape(32, -1))


def transponders() -> None:
    """A receiver's bytes, with three messages. The second starts on a seam of two records."""
    random = np.random.default_rng(1)
    signal = random.normal(0, 1, 2 * 3448).view(complex)
    for start in 400, 1720, 2900:
        pulses = np.r_[0, 2, 7, 9, 16 + 2 * np.arange(112) + random.integers(0, 2, 112)]
        signal[start + pulses] += 60 * np.exp(0.3j * pulses)
    np.round(signal.view(float) + 127).astype(np.uint8).tofile(FOLDER / "transponders.cu8")


def atoms() -> None:
    """Frames of 4 x 4 traps, 8 pixels apart. Frame n leaves each (n + 2)th trap empty."""
    light = np.exp(-((np.arange(8) - 4.0) ** 2) / 2)
    filled = np.array([np.arange(16) % (n + 2) != 0 for n in range(4)]).reshape(4, 4, 4)
    frames = np.random.default_rng(1).poisson(10 + 60 * np.kron(filled, np.outer(light, light)))
    np.save(FOLDER / "atoms.npy", frames.astype(np.uint8))
    rows = [f"{x},{y},5,5\n" for y in range(2, 32, 8) for x in range(2, 32, 8)]
    (FOLDER / "traps.csv").write_text("x,y,width,height\n" + "".join(rows))


tones()
decays()
transponders()
atoms()
