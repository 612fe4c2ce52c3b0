"""CUDA streams, only to wait for an array's producer. Waiting for the GPU would wait for runs."""

import contextlib
import ctypes
import functools
import time
from collections import defaultdict
from collections.abc import Iterator

from ._errors import Error

NON_BLOCKING = 1
NOT_READY = 600
# After this many seconds, a wait sleeps between its polls.
SPIN = 0.001

# Streams that no thread is using, by GPU. They last as long as the process.
_idle: defaultdict[int, list[int]] = defaultdict(list)
# Where the driver writes a context that nobody reads.
_POPPED = ctypes.byref(ctypes.c_void_p())


@functools.cache
def _driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise Error(f"cannot use CUDA: {error}") from None


def _call(name: str, *arguments: object) -> bool:
    """False if the driver says that work is still under way."""
    status = getattr(_driver(), name)(*arguments)
    if status not in (0, NOT_READY):
        reason = ctypes.c_char_p(b"unknown error")
        _driver().cuGetErrorString(status, ctypes.byref(reason))
        raise Error(f"cannot wait for a GPU array: {name}: {(reason.value or b'').decode()}")
    return bool(status == 0)


@functools.cache
def _primary_context(gpu: int) -> ctypes.c_void_p:
    device, context = ctypes.c_int(), ctypes.c_void_p()
    _call("cuInit", 0)
    _call("cuDeviceGet", ctypes.byref(device), gpu)
    _call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    return context


def enter(gpu: int) -> None:
    """Makes the GPU this thread's current one until `leave`, as producers and streams need."""
    _call("cuCtxPushCurrent_v2", _primary_context(gpu))


def leave() -> None:
    _call("cuCtxPopCurrent_v2", _POPPED)


def drains_soon(stream: int) -> bool:
    """Whether the stream comes to have no work left, within `SPIN`."""
    handle, deadline = ctypes.c_void_p(stream), time.monotonic() + SPIN
    while not _call("cuStreamQuery", handle):
        if time.monotonic() > deadline:
            return False
    return True


@contextlib.contextmanager
def awaited(gpu: int) -> Iterator[int]:
    """Gives a stream, and on leaving waits for all that the stream has been told to wait for."""
    stream = ctypes.c_void_p()
    try:
        stream.value = _idle[gpu].pop()
    except IndexError:
        _call("cuStreamCreate", ctypes.byref(stream), NON_BLOCKING)
    assert stream.value is not None
    try:
        yield stream.value
        # Ctrl-C could not interrupt `cuStreamSynchronize`.
        if not drains_soon(stream.value):
            while not _call("cuStreamQuery", stream):
                time.sleep(SPIN / 10)
    finally:
        _idle[gpu].append(stream.value)
