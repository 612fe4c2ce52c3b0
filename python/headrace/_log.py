"""Hands a run's log to a Python function, so that the run's own threads never need the GIL."""

import contextlib
import socket
import threading
import traceback
from collections.abc import Callable


class Log:
    def __init__(self, callback: Callable[[str], object]) -> None:
        if not callable(callback):
            raise TypeError("`log` must be a function that takes a line")
        self.socket, lines = socket.socketpair()
        lines.setblocking(True)
        self.socket.setblocking(True)
        self._thread = threading.Thread(
            target=_deliver, args=(lines, callback), name="headrace-log", daemon=True
        )
        self._thread.start()

    def close(self, timeout: float = 5) -> None:
        """Waits for the lines that are on their way."""
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)
        self.socket.close()
        if threading.current_thread() is not self._thread:
            self._thread.join(timeout)


def _deliver(lines: socket.socket, callback: Callable[[str], object]) -> None:
    with lines, lines.makefile(encoding="utf-8", errors="backslashreplace") as text:
        for line in text:
            try:
                callback(line.removesuffix("\n"))
            except Exception:
                traceback.print_exc()
