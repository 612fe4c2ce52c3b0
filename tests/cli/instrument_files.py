"""Writes instruments' own formats. Stored samples are arrays, whose type gives the byte order."""

import struct

import numpy as np

# A sample is stored * GAIN + OFFSET, wherever a format has a scale.
GAIN, OFFSET = 0.25, -3.0


def order_of(array):
    return ">" if array.dtype.byteorder == ">" else "<"


def filled(size, order, fields):
    """`fields` has a struct format and its values for each offset."""
    block = bytearray(size)
    for at, (form, *values) in fields.items():
        struct.pack_into(order + form, block, at, *values)
    return bytes(block)


def lecroy(segments, times=(), *, old=False, prefix=None, text=b"", ris=0, second=None, more=None):
    """`more` overrides fields of the descriptor. `old` is the template 1_0."""
    order = order_of(segments)
    table = b"".join(struct.pack(order + "2d", time, -1e-7) for time in times)
    extra = b"" if second is None else second.tobytes()
    valid = ("2i", 0, segments.size - 1)
    fields = {0: ("16s16s", b"WAVEDESC", b"LECROY_1_0" if old else b"LECROY_2_3")}
    fields[32] = ("2h", segments.itemsize - 1, order == "<")
    if old:
        fields |= {36: ("5i", 320, len(text), len(table), segments.nbytes, len(extra)), 100: valid}
        fields |= {108: ("i", len(segments)), 120: ("2f", GAIN, -OFFSET), 134: ("fd", 0.5, -1)}
        fields |= {154: ("48s48s", b"V", b"S")}
    else:
        fields |= {36: ("8i", 346, len(text), 0, len(table), ris, 0, segments.nbytes, len(extra))}
        fields |= {124: valid, 144: ("i", len(segments)), 156: ("2f", GAIN, -OFFSET)}
        fields |= {172: ("2hfd", 8, len(segments), 0.5, -1), 196: ("48s48s", b"V", b"S")}
    body = filled(320 if old else 346, order, fields | (more or {}))
    body += text + table + b"\x55" * ris + segments.tobytes() + extra
    return (b"#9%09d" % len(body) if prefix is None else prefix) + body


def isf(samples, *, short=False, text=False, name="Ch1", points="Y", more=""):
    words = "WFMPRE BYT_NR ENCDG BN_FMT BYT_OR WFID NR_PT PT_FMT XUNIT XINCR YMULT YOFF YZERO CURVE"
    if short:
        words = "WFMP BYT_N ENC BN_F BYT_O WFI NR_P PT_F XUN XIN YMU YOF YZE CURV"
    lead, *keywords, curve = words.split()
    kind = {"i": "RI", "u": "RP", "f": "FP"}[samples.dtype.kind]
    order = "MSB" if order_of(samples) == ">" else "LSB"
    values = [samples.itemsize, "ASC" if text else "BIN", kind, order, f'"{name}, #1; :CURVE 2"']
    values += [samples.size, points, '"s"', "500.0E-3", GAIN, "4.0E+0", OFFSET + 4 * GAIN]
    fields = ";".join(f"{key} {value}" for key, value in zip(keywords, values, strict=True))
    head = f":{lead}:{fields};{more}:{curve} ".encode()
    if text:
        return head + ",".join(map(str, samples.ravel())).encode()
    return head + b"#%d%d" % (len(str(samples.nbytes)), samples.nbytes) + samples.tobytes()


def wfm(frames, version=3, *, charge=2, spare=0, named=b"", more=None):
    """Frame i is triggered 0.75 i seconds after the first. `charge` and `spare` count samples."""
    order, width = order_of(frames), frames.itemsize
    values, times, stamp = {1: (166, 478, 766), 2: (168, 480, 768), 3: (168, 488, 784)}[version]
    stored = np.pad(frames, ((0, 0), (charge, charge + spare)), constant_values=99)
    edges = np.cumsum([0, charge, frames.shape[1], charge, spare]) * width
    curve = struct.pack(order + "10x5I", *edges)
    stamps = [
        struct.pack(order + "12xdI", fraction, 1_800_000_000 + int(second))
        for second, fraction in (divmod(0.5 + 0.75 * i, 1) for i in range(len(frames)))
    ]
    tables = stamps[0] + curve + b"".join(stamps[1:]) + curve * (len(frames) - 1)
    first = stamp + len(tables)
    form = ["i2", "i4", "u4", "u8", "f4", "f8", "u1", "i1"].index(frames.dtype.str[1:])
    fields = {0: ("10s", (b"\x0f" if order == "<" else b"\xf0") * 2 + b":WFM#00%d" % version)}
    fields |= {11: ("IBI", first + stored.nbytes + 8 - 15, width, first), 122: ("I", 2)}
    fields |= {72: ("I", len(frames) - 1), values: ("2d4xc", GAIN, OFFSET, b"V")}
    fields |= {values + 72: ("I", form), times: ("2d4xc", 0.5, -1, b"s")}
    head = filled(stamp, order, fields | (more or {}))
    return head + tables + stored.astype(frames.dtype).tobytes() + bytes(8) + named


def keysight(waveforms, cookie=b"AG10", header=140):
    """A waveform is a label, a segment's number, and samples by kind of buffer."""
    wide = cookie.endswith(b"03")
    body = b""
    for label, segment, buffers in waveforms:
        fields = {0: ("3I", header, 1, len(buffers)), 32: ("2d2I", 0.5, -1, 2, 1)}
        fields |= {112: ("16sdI", label.encode(), 0.75 * max(segment - 1, 0), segment)}
        body += filled(160, "<", fields)[:header]
        for kind, samples in buffers.items():
            sizes = (16 if wide else 12, kind, samples.itemsize, samples.nbytes)
            body += struct.pack("<IHHQ" if wide else "<IHHI", *sizes) + samples.tobytes()
    size = len(body) + (16 if wide else 12)
    return cookie + struct.pack("<QI" if wide else "<II", size, len(waveforms)) + body


def wavedump(events, further=()):
    """Event i has the stamp 70 + i."""
    words = 6 + len(further)
    return b"".join(
        struct.pack(f"<{words}I", 4 * words + samples.nbytes, 31, 0, 3, i, 70 + i, *further)
        + samples.tobytes()
        for i, samples in enumerate(events)
    )


def compass(events, bits=13, version=2, sources=None):
    """Event i has the stamp 2^60 + i. `sources` has each one's board and channel."""
    energies = b"\x11" * (2 * (bits & 1) + 4 * (bits & 2) + (bits & 4) // 2)
    parts = [struct.pack("<H", 0xCAE0 | bits)] if version == 2 else []
    for i, samples in enumerate(events):
        parts += [struct.pack("<HHQ", *(sources[i] if sources else (0, 1)), 2**60 + i), energies]
        parts += [struct.pack("<I", 0x4000)]
        if bits & 8:
            parts += [b"\1" * (version == 2), struct.pack("<I", len(samples))]
            parts += [np.array(samples, "<u2").tobytes()]
    return b"".join(parts)
