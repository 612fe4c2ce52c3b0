"""Output files that a run resumes or replaces."""

import numpy as np
from support import ROOT, WAIT_LIMIT, Case

import headrace


class OutputFiles(Case):
    def copy(self, kind, path, first_record=0, **settings):
        pipeline = headrace.Pipeline()
        pipeline.add("card", "file", path=ROOT / "examples/pulses.npy", first_record=first_record)
        pipeline.connect("card", pipeline.add("copy", kind, path=path, **settings))
        with headrace.Run(pipeline, backend="cpu") as run:
            self.assertTrue(run.wait(WAIT_LIMIT))
        return path.read_bytes()

    def test_a_first_record_resumes_the_table(self):
        path = self.folder() / "out.csv"
        whole = self.copy("csv", path)
        self.assertTrue(self.copy("csv", path, np.int64(6)) == whole)

    def test_a_recording_is_replaced_only_on_request(self):
        path = self.folder() / "run.hrec"
        whole = self.copy("recording", path)
        with self.refused("`overwrite`"):
            self.copy("recording", path)
        self.assertEqual(path.read_bytes(), whole)
        self.assertLess(len(self.copy("recording", path, 6, overwrite=True)), len(whole))
