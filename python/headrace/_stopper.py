"""The ways in which a run ends. None holds a lock, so a signal's handler may call any of them."""

import contextlib
import os
import sys
import warnings

from . import _native
from ._errors import Error
from ._log import Log
from ._waiting import slices

STOP_TIMEOUT = 0.1


class Stopper:
    """Stops a run, and holds what must outlast it: the borrowed arrays, and the log."""

    def __init__(
        self, run: _native.Run, zero_copy_ends: list[_native.InputEnd], log: Log | None
    ) -> None:
        self._run = run
        self._zero_copy_ends = zero_copy_ends
        self._log = log
        self._process = os.getpid()
        self._is_outcome_known = False  # the program knows how the run has ended
        self._is_abandoned = False

    def raise_if_failed(self) -> None:
        try:
            self._run.raise_if_failed()
        except Error:
            self._is_outcome_known = True
            raise

    def stop(self, timeout: float = STOP_TIMEOUT, wait_limit: float | None = None) -> None:
        """Raises the run's error. After Ctrl-C or `wait_limit`, the stop goes on by itself."""
        stop = _native.Stop(self._run, timeout)
        if not any(stop.wait(wait) for wait in slices(wait_limit)):
            return
        self._is_outcome_known = True
        for end in self._zero_copy_ends:
            end.release()
        if self._log is not None:
            self._log.close()
        self._run.raise_if_failed()

    def finish(self) -> None:
        """Answers the records of closed inputs, stops, and warns of what that left undone."""
        was_known = self._is_outcome_known
        self._drain_and_stop(None)
        for line in [] if was_known else self._run.unfinished():
            warnings.warn(line.decode(errors="backslashreplace"), RuntimeWarning, stacklevel=3)

    def finish_without_raising(self, error: BaseException | None) -> None:
        """As `finish`, where nothing may be raised: no caller is left, or `error` is in flight."""
        if os.getpid() != self._process or self._is_abandoned:
            return
        if self._is_outcome_known or not isinstance(error, SystemExit | None):
            with contextlib.suppress(Error):
                self._drain_and_stop(error)
            return
        try:
            self.finish()
        except Error as failure:
            warnings.warn(f"the run has failed: {failure}", RuntimeWarning, stacklevel=3)

    def finalize(self) -> None:
        """For when nothing refers to the run any more, or the interpreter exits."""
        # At a prompt, the last error is not one that ends the program.
        last = None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)
        self.finish_without_raising(last if isinstance(last, KeyboardInterrupt) else None)

    def abandon(self) -> None:
        """For a run whose results nobody wants. A slow stage is left to finish by itself."""
        self._is_abandoned = True
        with contextlib.suppress(Error):
            self.stop(0, wait_limit=STOP_TIMEOUT)

    def _drain_and_stop(self, error: BaseException | None) -> None:
        try:
            if not isinstance(error, KeyboardInterrupt):
                any(self._run.drain(wait) for wait in slices(None))
        except BaseException:
            with contextlib.suppress(Error):
                self.stop()
            raise
        self.stop()
