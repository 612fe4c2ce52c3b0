"""Writes HDF5, MATLAB, WAV, .npz, PNG, SigMF and TIFF stacks, with the programs that users have."""

import io
import json
import struct
import tarfile

import h5py
import numpy as np
import scipy.io
import tifffile
from PIL import Image


def written(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def hdf5(fill, **options):
    def write(stream):
        with h5py.File(stream, "w", **options) as file:
            fill(file)

    return written(write)


def one_dataset(array, **options):
    return hdf5(lambda file: file.create_dataset("run/x", data=array, **options))


def infiniium(segments):
    def fill(file):
        for name in "Channel 1", "Channel 3":
            group = file.create_group(f"Waveforms/{name}")
            group.attrs.update(XInc=1e-9, YInc=0.5, YOrg=int(name[-1]), YUnits=np.bytes_("Volt"))
            for i, samples in enumerate(segments):
                group[f"{name} Seg{i + 1}Data"] = samples
                group[f"{name} Seg{i + 1}Data"].attrs["SegmentedTimeTag"] = i * 1e-6

    return hdf5(fill)


def matlab(variables, **options):
    return written(lambda stream: scipy.io.savemat(stream, variables, **options))


def matlab_73(array):
    def fill(file):
        for name, kind, data in ("s/x", array.dtype.name, array.T), ("note", "char", [[65], [66]]):
            file.create_dataset(name, data=data, compression="gzip")
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)

    return b"MATLAB 7.3 MAT-file".ljust(512) + hdf5(fill, userblock_size=512)[512:]


def wav(samples, bits=None, stated=None, long=False):
    """A column for each channel. Of 32-bit samples, `bits` may keep only the upper ones."""
    size, ways = (bits or 8 * samples.itemsize) // 8, samples.shape[1]
    data = np.ascontiguousarray(samples).view("u1").reshape(samples.size, -1)[:, -size:].tobytes()
    code = 3 if samples.dtype.kind == "f" else 1
    form = struct.pack("<IHHIIHH", 16, code, ways, 8000, 8000 * ways * size, ways * size, 8 * size)
    stated = 2**32 - 1 if long else len(data) if stated is None else stated
    sizes = b"ds64" + struct.pack("<IQQQI", 28, len(data) + 72, len(data), len(samples), 0)
    start = (b"RF64" if long else b"RIFF") + struct.pack("<I", min(stated + 36, 2**32 - 1))
    return (
        start + b"WAVE" + long * sizes + b"fmt " + form + b"data" + struct.pack("<I", stated) + data
    )


def npz(save=np.savez, **arrays):
    return written(lambda stream: save(stream, **arrays))


def png(frame, mode=None):
    return written(lambda stream: Image.fromarray(frame).convert(mode).save(stream, "PNG"))


def sigmf_meta(datatype, captures=(), **fields):
    def core(values):
        return {f"core:{key}": value for key, value in values.items()}

    meta = {"global": core({"datatype": datatype, **fields}), "captures": [*map(core, captures)]}
    return json.dumps(meta).encode()


def sigmf_archive(meta, data, name="a/a"):
    def write(stream):
        with tarfile.open(fileobj=stream, mode="w") as archive:
            for ending, content in ("data", data), ("meta", meta):
                member = tarfile.TarInfo(f"{name}.sigmf-{ending}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))

    return written(write)


def stack(*series, ome=False, imagej=False, **options):
    def write(stream):
        with tifffile.TiffWriter(stream, ome=ome, imagej=imagej) as file:
            for array in series:
                file.write(array, photometric="minisblack", **options)

    return written(write)


def micro_manager(frames, places):
    def write(stream):
        with tifffile.TiffWriter(stream) as file:
            for frame, place in zip(frames, places, strict=True):
                file.write(frame, metadata=None, extratags=[(51123, "s", 0, json.dumps(place))])

    return written(write)


def stacks(array):
    """Of times x channels x rows x columns, as each program lays them out."""
    pages = array.reshape(-1, *array.shape[2:])
    places = list(np.ndindex(array.shape[:2]))
    return {
        "tifffile": stack(array, metadata={"axes": "TCYX"}),
        "channels first": stack(array.swapaxes(0, 1), metadata={"axes": "CTYX"}),
        "OME": stack(array.swapaxes(0, 1), ome=True, metadata={"axes": "CTYX"}),
        "ImageJ": stack(array, imagej=True, metadata={"axes": "TCYX"}),
        "one directory": stack(array, imagej=True, metadata={"axes": "TCYX"}, truncate=True),
        "ScanImage": stack(pages, metadata=None, software="SI.hChannels.channelSave = [1;3]\n"),
        "Micro-Manager": micro_manager(pages, [{"ChannelIndex": c} for _, c in places]),
        "NDTiff": micro_manager(
            pages, [{"Axes": {"time": t, "channel": "ab"[c]}} for t, c in places]
        ),
    }
