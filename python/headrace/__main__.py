"""Becomes the `headrace` command that the wheel holds, or says what the build had to leave out."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from . import _nvrtc

PACKAGE = Path(__file__).parent


def missing_parts() -> str:
    """What this installation lacks, and how to get it. Empty if it lacks nothing."""
    listed = PACKAGE / "missing.txt"
    rows = [line.split("\t") for line in listed.read_text().splitlines()] if listed.exists() else []
    if not rows:
        return ""
    packages = dict.fromkeys(name for _, names in rows for name in names.split())
    return (
        f"headrace: this installation lacks {', '.join(part for part, _ in rows)}.\n"
        "To get them, install a wheel that ./dev package has built. Or install these packages, or\n"
        "your system's equivalents, and repeat pip install with --force-reinstall --no-cache-dir:\n"
        f"  sudo apt install {' '.join(packages)}"
    )


def main() -> NoReturn:
    command = PACKAGE / "bin/headrace"
    if not command.exists():
        sys.exit(missing_parts() or "headrace: only a package that pip has built holds the command")
    if sys.argv[1:2] == ["doctor"] and (missing := missing_parts()):
        print(missing, file=sys.stderr, flush=True)
    _nvrtc.announce_wheels()
    # Python ignores these, which the command would inherit.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(command, ["headrace", *sys.argv[1:]])


if __name__ == "__main__":
    main()
