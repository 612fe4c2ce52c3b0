"""Plugs a spectrum into a closed loop and swaps its controller, while the loop goes on.

The simulated mirror lags a frame, and has to cancel a large offset and a vibration.
"""

import itertools

import numpy as np

import headrace

RATE, LINE = 1024, 50  # frames a second, and the vibration in Hz


def loop(*, with_spectrum: bool = False, resonates: bool = False) -> headrace.Pipeline:
    pipeline = headrace.Pipeline()
    sensor = pipeline.add("sensor", "input", dtype="float32", shape=1)
    if resonates:
        turn = 2 * np.cos(2 * np.pi * LINE / RATE)
        sos = [[1, -0.95 * turn, 0.95**2, 1, -0.995 * turn, 0.995**2]]
        control = pipeline.add("control", "iir", sos=sos, along="records")
    else:
        control = pipeline.add("control", "formula", formula="x")
    pipeline.add("integrator", "integrator", gain=0.4)
    pipeline.connect(sensor, control, "integrator", pipeline.add("mirror", "output"))
    if with_spectrum:
        pipeline.connect(sensor, pipeline.add("spectrum", "fft", output="magnitude"), window=RATE)
        pipeline.connect("spectrum", pipeline.add("display", "output"), policy="drop")
    return pipeline


with headrace.Run(loop()) as run:
    sensor, commands = run.writer("sensor"), iter(run.reader("mirror"))
    frames, mirror = itertools.count(), np.zeros(1)

    def steer(seconds: int) -> float:
        """Returns the largest error that the sensor has seen."""
        global mirror
        errors = []
        for frame in itertools.islice(frames, seconds * RATE):
            errors.append(100 + np.sin(2 * np.pi * LINE * frame / RATE) + mirror)
            sensor.push(errors[-1])
            mirror = next(commands).values
        return float(np.abs(errors).max())

    print(f"closing the loop: errors of up to {steer(1):.0f}")
    print("spectrum from record", run.rewire(loop(with_spectrum=True)))
    steer(1)
    display = iter(run.reader("display"))
    before = next(display).values
    print(f"a line at {before.argmax()} Hz")

    print("resonator from record", run.rewire(loop(with_spectrum=True, resonates=True)))
    # An integrator that had started anew would let the offset of 100 through again.
    print(f"across the swap: errors of up to {steer(2):.0f}")
    next(display)
    print(f"the line falls by {20 * np.log10(before[LINE] / next(display).values[LINE]):.0f} dB")
