"""One line that shows how far long work has come, in a terminal or a notebook."""

import os
import sys
import time
from typing import Self

# Shorter work shows nothing.
DELAY = 1.0
INTERVAL = 0.2
BAR = 24


def is_watched() -> bool:
    if sys.stderr is None or os.environ.get("HEADRACE_PROGRESS") == "0":
        return False
    return type(sys.stderr).__module__.startswith("ipykernel") or sys.stderr.isatty()


class Progress:
    """Leaving its `with` block clears the line."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._start = time.monotonic()
        self._due = self._start + DELAY
        self._width = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            self._write("")

    def is_due(self) -> bool:
        return time.monotonic() >= self._due and is_watched()

    def show(self, done: int | None = None, total: int | None = None) -> bool:
        """False if it is not the time to."""
        if not self.is_due():
            return False
        self._due = time.monotonic() + INTERVAL
        seconds = time.monotonic() - self._start
        line = f"{self._what}: {seconds:.0f} s"
        if done is not None:
            line = f"{done:,} {self._what}, {done / seconds:,.0f}/s"
        if done and total:
            share = min(done / total, 1)
            bar = "#" * int(share * BAR)
            line = f"{share:4.0%} [{bar:{BAR}}] {line}, {seconds / share - seconds:.0f} s left"
        self._write(line)
        return True

    def _write(self, line: str) -> None:
        # A notebook knows no code that clears a line.
        print(f"\r{line:{self._width}}\r", end="", file=sys.stderr, flush=True)
        self._width = len(line)
