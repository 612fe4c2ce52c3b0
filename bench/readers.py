"""Times each binary format through the command, beside raw input of the same records.

A compressed file is timed beside its library alone instead. Each time is the least of several, less
that for a file an eighth as long, which takes the start-up out. A ! marks a format that runs at
under half the other's speed. The exit status is 1 if a format gives other samples than raw input.
"""

import argparse
import functools
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from reader_cases import CASES, LENGTH, Array, Case, support

# The stage reads so few samples that the source sets the pace.
PIPELINE = """connect = ["in -> {real}pick -> out"]
run.backend = "cpu"
{formula}
node.pick = {{ type = "decimate", factor = {factor} }}
node.out = {{ type = "{sink}", path = "{out}", overwrite = true }}
[node.in]
type = "file"
path = "{name}"
shape = {length}
unpaced = true
{settings}
"""
REAL = 'node.real = { type = "formula", formula = "real(x) - imag(x)" }'
FACTOR = 4099
# Compressing is slow, and so is reading the result.
COMPRESSED_SHARE = 1 / 16


def prepare(
    folder: Path, name: str, settings: str, is_complex: bool, factor: int = FACTOR
) -> Callable[[], object]:
    """A run that reads `name`. It writes NAME.npy, or with a factor of 1 records "file"."""
    sink, out = ("recording", "file") if factor == 1 else ("npy", f"{name}.npy")
    pipeline = folder / f"{name}-{factor}.toml"
    pipeline.write_text(
        PIPELINE.format(
            real="real -> " * is_complex,
            formula=REAL * is_complex,
            factor=factor,
            sink=sink,
            out=out,
            name=name,
            length=LENGTH,
            settings=settings,
        )
    )

    def run() -> None:
        done = subprocess.run([support.BINARY, "run", pipeline], capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(done.stderr)

    return run


def runs_of(case: Case, counts: Array, folder: Path) -> list[Callable[[], object]]:
    """Writes the files, and returns the format's run and what it is compared with."""
    folder.mkdir()
    records = case.records(counts)
    records.tofile(folder / "raw")
    raw = f'dtype = "{records.dtype.name}"'
    is_complex = records.dtype.kind == "c"
    if case.write:
        (folder / "file").write_bytes(case.write(counts))
    else:
        prepare(folder, "raw", raw, False, 1)()
    own = prepare(folder, "file", case.settings, is_complex)
    other = prepare(folder, "raw", raw, is_complex)
    own()
    picked = records[:, ::FACTOR]
    if not np.array_equal(np.load(folder / "file.npy"), picked.real - picked.imag):
        sys.exit(f"{case.name} gives wrong samples")
    if case.library:
        room = np.ones(records.nbytes + 4096, "u1")
        other = functools.partial(case.library, bytes(folder / "file"), room)
    return [own, other]


def seconds_of(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def line_for(case: Case, noise: Array, megabytes: float, rounds: int) -> str:
    record_bytes = case.records(noise[:1]).nbytes
    count = int(megabytes * 2**20 * (COMPRESSED_SHARE if case.library else 1)) // record_bytes
    count = max(count, 16)
    counts = np.resize(noise, (count, LENGTH))
    with tempfile.TemporaryDirectory() as folder:
        runs = runs_of(case, counts, Path(folder, "long"))
        runs += runs_of(case, counts[: count // 8], Path(folder, "short"))
        long, short = np.min([[*map(seconds_of, runs)] for _ in range(rounds)], 0).reshape(2, 2)
    own, other = (count - count // 8) * record_bytes / (long - short) / 1e9
    beside = "library" if case.library else "raw"
    share = f"{own / other:.2f}{'!' if own < other / 2 else ''}"
    start_ms = (short[0] - (long[0] - short[0]) / 7) * 1e3
    return f"{case.name:32}{own:8.2f}{other:8.2f} {beside:8}{share:>6}{start_ms:10.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only formats whose names match")
    parser.add_argument("--megabytes", type=float, default=128, help="of records in a plain file")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    noise = np.random.default_rng(0).normal(2000, 30, (17, LENGTH)).astype("i2")
    print(f"{'format':32}{'GB/s':>8}{'beside':>8} {'':8}{'share':>6}{'start, ms':>10}")
    for case in CASES:
        if re.search(options.pattern, case.name):
            print(line_for(case, noise, options.megabytes, options.rounds), flush=True)


if __name__ == "__main__":
    main()
