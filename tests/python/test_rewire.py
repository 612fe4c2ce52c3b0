"""A new pipeline for a run that goes on."""

import gc
import os
import weakref
from pathlib import Path
from unittest import mock

import numpy as np
from support import WAIT_LIMIT, Case, chain, resident_bytes

import headrace


def tapped(type="output", **settings):
    pipeline = chain("integrator", gain=1)
    pipeline.connect("stage", pipeline.add("tap", type, **settings))
    return pipeline


class Rewire(Case):
    def trip(self, run):
        run.writer().push(np.ones(4))
        return run.reader("results").take(WAIT_LIMIT).values[0]

    def test_old_ends_go_on_and_new_ones_are_found(self):
        run = self.start(chain("integrator", gain=1))
        writer, reader = run.writer(), run.reader()
        writer.push(np.ones(4))
        self.assertEqual(run.rewire(tapped()), 1)
        tap = run.reader("tap")
        writer.push(np.ones(4))
        self.assertEqual(run.rewire(chain("integrator", gain=1)), 2)
        self.assertEqual([reader.take().values[0] for _ in range(2)], [-1, -2])
        self.assertEqual([result.sequence for result in tap], [1])
        self.assert_same(run.process(np.ones((2, 4)))[:, 0], [-3, -4])
        with self.refused("'tap' is not a node"):
            run.reader("tap")

    def test_ends_whose_records_change_shape_are_replaced(self):
        run = self.start(chain())
        writer, reader = run.writer(), run.reader()
        writer.push(np.ones(4))
        run.rewire(chain(shape=2, dtype="int32"))
        self.assertEqual([result.values.shape for result in reader], [(4,)])
        with self.assertRaisesRegex(headrace.Error, "is closed"):
            writer.push(np.ones(4))
        self.assert_same(run.process(np.array([[5, 6]])), [[5, 6]])

    def test_a_removed_file_is_whole_when_the_call_returns(self):
        path = self.folder() / "tap.npy"
        run = self.start(tapped("npy", path=path))
        self.trip(run)
        run.rewire(tapped("npy", path=path))
        self.trip(run)
        run.rewire(chain("integrator", gain=1))
        self.assert_same(np.load(path)[:, 0], [-1, -2])
        self.assertEqual(self.trip(run), -3)

    def test_a_refusal_names_its_cause_and_changes_nothing(self):
        run = self.start(chain("integrator", gain=1))
        self.trip(run)
        with self.refused("did you mean gain"):
            run.rewire(chain("integrator", gian=1))
        with self.assertRaisesRegex(TypeError, "load_pipeline"):
            run.rewire("pipeline.toml")
        self.assertEqual(self.trip(run), -2)

    def test_a_named_run_is_previewed_and_rewired_from_outside(self):
        folder = self.folder()
        self.enterContext(mock.patch.dict(os.environ, HEADRACE_SHM_DIR=str(folder / "names")))
        run = self.start(chain("integrator", gain=1), name="loop")
        remote, pipeline = headrace.RemoteRun("loop"), tapped("csv", path=folder / "tap.csv")
        change = headrace.Rewiring(["records", "stage", "results"], ["tap"], [])
        self.assertEqual(
            [run.preview_rewire(pipeline), remote.preview_rewire(pipeline)], 2 * [change]
        )
        self.assertFalse((folder / "tap.csv").exists())
        self.assertEqual(remote.rewire(chain("matvec", matrix=np.full((2, 4), 3.0))), 0)
        self.assertEqual((self.trip(run), run.reader().shape), (12, (2,)))
        self.assertIn("matvec", run.report().html)

    def test_a_rewired_run_goes_with_its_last_reference(self):
        run = headrace.Run(chain(), backend=self.backend)
        run.rewire(tapped())
        session = weakref.ref(run._session)
        del run
        self.assertIsNone(session())
        self.assert_no_run_is_left()

    def test_memory_is_flat_over_a_thousand_changes(self):
        pipelines = tapped(), chain("integrator", gain=1)
        run = self.start(pipelines[1])
        sizes = []
        for change in range(1100):
            run.rewire(pipelines[change % 2])
            self.assertEqual(self.trip(run), -1 - change)
            if change in (99, 1099):
                gc.collect()
                sizes.append((resident_bytes(), len(list(Path("/proc/self/fd").iterdir()))))
        self.assertLess(sizes[1][0] - sizes[0][0], 8e6)
        self.assertEqual(sizes[1][1], sizes[0][1])


class OnGpu(Rewire):
    backend = "cuda"
