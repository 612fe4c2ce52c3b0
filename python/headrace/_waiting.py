"""Waits that answer Ctrl-C. Python handles a signal only between two native calls."""

import atexit
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from ._errors import InputError
from ._unitless import check_unitless

T = TypeVar("T")

# The values of the core's `Status`.
OK, FULL, EMPTY, ENDED, FAILED, INVALID = range(6)
# The native module's answer to a record that must be converted or refused.
UNFIT = -1

SLICE = 0.05

_unfinished: set[threading.Event] = set()


def seconds(name: str, value: float | None) -> float:
    """Checks a length of time, for which None is for ever."""
    if value is None:
        return math.inf
    if type(value) is not float:
        check_unitless(f"`{name}`", value)
    if not value >= 0:
        raise InputError(f"`{name}` {value} is not a length of time; give 0 seconds or more")
    return float(value)


def slices(timeout: float | None) -> Iterator[float]:
    """The lengths of short waits that fill the timeout. There is at least one."""
    left = seconds("timeout", timeout)
    deadline = time.monotonic() + left
    while True:
        yield min(left, SLICE)
        left = deadline - time.monotonic()
        if left <= 0:
            return


def first_slice(timeout: float) -> float:
    """For a caller whose first wait seldom runs out, and which only then asks for the others."""
    length = seconds("timeout", timeout)
    return length if length < SLICE else SLICE


def later_slices(timeout: float | None) -> Iterable[float]:
    if timeout is None:
        return slices(None)
    return slices(timeout - SLICE) if timeout > SLICE else ()


def on_own_thread(call: Callable[[], T], meanwhile: Callable[[], object] = lambda: None) -> T:
    """Makes a call that cannot be cut short. After Ctrl-C it goes on, and its answer is dropped."""
    done = threading.Event()
    answers: list[T] = []
    errors: list[BaseException] = []
    is_wanted = True

    def work() -> None:
        _unfinished.add(done)
        try:
            answers.append(call())
        except BaseException as error:
            errors.append(error)
        if not is_wanted:
            answers.clear()
        done.set()
        _unfinished.discard(done)

    try:
        threading.Thread(target=work, name="headrace-call", daemon=True).start()
        # A signal that another thread receives does not end a wait.
        while not done.wait(SLICE):
            meanwhile()
        if errors:
            raise errors.pop()
        return answers.pop()
    finally:
        # A notebook keeps the traceback, and with it this frame, which must hold no run.
        is_wanted = False
        answers.clear()


@atexit.register
def _await_unfinished() -> None:
    """Gives a compiler the time to finish before the libraries under it are torn down."""
    deadline = time.monotonic() + 2
    for done in _unfinished.copy():
        done.wait(max(deadline - time.monotonic(), 0))
