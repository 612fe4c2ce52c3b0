"""Compressed folders. The programs share most of their code, and so do the kernels, which zstd's
long window finds. A pack brings its own zstd."""

import os
import shutil
import subprocess
from pathlib import Path

MIB = 2**20
OWN_ZSTD = Path(__file__).resolve().with_name("zstd")
ZSTD = OWN_ZSTD if OWN_ZSTD.exists() else "zstd"


def write(archive: Path, folder: Path, names: list[str], level: int = 12) -> None:
    compress = f"'{ZSTD}' -{level} --long=27 -T0"
    subprocess.run(
        ["tar", "-c", "-I", compress, "-f", archive, "-C", folder, "--null", "-T", "-"],
        input="\0".join(names).encode(),
        check=True,
    )


def unpack(archive: Path, folder: Path) -> None:
    """The files are new, and private to the running user, as a kernel cache's must be."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    flags = ["--touch", "--no-same-owner", "--no-same-permissions"]
    subprocess.run(
        ["tar", "-x", "-I", f"'{ZSTD}'", "-f", archive, "-C", folder, *flags],
        umask=0o077,
        check=True,
    )


def files_in(folder: Path) -> list[str]:
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def write_newest(archive: Path, folder: Path, names: list[str], limit: int) -> int:
    """Takes as many of the newest files as fit `limit` bytes, and returns their number."""
    names = sorted(names, key=lambda name: (folder / name).stat().st_mtime, reverse=True)
    while True:
        write(archive, folder, names)
        size = archive.stat().st_size
        if size <= limit or not names:
            return len(names)
        del names[max(0, int(0.95 * len(names) * limit / size)) :]


def empty(folder: Path) -> Path:
    if os.path.lexists(folder):
        shutil.rmtree(folder)
    folder.mkdir(0o700, parents=True)
    return folder
