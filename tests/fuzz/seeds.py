"""Writes each target's first inputs to FOLDER/TARGET/, and words for all to FOLDER/words."""

import re
import struct
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))
sys.path.append(str(Path(__file__).resolve().parents[1] / "python"))

import containers
from instrument_files import compass, isf, keysight, lecroy, wavedump, wfm
from operator_samples import SAMPLES
from pictures import fits, packed_fits, pgm, tiff, tiled_fits, with_sums
from recordings import VERSION_1, Record, header, recording
from support import RECORDS, ROOT, npy_bytes, npy_header

FRAMES = np.arange(72, dtype="u2").reshape(2, 6, 6)
NUMBERS = [0, 1, -1, 0.5, "1e308", "1e-320", "nan", "inf"]
NUMBERS += [2**bits + step for bits in (16, 24, 28, 31, 32, 53, 61, 63, 64) for step in (-1, 0)]
TEXTS = [
    "time,CH1,CH2\ns,V,V\n0,1,2\n1e-3,2.5,3\n2e-3,1,9.9e37\n",
    'Model;X\r\n\r\n"Zeit";"CH1 (V)"\r\n0,0;1,5\r\n0,1;2,5\r\n0,2;0,5\r\n',
    "Record Length,3,Points,0,1\nSource,CH1,,1,2\n,,,2,1\n",
    "\ufeff# x y\n1 2\n3 4 # note\n",
    ",column,row\n0,1,2\n1,#N/A,4\n",
    "12:00:01\t1\t2\n12:00:02\t3\t4\n",
    '0\n""\n1|2\n',
    "1,2,3,4\n",
    "Segments,2,SegmentSize,2\nS,T,TimeSinceSegment1\n#1,,0\n#2,,1\nt,v\n0,1\n1,2\n0,3\n1,4\n",
    "0,1,2\n-1,,\n0,1,2\n5,3,4\n6,,\n",
    "radix=10;\ncoefdata=1,\n2,\n3;\n",
]
VALUES = ["50-175,1675-1920", "512x512", "30us", "200:3000", "first:64", "10,40", "0,0,64,48"]
VALUES += ["true", "int16", "forever", "negative", "6e4", "[::1]:7001", "127.0.0.1:7001"]
SETTINGS = ["", "2", "1,2,3", "-", "\n3", "2\n2\n2\n2", "0-9,3-20\n\nfirst:4", "Mono12p\n8\n8"]
FORMULAS = [
    "clip(a - 0.5 * b, -1e3, gain) ** 2 if a else exp(2j * pi * a)",
    "0 < a % 3 <= b // 1_000 or not isnan(a)",
    "(flags & 0x4 ^ ~index >> 2) + max(height, fmod(width, 2), round(b + .5))",
    "height > 200 and width < gain",
]
# The rows of the core's table of types.
ARRAY_TYPES = {"int16": 2, "uint64": 7, "float64": 9, "float16": 10, "complex64": 11}


def packed(value):
    def lead(letter):
        return letter + struct.pack("<Q", len(value))

    if isinstance(value, str):
        return lead(b"s") + value.encode()
    if isinstance(value, list):
        return lead(b"l") + b"".join(map(packed, value))
    if isinstance(value, dict):
        return lead(b"t") + b"".join(packed(key) + packed(item) for key, item in value.items())
    return lead(b"a") + struct.pack("<QQ", 2, ARRAY_TYPES[value.dtype.name]) + value.tobytes()


def pipelines():
    """Those of the examples and the docs, on standard input and with a built-in stage."""
    texts = [path.read_text() for path in (ROOT / "examples").glob("*.toml")]
    for page in (ROOT / "docs").rglob("*.md"):
        texts += re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL)
    for text in texts:
        text = re.sub(r'path = "[^"]*"', 'path = "-"', re.sub(r"#.*", "", text))
        yield re.sub(r'type = "\w+"\s*header = .*', 'type = "add"', text)


