"""A tip-tilt loop that rejects a vibration line, with a simulated mirror that lags a frame.

It needs matplotlib, and draws how much the loop leaves of each frequency into rejection.svg.
"""

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import headrace

RATE, LINE, FRAMES = 1000, 50, 1000  # frames a second, the vibration in Hz, frames in a period


def peak_at(hertz: float, height: float, radius: float = 0.995) -> list[list[float]]:
    """A section that multiplies the loop's gain near one frequency."""
    turn, zeros = 2 * np.cos(2 * np.pi * hertz / RATE), 1 - (1 - radius) * height
    return [[1, -zeros * turn, zeros**2, 1, -radius * turn, radius**2]]


def rejection(sos: list[list[float]]) -> NDArray[np.float64]:
    """Shakes the spot at all frequencies, and compares what the sensor sees with that, in dB."""
    pipeline = headrace.Pipeline()
    pipeline.connect(
        pipeline.add("sensor", "input", dtype="float32", shape=2),
        pipeline.add("resonator", "iir", sos=sos, along="records"),
        pipeline.add("control", "pid", kp=0.1, ki=0.4, min=-20, max=20, slew=10),
        pipeline.add("mirror", "output", park=0),
    )
    shaking = np.random.default_rng(1).normal(size=(FRAMES, 2))
    seen, mirror = np.zeros_like(shaking), np.zeros(2)
    with headrace.Run(pipeline) as run:
        sensor, commands = run.writer(), iter(run.reader())
        for frame in list(range(FRAMES)) * 3:
            seen[frame] = shaking[frame] + mirror
            sensor.push(seen[frame])
            mirror = next(commands).values
    left: NDArray[np.float64] = np.abs(np.fft.rfft(seen[:, 0]) / np.fft.rfft(shaking[:, 0]))
    return 20 * np.log10(left[1:])


figure = Figure(layout="constrained")
axes = figure.add_subplot(xlabel="Hz", ylabel="what is left of a vibration, dB", xscale="log")
for name, sos in ("pid alone", peak_at(LINE, 1)), ("with a resonator", peak_at(LINE, 10)):
    decibels = rejection(sos)
    print(f"{name}: {decibels[LINE * FRAMES // RATE - 1]:.0f} dB at {LINE} Hz")
    axes.plot(np.fft.rfftfreq(FRAMES, 1 / RATE)[1:], decibels, label=name)
axes.legend()
axes.grid()
figure.savefig("rejection.svg")
