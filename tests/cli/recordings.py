"""Recordings, made and read from docs/outputs.md alone."""

import struct
from dataclasses import dataclass

import numpy as np

MAGIC = b"\x89HRC\r\n\x1a\n"
TYPES = ["i1", "u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<u8", "<f4", "<f8", "<f2", "<c8", "<c16"]
HEAD = struct.Struct("<QqQQIII")
HEAD_BYTES = HEAD.size + 4
END = 0xFFFFFFFF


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

    def __bytes__(self):
        data = self.values.tobytes()
        lead = self.sequence, self.timestamp_ns, self.tag, self.omitted, self.flags
        return checked(HEAD.pack(*lead, self.values.size, crc32c(data))) + data


def header(dtype="<i2", shape=(5,), varies=False, version=1, epoch_ns=0, offset=0):
    """For plain numbers."""
    fields = struct.pack("<qIIII", epoch_ns, np.dtype(dtype).itemsize, varies, len(shape), 1)
    fields += struct.pack(f"<{len(shape)}Q", *shape)
    fields += struct.pack("<III", TYPES.index(dtype), offset, 5) + b"value"
    return checked(MAGIC + struct.pack("<II", version, 16 + len(fields) + 4) + fields)


def end_mark(count):
    return checked(HEAD.pack(count, 0, 0, 0, 0, END, 0))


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
        sequence, timestamp_ns, tag, omitted, flags, count, _ = HEAD.unpack_from(data, at)
        values = np.frombuffer(data, dtype, count, at + HEAD_BYTES)
        records.append(Record(sequence, values, timestamp_ns, tag, flags, omitted))
        assert data.startswith(bytes(records[-1]), at)
        at += HEAD_BYTES + values.nbytes
    return records