def tile_codes():
    with tempfile.TemporaryDirectory() as folder:
        for method in "Rice", "Hcompress", "PLIO":
            for dtype in "u1", "i2", "i4":
                yield packed_fits(Path(folder), FRAMES.astype(dtype), method)


def seeds():
    records = [Record(2 * n, row, 1000 * n) for n, row in enumerate(RECORDS)]
    stack = b"ImageJ=1\nimages=2\n"
    settings = [{"find": {"height": "2"}}, [["1", "2"], ["3", "4"]]]
    settings += [np.arange(4).astype(dtype) for dtype in ARRAY_TYPES]
    nodes = [[name, "add", {"amount": "1"}, {"amount": "3"}, "/", "2"] for name in "ab"]
    graph = ["p.toml", nodes, [["a", "out", "b", "in", *"0100021400"]]]
    return {
        "npy": [
            npy_bytes(RECORDS),
            npy_bytes(FRAMES.astype(">i8"), (2, 0)),
            npy_bytes(np.asfortranarray(FRAMES), (3, 0)),
            npy_header((0, 2**61), "<f8"),
        ],
        "pgm": [2 * pgm(FRAMES[0]), pgm(FRAMES[0].astype("u1"), True), b"P2 # a\n1 1 9 7"],
        "fits": [
            fits(FRAMES.astype("i2"), BZERO=32768, BSCALE=1),
            fits() + fits(FRAMES[0].astype("i4"), True, EXTNAME="SCI", BLANK=1),
            tiled_fits(FRAMES.astype("i2"), 4),
            tiled_fits(FRAMES.astype("i2"), 4, ZCMPTYPE="RICE_1", ZVAL1=32, ZVAL2=2),
            fits() + 2 * fits(FRAMES[0].astype("i2"), True, EXTNAME="SCI"),
            with_sums(FRAMES.astype("i2")),
            *tile_codes(),
        ],
        "tiff": [
            tiff(FRAMES),
            tiff(FRAMES.astype("f4"), ">", tile=16, deflate=True, big=True),
            tiff(FRAMES[:1], tags={270: stack, 254: 0}),
            tiff(FRAMES[:1], tags={270: b"ImageJ=1\ncf=0\nc0=-32768\nc1=1\n"}),
            tiff(FRAMES // 40, rows=2, sparse=True),
            tiff(FRAMES[:1].astype("u1"), tags={262: 3, 320: 3 * list(range(0, 65536, 256))}),
        ],
        "stack": [
            '{"shape": [2, 2, 6, 6], "axes": "RCYX"}',
            '{"Axes":{"channel":"a","row":1,"time":0},"ChannelIndex":1,"PositionName":"b"}',
            "ImageJ=1\nchannels=2\nslices=2\norder=zct",
            "SI.hChannels.channelSave = [1;3]",
            '<OME UUID="u"><Image Name="a"><Pixels DimensionOrder="XYCZT" SizeC="2"><Channel/>'
            '<TiffData IFD="1" FirstC="1" PlaneCount="2"><UUID>u</UUID></TiffData></OME>',
        ],
        "sigmf": [
            containers.sigmf_archive(
                containers.sigmf_meta("ci16_be", [{"sample_start": 1, "header_bytes": 4}]),
                FRAMES.tobytes(),
                name,
            )[:6144]
            for name in ("a", 120 * "a")
        ],
        "wav": [containers.wav(RECORDS.astype("i4"), 24), containers.wav(RECORDS, long=True)],
        "npz": [containers.npz(save, x=FRAMES) for save in (np.savez, np.savez_compressed)],
        "png": [containers.png(FRAMES[0]), containers.png(FRAMES[0].astype("u1"), "P")],
        "matlab": [containers.matlab({"x": RECORDS}, format=version) for version in "45"]
        + [
            containers.matlab(
                {"s": {"x": RECORDS, "t": {"a": 1, "z": 1j * RECORDS}}}, do_compression=packs
            )
            for packs in (False, True)
        ],
        "recording": [recording(records), recording(records, shape=(9,), varies=True), VERSION_1],
        "onnx": [made().bytes() for made in SAMPLES.values()],
        "export": TEXTS,
        "events": [
            "BOARD;CHANNEL;TIMETAG;SAMPLES\n0;0;5;1;2\n0;1;6;3;4\n0;0;7;5;6\n",
            "Record Length: 2\nChannel: 0\nTrigger Time Stamp: 70\n1\n2\n" * 2,
        ],
        "lecroy": [
            lecroy(RECORDS, [0, 1, 2], prefix=b""),
            lecroy(RECORDS[:1].astype(">i2"), old=True, prefix=b"", second=RECORDS[1]),
        ],
        "isf": [isf(RECORDS, points="ENV") + isf(RECORDS, short=True, text=True)],
        "wfm": [wfm(RECORDS, named=b"tekmeta!IQ_"), wfm(RECORDS.astype(">f4"), 1)],
        "keysight": [
            keysight([("1", i, {2: RECORDS[i], 3: RECORDS[i]}) for i in range(3)], cookie)
            for cookie in (b"AG10", b"RG03")
        ],
        "wavedump": [wavedump(RECORDS), wavedump(RECORDS.astype("f4"), (1, 2))],
        "compass": [compass(RECORDS, version=1), compass(RECORDS, 15, 2, [(0, 1), (1, 1), (0, 1)])],
        "table": TEXTS,
        "resume": [
            "record,index,value,flags\n0,0,1,0\n1,0,2,0\n2,0,3,0\n3,",
            '{"record":0,"tag":0,"values":[[1,2],[null,4]]}\n{"record":2,',
            '{"record":0,"values":[]}\n{"record":1,"values":[{"a":1,"b":2}]}\n',
        ],
        "values": VALUES,
        "stages": [
            bytes([kind, 3, place]) + f"{shape}\n{lines}".encode()
            for kind in range(32)
            for shape in (96, "12x8")
            for place, lines in enumerate(SETTINGS)
        ],
        "formula": [
            bytes([dtype, 6, node]) + text.encode()
            for dtype in (2, 7, 8, 11)
            for node, text in enumerate(FORMULAS)
        ],
        "pipeline": pipelines(),
        "fields": ["constant\np->constant + 1.F"],
        "remote": [b"headrace 2 set\n" + packed(value) for value in (*settings, graph)],
        "wire": [
            header(shape=(2, 3))[24:-4] + struct.pack("<QIQIBQIII", 0, 0, 0, 4095, 1, 0, 6, 4, 2),
            struct.pack("<IIIcIcIc", 1, 1, 1, b"a", 1, b"b", 1, b"c"),
        ],
        "handshake": [b"headrace\2\0\0\0" + bytes(64), struct.pack("<I36x", 4)],
        "packets": [
            "0,4,big",
            "[::1]:5000",
            "127.0.0.1:5000",
            *(bytes([kind, 0, 2, 8, *40 * [1, 0, 4], 2, 0, 1, 200, 0, 0]) for kind in (0, 3, 129)),
        ],
        "cache": [b"key" + 20 * b"0" + b"code"],
        "includes": [
            '#if __has_include("a.hpp")\n# include <b>\n#include NAME\n#endif',
            "namespace { __global__ void k() {} }\n"
            "template <class T> struct A { static constexpr bool cuda_only = true; "
            'T map(T x) const { R"(x)"; } };',
        ],
    }


def main(folder):
    for target, inputs in seeds().items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(inputs):
            content = data.encode() if isinstance(data, str) else data
            (folder / target / f"seed-{number}").write_bytes(content)
    names = re.findall(r"`([a-z_]+)`", (ROOT / "docs/reference/pipelines.md").read_text())
    (folder / "words").write_text("".join(f'"{word}"\n' for word in [*NUMBERS, *sorted({*names})]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
