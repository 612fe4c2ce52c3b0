"""Writes FITS, TIFF and PGM files from their specifications, with no help from the product."""

import ctypes.util
import functools
import gzip
import struct
import subprocess
import zlib

import numpy as np
from support import WAIT_LIMIT, command_line

FITS_BLOCK = 2880


def fits_header(cards):
    def card(key, value):
        if isinstance(value, str):
            return f"{key:8}= '{value:8}'".ljust(80)
        return f"{key:8}= {'T' if value is True else value:>20}".ljust(80)

    text = "".join(card(*pair) for pair in cards.items()) + "END"
    return (text + " " * (-len(text) % FITS_BLOCK)).encode()


def fits_layout(shape, dtype, prefix=""):
    dtype = np.dtype(dtype)
    cards = {"BITPIX": dtype.itemsize * (-8 if dtype.kind == "f" else 8), "NAXIS": len(shape)}
    cards |= {f"NAXIS{axis + 1}": size for axis, size in enumerate(reversed(shape))}
    return {prefix + key: value for key, value in cards.items()}


def big_endian(array):
    return array.astype(array.dtype.newbyteorder(">")).tobytes()


def fits(array=None, extension=False, **cards):
    """One HDU, of stored values. Without an array it is the empty one that extensions follow."""
    layout = fits_layout((), "u1") if array is None else fits_layout(array.shape, array.dtype)
    data = b"" if array is None else big_endian(array)
    if extension:
        layout = {"XTENSION": "IMAGE", **layout, "PCOUNT": 0, "GCOUNT": 1}
    else:
        layout = {"SIMPLE": True, **layout}
    return fits_header(layout | cards) + data + bytes(-len(data) % FITS_BLOCK)


