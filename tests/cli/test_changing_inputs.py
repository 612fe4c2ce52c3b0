"""Inputs that shrink during a run, and arrays in Fortran order that are read in bands."""

import os

import numpy as np
from pictures import pgm
from support import FileCase, npy_bytes, read_until

COPY = """connect = ["card -> copy"]
node.card = {{ type = "file", path = "in.npy", shape = {} }}
node.copy = {{ type = "npy", path = "copy.npy" }}"""


class Shrinking(FileCase):
    def test_a_file_that_is_emptied_during_the_run_is_an_error(self):
        # The output's pipe fills long before the input ends.
        records = np.zeros((2**16, 128), "u1")
        records[:, 1] = 5
        for content, *flags in [
            (npy_bytes(np.asfortranarray(records)),),
            (npy_bytes(records),),
            (records.tobytes(), "--dtype", "uint8", "--shape", 128),
            (2**16 * pgm(records[:1, :117]), "--shape", 117),
        ]:
            with self.subTest(content[:64]):
                process = self.start(self.write("in", content), *flags)
                seen = read_until(process.stdout.fileno(), lambda text: text.count(b"\n") > 1)
                os.truncate(self.folder / "in", 0)
                outcome = self.finish(process, seen=seen)
                self.assert_ends_in_error(outcome, 2, "cut off", "while it was being read")
                self.assertEqual({peak[1:] for peak in outcome.peaks}, {(1, 5)})


class FortranBands(FileCase):
    def test_an_array_larger_than_a_band_keeps_its_order(self):
        for shape in (4300, 1000), (2, 2100, 2000):
            array = np.arange(np.prod(shape), dtype="f8").reshape(shape)
            self.save(np.asfortranarray(array))
            outcome = self.run_file(COPY.format(100_000))
            self.assertEqual(outcome.status, 0, outcome.err)
            self.assertTrue(
                np.array_equal(np.load(self.folder / "copy.npy").ravel(), array.ravel())
            )
            (self.folder / "copy.npy").unlink()
