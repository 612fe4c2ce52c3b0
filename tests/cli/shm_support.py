"""Peers for a run's shared memory: one through the C library, and one that writes the layout."""

import ctypes
import mmap
import os
import socket
import struct
from ctypes import POINTER, byref, c_char, c_char_p, c_int64, c_uint32, c_uint64, c_void_p
from unittest import mock

import numpy as np
from support import BINARY, WAIT_LIMIT, FileCase, read_until

LIBRARY = ctypes.CDLL(str(BINARY.parents[1] / "lib/libheadrace_shm.so"))
LIBRARY.headrace_shm_error.restype = c_char_p
OK, TIMEOUT, ENDED, FAILED, INVALID = range(5)
LONG = WAIT_LIMIT * 10**9


def members(kind, names):
    return [(name, kind) for name in names.split()]


class Column(ctypes.Structure):
    _fields_ = [("name", c_char * 52), ("dtype", c_char * 12), ("offset", c_uint32)]


class Format(ctypes.Structure):
    _fields_ = [
        *members(c_uint32, "rows columns varies depth element_bytes field_count"),
        ("fields", POINTER(Column)),
    ]


class Result(ctypes.Structure):
    _fields_ = [
        ("values", c_void_p),
        *members(c_uint64, "count sequence tag timestamp_ns version omitted"),
        ("flags", c_uint32),
    ]


LIBRARY.headrace_shm_format.restype = POINTER(Format)


def error():
    return LIBRARY.headrace_shm_error().decode()


class Peer:
    """`status` is that of the attach."""

    def __init__(self, role, name, *arguments, timeout):
        self.handle = c_void_p()
        attach = getattr(LIBRARY, f"headrace_shm_attach_{role}")
        self.status = attach(byref(self.handle), name.encode(), *arguments, c_int64(timeout))

    def call(self, name, *arguments):
        return getattr(LIBRARY, f"headrace_shm_{name}")(self.handle, *arguments)

    def detach(self):
        self.call("detach")
        self.handle = c_void_p()

    def claim(self, timeout=LONG):
        self.slot = c_void_p()
        return self.call("claim", byref(self.slot), c_int64(timeout))

    def publish(self, tag=0, timestamp=0, flags=0):
        return self.call("publish", c_uint64(tag), c_int64(timestamp), flags)

    def send(self, *records, **metadata):
        for record in records:
            assert self.claim() == OK, error()
            ctypes.memmove(self.slot, record.tobytes(), record.nbytes)
            assert self.publish(**metadata) == OK, error()

    def take(self, timeout=LONG):
        """Sets `result`, and `values` to a structured array."""
        result = POINTER(Result)()
        status = self.call("take", byref(result), c_int64(timeout))
        if status == OK:
            self.result = Result.from_buffer_copy(result[0])
            form = self.call("format")[0]
            fields = form.fields[: form.field_count]
            dtype = {
                "names": [field.name.decode() for field in fields],
                "formats": [field.dtype.decode() for field in fields],
                "offsets": [field.offset for field in fields],
                "itemsize": form.element_bytes,
            }
            content = ctypes.string_at(self.result.values, self.result.count * form.element_bytes)
            self.values = np.frombuffer(content, dtype)
        return status


MAGIC = 0x6D687372
# The offsets that docs/internals/formats.md gives.
WORDS = {"published": 0, "lost": 8, "closed": 16, "released": 128, "taken": 136}
WORDS |= {"number": 384, "timestamp": 400}


class RawPeer:
    """Announces records of 5 int16. Without a `refusal`, it has the ring in `memory`."""

    def __init__(self, connection, role=1, version=3):
        self.connection = connection
        connection.send(struct.pack("5I12s", MAGIC, version, role, 1, 5, b"int16"))
        reply, self.files, _, _ = socket.recv_fds(connection, 8192, 1)
        self.refusal = reply[8:256].rstrip(b"\0").decode()
        if self.files:
            self.memory = mmap.mmap(self.files[0], 0)

    def write(self, **words):
        view = np.frombuffer(self.memory, np.uint64)
        for name, value in words.items():
            view[WORDS[name] // 8] = value


class ShmCase(FileCase):
    """Each test's names lie in its own folder."""

    def setUp(self):
        super().setUp()
        self.enter(mock.patch.dict(os.environ, HEADRACE_SHM_DIR=str(self.folder / "shm")))

    def enter(self, context):
        self.addCleanup(context.__exit__, None, None, None)
        return context.__enter__()

    def attach(self, *arguments, timeout, expect):
        peer = Peer(*arguments, timeout=timeout)
        self.addCleanup(peer.detach)
        self.assertEqual(peer.status, expect, error())
        return peer

    def producer(self, name="x", dtype="int16", shape=(1, 5), timeout=LONG, expect=OK):
        return self.attach("producer", name, dtype.encode(), *shape, timeout=timeout, expect=expect)

    def consumer(self, name="y", timeout=LONG, expect=OK):
        return self.attach("consumer", name, timeout=timeout, expect=expect)

    def make_socket(self):
        made = self.enter(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        made.settimeout(WAIT_LIMIT)
        return made

    def connect(self, name="x"):
        connection = self.make_socket()
        connection.connect(str(self.folder / "shm" / name))
        return connection

    def raw_peer(self, name="x", **hello):
        peer = RawPeer(self.connect(name), **hello)
        for file in peer.files:
            self.addCleanup(os.close, file)
        return peer

    def await_line(self, process, text):
        return read_until(process.stderr.fileno(), lambda seen: text.encode() in seen).decode()

    def await_rows(self, process, rows):
        return read_until(process.stdout.fileno(), lambda seen: seen.count(b"\n") > rows)

    def start_waiting(self, *arguments, **options):
        """Starts a run with small rings, and returns once it waits for a peer."""
        process = self.start(*arguments, "--depth", 4, **options)
        self.await_line(process, "waiting for a")
        return process

    def start_feed(self, *arguments):
        return self.start(*arguments, command="feed", backend="")

    def feed(self, *arguments):
        return self.finish(self.start_feed(*arguments))