def tiled_fits(frames, rows, pack=gzip.compress, **changes):
    """A cube as fpack stores it: a table whose heap has a gzipped tile for each band of rows."""
    tops = range(0, frames.shape[1], rows)
    table = heap = b""
    for tile in (pack(big_endian(f[top : top + rows])) for f in frames for top in tops):
        table += struct.pack(">ii", len(tile), len(heap))
        heap += tile
    cards = {"XTENSION": "BINTABLE", **fits_layout((len(table) // 8, 8), "u1")}
    cards |= {"PCOUNT": len(heap), "GCOUNT": 1, "TFIELDS": 1}
    cards |= {"TTYPE1": "COMPRESSED_DATA", "TFORM1": "1PB", "ZIMAGE": True, "ZCMPTYPE": "GZIP_1"}
    cards |= fits_layout(frames.shape, frames.dtype, "Z")
    cards |= {"ZTILE1": frames.shape[2], "ZTILE2": rows, "ZTILE3": 1} | changes
    return fits() + fits_header(cards) + table + heap + bytes(-len(table + heap) % FITS_BLOCK)


def word_sum(data):
    return (int(np.frombuffer(data, ">u4").sum(dtype="u8")) - 1) % (2**32 - 1) + 1


def with_sums(array, names=("DATASUM", "CHECKSUM"), **cards):
    """A primary HDU. Its CHECKSUM spreads each byte that the sum lacks over four characters."""
    sums = {"DATASUM": str(word_sum(fits(array)[FITS_BLOCK:])), "CHECKSUM": 16 * "0"}
    content = fits(array, **cards, **{name: sums[name] for name in names})
    lacking = (2**32 - 1 - word_sum(content)).to_bytes(4, "big")
    text = bytes(48 + (byte + i) // 4 for i in range(4) for byte in lacking)
    # The value starts one byte before a word does.
    return content.replace(16 * b"0", text[-1:] + text[:-1], 1)


def packed_fits(folder, frames, method, sums=False):
    """A cube with a tile for each frame, as cfitsio compresses it."""
    library = ctypes.CDLL(ctypes.util.find_library("cfitsio"))
    path, file, status = folder / "packed.fz", ctypes.c_void_p(), ctypes.c_int()

    def call(name, *arguments):
        assert getattr(library, name)(*arguments, ctypes.byref(status)) == 0, (name, status)

    axes = (ctypes.c_long * 3)(*reversed(frames.shape))
    pixels = np.ascontiguousarray(frames)
    code = {1: 11, 2: 21, 4: 31}[frames.itemsize]
    first, count = ctypes.c_longlong(1), ctypes.c_longlong(frames.size)
    call("ffinit", ctypes.byref(file), f"!{path}[compress {method} {axes[0]},{axes[1]},1]".encode())
    call("ffcrim", file, 8 * frames.itemsize, 3, axes)
    call("ffppr", file, code, first, count, ctypes.c_void_p(pixels.ctypes.data))
    if sums:
        call("ffpcks", file)
    call("ffclos", file)
    return path.read_bytes()


def tiff_pieces(frame, rows, tile):
    """A page's strips or tiles, and the tags of their size, offsets and lengths."""
    height, width = frame.shape[:2]
    if not tile:
        return [frame[y : y + rows] for y in range(0, height, rows)], {278: rows}, 273, 279
    padded = np.pad(frame, [(0, -height % tile), (0, -width % tile)]).astype(frame.dtype)
    corners = [(y, x) for y in range(0, height, tile) for x in range(0, width, tile)]
    return (
        [padded[y : y + tile, x : x + tile] for y, x in corners],
        {322: tile, 323: tile},
        324,
        325,
    )


def tiff(
    frames, order="<", rows=5, tile=0, deflate=False, big=False, tags=None, sparse=False, pack=bytes
):
    """Each page's pixels, then its directory. `tags` go to every page, by their numbers. A sparse
    file leaves out the strips or tiles that are all zeros."""
    pack = zlib.compress if deflate else pack
    word = order + ("Q" if big else "I")
    size = struct.calcsize(word)
    out = bytearray(b"II" if order == "<" else b"MM")
    out += struct.pack(order + "HHH", 43, 8, 0) if big else struct.pack(order + "H", 42)
    link = len(out)
    out += bytes(size)

    def append(data):
        out.extend(bytes(len(out) % 2) + data)
        return len(out) - len(data)

    def entry(tag, value):
        is_text = isinstance(value, bytes)
        data = value + b"\0" if is_text else np.array(value, order + "u4").tobytes()
        kind, count = (2, len(data)) if is_text else (4, len(data) // 4)
        field = data.ljust(size, b"\0") if len(data) <= size else struct.pack(word, append(data))
        return struct.pack(order + "HH", tag, kind) + struct.pack(word, count) + field

    for frame in frames:
        stored = frame.astype(frame.dtype.newbyteorder(order))
        pieces, page, offsets, lengths = tiff_pieces(stored, rows, tile)
        pieces = [b"" if sparse and not p.any() else pack(p.tobytes()) for p in pieces]
        page |= {256: frame.shape[1], 257: frame.shape[0], 258: 8 * frame.itemsize, 262: 1}
        page |= {259: 8 if deflate else 1, 339: 1 + "uif".index(frame.dtype.kind)}
        page |= {
            offsets: [append(p) if p else 0 for p in pieces],
            lengths: [len(p) for p in pieces],
        }
        entries = [entry(*pair) for pair in sorted((page | (tags or {})).items())]
        count = struct.pack(word if big else order + "H", len(entries))
        struct.pack_into(word, out, link, append(count + b"".join(entries) + bytes(size)))
        link = len(out) - size
    return bytes(out)


def pgm(frame, plain=False):
    height, width = frame.shape
    header = f"P{2 if plain else 5}\n{width} {height}\n{np.iinfo(frame.dtype).max}\n".encode()
    if not plain:
        return header + big_endian(frame)
    return header + "".join(" ".join(map(str, row)) + "\n" for row in frame).encode()


@functools.cache
def refusal_of(name):
    """What a build without the library for "FITS" or "TIFF" says. Empty where it has it."""
    frame = np.ones((4, 4), "u1")
    done = subprocess.run(
        command_line(["-"], "cpu", "centroid"),
        input=fits(frame) if name == "FITS" else tiff([frame]),
        capture_output=True,
        timeout=WAIT_LIMIT,
    )
    return done.stderr.decode().strip() if b"this build cannot" in done.stderr else ""


def need(case, *names):
    for name in names:
        if refusal_of(name):
            case.skipTest(refusal_of(name))
