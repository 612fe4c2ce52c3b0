"""The package reads the formats that need a library, beside h5py's own copy of one."""

import h5py
import numpy as np
import tifffile
from support import WAIT_LIMIT, Case

import headrace


class FileFormats(Case):
    def test_hdf5_tiff_and_npz_are_read_and_hdf5_is_written(self):
        folder = self.folder()
        frames = np.arange(60, dtype="u2").reshape(2, 5, 6)
        with h5py.File(folder / "in.h5", "w") as file:
            file.create_dataset("x", data=frames, compression="gzip")
        tifffile.imwrite(folder / "in.tif", frames)
        np.savez(folder / "in.npz", frames)
        for name in "in.h5", "in.tif", "in.npz":
            pipeline = headrace.Pipeline()
            pipeline.add("card", "file", path=folder / name)
            pipeline.connect("card", pipeline.add("copy", "hdf5", path=folder / "out.h5"))
            with headrace.Run(pipeline, backend="cpu") as run:
                self.assertTrue(run.wait(WAIT_LIMIT))
            with h5py.File(folder / "out.h5") as file:
                np.testing.assert_array_equal(file["values"][:], frames, strict=True)
