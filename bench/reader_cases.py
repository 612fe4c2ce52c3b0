"""The files that readers.py times: how each is written, and how its library alone reads it."""

import ctypes
import ctypes.util
import importlib
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/cli"))
containers, instruments, pictures, support = map(
    importlib.import_module, ["containers", "instrument_files", "pictures", "support"]
)

Array = NDArray[Any]
SIDE = 256
LENGTH = SIDE * SIDE


@dataclass
class Case:
    name: str
    # Both take 12-bit counts, in a row of int16 for each record. Without `write`, a run does.
    write: Callable[[Array], bytes] | None
    records: Callable[[Array], Array] = np.asarray
    settings: str = ""
    # Reads the whole of a compressed file into memory that is large enough.
    library: Callable[[bytes, Array], None] | None = None


class Library:
    """Calls C functions whose arguments and results are all as wide as a pointer, or narrower."""

    def __init__(self, *names: str) -> None:
        found = filter(None, map(ctypes.util.find_library, names))
        self.library = ctypes.CDLL(next(found, f"lib{names[0]}.so"))

    def __call__(self, name: str, *arguments: object) -> int:
        function = getattr(self.library, name)
        function.restype = ctypes.c_int64
        return int(function(*(ctypes.c_int64(a) if isinstance(a, int) else a for a in arguments)))


def by_libzip(path: bytes, to: Array) -> None:
    call = Library("zip")
    archive = call("zip_open", path, 0, 0)
    member = call("zip_fopen_index", archive, 0, 0)
    call("zip_fread", member, to.ctypes.data, to.nbytes)
    call("zip_fclose", member)
    call("zip_discard", archive)


def by_libhdf5(path: bytes, to: Array) -> None:
    call = Library("hdf5_serial", "hdf5")
    file = call("H5Fopen", path, 0, 0)
    dataset = call("H5Dopen2", file, b"run/x", 0)
    call("H5Dread", dataset, call("H5Dget_type", dataset), 0, 0, 0, to.ctypes.data)
    call("H5Dclose", dataset)
    call("H5Fclose", file)


def by_matio(path: bytes, _: Array) -> None:
    call = Library("matio")
    file = call("Mat_Open", path, 0)
    call("Mat_VarFree", call("Mat_VarReadNext", file))
    call("Mat_Close", file)


def by_libtiff(path: bytes, to: Array) -> None:
    call = Library("tiff")
    file = call("TIFFOpen", path, b"r")
    while True:
        for strip in range(call("TIFFNumberOfStrips", file) % 2**32):
            call("TIFFReadEncodedStrip", file, strip, to.ctypes.data, -1)
        if call("TIFFReadDirectory", file) % 2**32 == 0:
            break
    call("TIFFClose", file)


def by_libpng(path: bytes, _: Array) -> None:
    call, stdio = Library("png", "png16"), Library("c")
    file = stdio("fopen", path, b"rb")
    png = call("png_create_read_struct", call("png_get_libpng_ver", 0), 0, 0, 0)
    info = call("png_create_info_struct", png)
    call("png_init_io", png, file)
    call("png_read_png", png, info, 0, 0)
    call("png_destroy_read_struct", *(ctypes.byref(ctypes.c_int64(p)) for p in (png, info)), 0)
    stdio("fclose", file)


def by_cfitsio(path: bytes, to: Array) -> None:
    call, file, status = Library("cfitsio"), ctypes.c_int64(), ctypes.byref(ctypes.c_int())
    axes, short = (ctypes.c_long * 3)(), 21
    call("ffiopn", ctypes.byref(file), path, 0, status)
    call("ffgisz", file, 3, axes, status)
    call("ffgpv", file, short, 1, axes[0] * axes[1] * axes[2], 0, to.ctypes.data, 0, status)
    call("ffclos", file, status)


def frames(counts: Array) -> Array:
    return counts.reshape(-1, SIDE, SIDE)


def unsigned(counts: Array) -> Array:
    return counts.view("u2")


def narrow(counts: Array) -> Array:
    return (counts >> 5).astype("i1")


def doubles(counts: Array) -> Array:
    return counts.astype("f8")


def volts(counts: Array) -> Array:
    scaled: Array = counts * np.float32(instruments.GAIN) + np.float32(instruments.OFFSET)
    return scaled


def pairs(counts: Array) -> Array:
    both: Array = (counts + np.complex64(1j) * counts[::-1]).astype("c8")
    return both


def wide(counts: Array) -> Array:
    return np.left_shift(counts, 8, dtype="i4")


