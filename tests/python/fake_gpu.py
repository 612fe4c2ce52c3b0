"""A GPU that is not there: a DLPack producer and a CUDA driver, over the host's memory."""

import contextlib
import sys
from collections import defaultdict
from types import SimpleNamespace
from unittest import mock

import numpy as np

from headrace import _pipeline, _streams

NOT_READY = 600
CURRENT_STREAM = 7


class Driver:
    """A stream's work is done only once somebody has waited for that stream."""

    def __init__(self):
        self.streams = {}
        self.contexts = []

    def cuInit(self, flags):
        return 0

    def cuDeviceGet(self, device, number):
        device._obj.value = number
        return 0

    def cuDevicePrimaryCtxRetain(self, context, device):
        context._obj.value = 1000 + device.value
        return 0

    def cuCtxPushCurrent_v2(self, context):
        self.contexts.append(context.value)
        return 0

    def cuCtxPopCurrent_v2(self, context):
        context._obj.value = self.contexts.pop()
        return 0

    def cuStreamCreate(self, stream, flags):
        assert self.contexts and flags == 1
        stream._obj.value = 2**40 + len(self.streams)
        self.streams[stream._obj.value] = []
        return 0

    def cuStreamQuery(self, stream):
        if not self.streams[stream.value]:
            return 0
        self.streams[stream.value].pop(0)()
        return NOT_READY


class Array:
    """Its values are wrong until the stream that it was exported to has been waited for."""

    def __init__(self, values, device=(2, 0)):
        self.memory = values
        self.device = device
        self.final = values.copy()
        values[...] = 0

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, *, stream):
        driver = _streams._driver()
        assert driver.contexts == [1000 + self.device[1]]
        driver.streams[stream].append(lambda: np.copyto(self.memory, self.final))
        return self.memory.__dlpack__()


class LibraryArray(Array):
    """One that can copy and convert itself."""

    def copy(self):
        return LibraryArray(self.final.copy(), self.device)

    def astype(self, dtype):
        return LibraryArray(self.final.astype(dtype), self.device)


class CupyArray(Array):
    """Work on its library's current stream makes its values, in that many steps."""

    def __init__(self, values, steps):
        super().__init__(values)
        self.is_ordered = False
        self.work = _streams._driver().streams.setdefault(CURRENT_STREAM, [])
        self.work += [lambda: None] * (steps - 1) + [lambda: np.copyto(self.memory, self.final)]

    def __dlpack__(self, *, stream):
        if stream == -1:
            return self.memory.__dlpack__()
        self.is_ordered = True
        return super().__dlpack__(stream=stream)


def fake_cupy():
    stream = SimpleNamespace(ptr=CURRENT_STREAM)
    cupy = SimpleNamespace(
        ndarray=CupyArray, cuda=SimpleNamespace(get_current_stream=lambda: stream)
    )
    return mock.patch.dict(sys.modules, cupy=cupy)


@contextlib.contextmanager
def fake_gpu():
    """While it lasts, what is meant for a GPU runs on the CPU."""
    driver = Driver()
    plain_table = _pipeline.plain_table
    stand_ins = {("buffers", b"gpu"): b"host", ("backend", b"cuda"): b"cpu"}

    def on_the_cpu(owner, settings):
        table = plain_table(owner, settings)
        return table | {key: new for (key, old), new in stand_ins.items() if table.get(key) == old}

    with (
        mock.patch.object(_streams, "_driver", lambda: driver),
        mock.patch.object(_streams, "_primary_context", _streams._primary_context.__wrapped__),
        mock.patch.object(_streams, "_idle", defaultdict(list)),
        mock.patch.object(_pipeline, "plain_table", on_the_cpu),
    ):
        yield driver
