"""The files that the docs' examples name, made up."""

import re
import sys

import numpy as np
from blocks import ROOT, blocks

sys.path.append(str(ROOT / "tests/cli"))
from instrument_files import lecroy
from pictures import fits, tiff
from support import npy_bytes

PULSES = np.load(ROOT / "examples/pulses.npy")
SMALL = np.full((3, 32, 32), 50, "u1")


def spots():
    """A Shack-Hartmann frame."""
    profile = np.exp(-(((np.arange(128) % 16 - 7.5) / 2) ** 2))
    return (1000 * np.outer(profile, profile)).astype("u2")


def traces(dtype, size):
    records = np.zeros((4, size), dtype)
    records[:, 100] = 9000
    return records.tobytes()


def oscilloscope_export():
    rows = [f"{n},0,0,{n % 5},0" for n in range(100)]
    return "\n".join(["X,CH1,CH2,CH3,CH4", "Sequence,Volt,Volt,Volt,Volt", *rows, ""]).encode()


def pipeline_file(path, node):
    return (
        f'connect = ["card -> find"]\n'
        f'[node]\ncard = {{ type = "file", path = "{path}" }}\nfind = {{ {node} }}\n'
    ).encode()


# By name, or by page and name where a page means another file.
SAMPLES = {
    "acquire": lambda: b"#!/bin/sh\nhead -c 480000 /dev/zero\n",
    "capture.raw": lambda: traces("<i2", 502),
    "capture.trc": lambda: lecroy(
        np.frombuffer(traces("<i2", 502), "<i2").reshape(4, -1), range(4)
    ),
    "control.npy": lambda: npy_bytes(np.ones((3, 8), "f4")),
    "cube.fits": lambda: fits() + fits(SMALL, extension=True, EXTNAME="SCI"),
    "dark.fits": lambda: fits(SMALL[0] // 10),
    "dark.npy": lambda: npy_bytes(np.zeros((480, 640), "u2")),
    "frames.npy": lambda: npy_bytes(np.stack([spots()] * 101)),
    "frames.raw": lambda: np.full((2, 480, 640), 50, "<u2").tobytes(),
    "pulses.npy": lambda: npy_bytes(PULSES),
    "reference.npy": lambda: npy_bytes(spots()),
    "remove_mean.hpp": (ROOT / "examples/03_own_stage.hpp").read_bytes,
    "scope.csv": oscilloscope_export,
    "slopes.npy": lambda: npy_bytes(np.ones((4, 8), "f4")),
    "stack.tiff": lambda: tiff(SMALL),
    "windows.csv": lambda: b"x,y,width,height\n0,0,16,16\n16,16,16,16\n",
    ("docs/reference/frames.md", "dark.npy"): lambda: npy_bytes(np.zeros((1024, 1024), "u1")),
    ("docs/reference/frames.md", "flat.npy"): lambda: npy_bytes(np.ones((1024, 1024), "u1")),
    ("docs/reference/frames.md", "frames.raw"): lambda: bytes(1572864),
    ("docs/reference/outputs.md", "frame.npy"): lambda: npy_bytes(
        np.array([[[1, 2.5], [np.nan, np.inf]]])
    ),
    ("docs/reference/outputs.md", "frames.toml"): lambda: pipeline_file(
        "frame.npy", 'type = "jsonl"'
    ),
    ("docs/reference/outputs.md", "record.toml"): lambda: pipeline_file(
        "pulses.npy", 'type = "recording", path = "run.hrec"'
    ),
    ("docs/getting-started.md", "job.toml"): lambda: next(
        block.text.encode() for block in blocks("toml") if block.page == "docs/getting-started.md"
    ),
    ("docs/reference/pipelines.md", "job.toml"): lambda: pipeline_file(
        "pulses.npy", 'type = "peaks", polarity = "negatve"'
    ),
}


def write_samples(folder, page, text):
    """Writes each sample that the text names, and those that a pipeline file names in turn."""
    for name in set(re.findall(r"[\w.]+", text)):
        if make := SAMPLES.get((page, name), SAMPLES.get(name)):
            (folder / name).write_bytes(make())
            (folder / name).chmod(0o644 if "." in name else 0o755)
            if name.endswith(".toml"):
                write_samples(folder, page, make().decode())