def packed_tiff(counts: Array) -> bytes:
    def pack(data: bytes) -> bytes:
        first, second = np.frombuffer(data, "u2").reshape(-1, 2).T
        return np.stack([first >> 4, first << 4 | second >> 8, second], 1).astype("u1").tobytes()

    return bytes(pictures.tiff(frames(unsigned(counts)), rows=SIDE, tags={258: 12}, pack=pack))


def rice_fits(counts: Array) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        return bytes(pictures.packed_fits(Path(folder), frames(counts), "Rice"))


def sigmf(datatype: str, samples: Array) -> bytes:
    return bytes(containers.sigmf_archive(containers.sigmf_meta(datatype), samples.tobytes()))


npy, hdf5, mat, stack = (
    support.npy_bytes,
    containers.one_dataset,
    containers.matlab,
    containers.stack,
)
COLUMNS = "axis = 0"
CASES = [
    Case(".npy", npy),
    Case(".npy, big-endian", lambda x: npy(x.astype(">i2"))),
    Case(".npy, Fortran order", lambda x: npy(np.asfortranarray(x))),
    Case("recording", None),
    Case("LeCroy, 8 bits", lambda x: instruments.lecroy(narrow(x)), lambda x: volts(narrow(x))),
    Case("LeCroy, 16 bits", instruments.lecroy, volts),
    Case("Tektronix .isf", lambda x: instruments.isf(x.astype(">i2")), volts),
    Case("Tektronix .wfm", instruments.wfm, volts),
    Case(
        "Keysight .bin",
        lambda x: instruments.keysight([("1", i + 1, {1: row}) for i, row in enumerate(volts(x))]),
        volts,
    ),
    Case("WaveDump", lambda x: instruments.wavedump(unsigned(x)), unsigned),
    Case("CoMPASS", instruments.compass, unsigned),
    Case("WAV, 16 bits", lambda x: containers.wav(x.reshape(-1, 1))),
    Case("WAV, 24 bits", lambda x: containers.wav(wide(x).reshape(-1, 1), 24), wide),
    Case("SigMF, cf32", lambda x: sigmf("cf32_le", pairs(x)), pairs),
    Case("SigMF, ci16", lambda x: sigmf("ci16_le", np.stack([x, x[::-1]], -1)), pairs),
    Case(".npz", lambda x: containers.npz(x=x)),
    Case("HDF5", hdf5),
    Case("HDF5, a chunk for each record", lambda x: hdf5(x, chunks=(1, LENGTH))),
    Case("HDF5, h5py's chunks", lambda x: hdf5(x, chunks=True)),
    Case("MATLAB, by columns", lambda x: mat({"x": doubles(x).T}), doubles, COLUMNS),
    Case("MATLAB, by rows", lambda x: mat({"x": doubles(x)}), doubles),
    Case("MATLAB, frames", lambda x: mat({"x": frames(x).transpose(1, 2, 0)})),
    Case("MATLAB, complex", lambda x: mat({"x": pairs(x).ravel()}), pairs),
    Case("MATLAB, in a struct", lambda x: mat({"s": {"x": x.T}}), settings=COLUMNS),
    Case("TIFF", lambda x: stack(frames(x))),
    Case("TIFF, tiles", lambda x: stack(frames(x), tile=(128, 128))),
    Case("TIFF, 12 bits", packed_tiff, unsigned),
    Case("FITS", lambda x: pictures.fits(frames(x))),
    Case("FITS, unsigned", lambda x: pictures.fits(frames(x ^ -32768), BZERO=32768), unsigned),
    Case("FITS, scaled", lambda x: pictures.fits(frames(x), BSCALE=2), lambda x: 2 * doubles(x)),
    Case("PGM", lambda x: b"".join(map(pictures.pgm, frames(unsigned(x)))), unsigned),
    Case(".npz, Deflate", lambda x: containers.npz(np.savez_compressed, x=x), library=by_libzip),
    Case("HDF5, gzip", lambda x: hdf5(x, compression=1), library=by_libhdf5),
    Case("MATLAB, compressed", lambda x: mat({"x": x}, do_compression=True), library=by_matio),
    Case(
        "MATLAB, compressed complex",
        lambda x: mat({"x": pairs(x).ravel()}, do_compression=True),
        pairs,
        library=by_matio,
    ),
    Case("TIFF, Deflate", lambda x: stack(frames(x), compression="zlib"), library=by_libtiff),
    Case("FITS, Rice", rice_fits, library=by_cfitsio),
    Case("PNG", lambda x: containers.png(unsigned(x)), unsigned, library=by_libpng),
]
