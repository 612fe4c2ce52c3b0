"""Keeps a stage's C++ source in a header, which is how the compilers get it."""

import atexit
import functools
import hashlib
import os
import re
import shutil
import stat
import tempfile
from pathlib import Path

from ._errors import InputError


class Source:
    """A header whose name depends only on its text, since a cached kernel's key has the path."""

    def __init__(self, text: str) -> None:
        self._content = text.encode(errors="replace")
        name = hashlib.sha256(self._content).hexdigest()[:32] + ".hpp"
        try:
            self.path = _checked_private(_cache_folder().resolve()) / "sources" / name
            self.write()
        except (OSError, RuntimeError):
            self.path = _private_folder() / name
            self.write()

    def write(self) -> None:
        """Writes the file unless it is intact, as the cache may be deleted at any time."""
        folder = self.path.parent
        for part in folder.parent, folder:
            part.mkdir(0o700, parents=True, exist_ok=True)
        if not _is_own(folder):
            raise PermissionError(f"{folder} is another user's")
        folder.chmod(0o700)
        if self.path.is_file() and _is_own(self.path) and self.path.read_bytes() == self._content:
            return
        # Renamed into place, so that other processes never see a partial file.
        with tempfile.NamedTemporaryFile(dir=self.path.parent, delete=False) as draft:
            draft.write(self._content)
        Path(draft.name).replace(self.path)

    def explain(self, error: InputError) -> InputError:
        """The error, with any place in the header given as a line of the source."""
        message = str(error)
        place = re.search(re.escape(str(self.path)) + r":(\d+)", message)
        if place is None:
            return error
        number = int(place[1])
        explained = InputError(message.replace(place[0], f"line {number} of `source`"))
        explained.node, explained.setting = error.node, error.setting
        for line in self._content.splitlines()[number - 1 : number]:
            explained.add_note(f"{number:5} | {line.decode()}")
        return explained


def get_include() -> str:
    """The folder that holds `headrace/stage.hpp`, to give to an editor or a compiler with `-I`."""
    package = Path(__file__).resolve().parent
    # A package in a build folder consists of links into the checkout.
    installed, in_checkout = package / "include", package.parents[1] / "include"
    return str(installed if installed.is_dir() else in_checkout)


def _is_own(path: Path) -> bool:
    return path.lstat().st_uid == os.geteuid()


def _checked_private(folder: Path) -> Path:
    """The folder, unless another user could replace the code that is kept in it."""
    if folder.exists():
        status = folder.stat()
        is_open = status.st_mode & 0o022 and not status.st_mode & stat.S_ISVTX
        if is_open or status.st_uid not in (0, os.geteuid()):
            raise PermissionError(f"others can write to {folder}")
    return folder


def _cache_folder() -> Path:
    if own := os.environ.get("HEADRACE_CACHE_DIR"):
        return Path(own)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "headrace")


@functools.cache
def _private_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="headrace-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder).resolve()
