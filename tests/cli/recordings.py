"""Recordings, made and read from docs/internals/formats.md alone."""

import struct
from dataclasses import dataclass

import numpy as np

MAGIC = b"\x89HRC\r\n\x1a\n"
TYPES = ["i1", "u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f4", "<f8", "<f2", "<c8", "<c16"]
HEAD = struct.Struct("<QQqQQIII")
HEAD_BYTES = HEAD.size + 4
END = 0xFFFFFFFF

# Users have stored such files, so these bytes never change, and every release must open them.
VERSION_1 = bytes.fromhex(
    # The header.
    "894852430d0a1a0a 01000000 45000000 00002a36fe9c9717 02000000 00000000 01000000 01000000"
    "0300000000000000 02000000 00000000 05000000 76616c7565 d8f222d2"
    # Record 7.
    "0700000000000000 e803000000000000 ab00000000000000 0000000000000000"
    "00010000 03000000 1390d3ff 0ae423d2 00000500ffff"
    # Record 9.
    "0900000000000000 b80b000000000000 cd00000000000000 0000000000000000"
    "01000000 03000000 e1055f7c 11dc8f11 010006000000"
    # The end mark.
    "0200000000000000 0000000000000000 0000000000000000 0000000000000000"
    "00000000 ffffffff 00000000 57385edb"
)


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (crc & 1) * 0x82F63B78
    return crc ^ 0xFFFFFFFF


def checked(data):
    return data + struct.pack("<I", crc32c(data))


@dataclass
class Record:
    sequence: int
    values: np.ndarray
    timestamp_ns: int = 0
    tag: int = 0
    flags: int = 0
    omitted: int = 0
    version: int = 0

    def __bytes__(self):
        data = self.values.tobytes()
        lead = self.version, self.sequence, self.timestamp_ns, self.tag, self.omitted, self.flags
        return checked(HEAD.pack(*lead, self.values.size, crc32c(data))) + data


def header(dtype="<i2", shape=(5,), varies=False, version=2, epoch_ns=0, offset=0):
    """For plain numbers."""
    fields = struct.pack("<qIIII", epoch_ns, np.dtype(dtype).itemsize, varies, len(shape), 1)
    fields += struct.pack(f"<{len(shape)}Q", *shape)
    fields += struct.pack("<III", TYPES.index(dtype), offset, 5) + b"value"
    return checked(MAGIC + struct.pack("<II", version, 16 + len(fields) + 4) + fields)


def end_mark(count):
    return checked(HEAD.pack(0, count, 0, 0, 0, 0, END, 0))


def recording(records, **form):
    return header(**form) + b"".join(map(bytes, records)) + end_mark(len(records))


def length_of_header(data):
    return struct.unpack_from("<I", data, 12)[0]


def records_in(data, dtype="<i2"):
    """Of a whole recording, all of whose checks must hold."""
    at = length_of_header(data)
    assert checked(data[: at - 4]) == data[:at]
    records = []
    while data[at:] != end_mark(len(records)):
        version, sequence, timestamp_ns, tag, omitted, flags, count, _ = HEAD.unpack_from(data, at)
        values = np.frombuffer(data, dtype, count, at + HEAD_BYTES)
        records.append(Record(sequence, values, timestamp_ns, tag, flags, omitted, version))
        assert data.startswith(bytes(records[-1]), at)
        at += HEAD_BYTES + values.nbytes
    return records
