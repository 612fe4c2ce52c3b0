"""A user's stage, compiled from source text."""

import contextlib
import io
import os
import shutil
from unittest import mock

import numpy as np
from support import WAIT_LIMIT, Case, chain, run_python

import headrace

# The comment would do harm on a command line.
GUARD = """\
// "$(exit 1)" `false` ; \u00b5
struct Guard {
  float gain = 1;
  void parameters(auto& declare) { declare(gain, {.name = "gain"}); }
  float map(float x, u32 index, Context context) const {
    if (index == 0 && x == 1) context.log("saw {}", x);
    if (index == 0 && x < 0) context.fail("a negative sample");
    return gain * x;
  }
};
"""


def records(*firsts):
    return [np.full(4, first) for first in firsts]


class OnEachBackend(Case):
    def test_a_stage_from_source_has_live_parameters_and_a_log(self):
        lines = []
        pipeline = chain("Guard", source=GUARD, gain=2)
        # A second node from the same text must not declare the struct again.
        pipeline.connect("stage", pipeline.add("again", "Guard", source=GUARD))
        pipeline.connect("again", pipeline.add("more", "output"))
        with headrace.Run(pipeline, backend=self.backend, log=lines.append) as run:
            run.set("again", gain=10)
            run.writer().push(np.ones(4))
            self.assert_same(run.reader("more").take(WAIT_LIMIT).values, np.full(4, 20))
        self.assertEqual(lines, ["stage: record 0: saw 1"])

    def test_a_failure_follows_the_earlier_results(self):
        run = headrace.Run(chain("Guard", source=GUARD), backend=self.backend)
        firsts = []
        with self.assertRaisesRegex(headrace.Error, "stage: record 2: a negative sample"):
            for result in run.stream(records(2, 3, -1, *range(2, 5000))):
                firsts.append(result.values[0])
        self.assertEqual(firsts, [2, 3])
        with self.assertRaisesRegex(headrace.Error, "a negative sample"):
            run.writer().push(np.zeros(4))
        with self.assertRaises(KeyError), run:
            raise KeyError
        with self.assertRaisesRegex(headrace.Error, "a negative sample"), run:
            pass


class OnGpu(OnEachBackend):
    backend = "cuda"


class Sources(Case):
    def test_a_compile_error_gives_the_line_of_the_source(self):
        with self.refused("stage: line 8 of `source`: does not compile.*gian") as caught:
            self.start(chain("Guard", source=GUARD.replace("gain * x", "gian * x")))
        self.assertEqual(caught.exception.__notes__, ["    8 |     return gian * x;"])

    def test_a_second_process_compiles_nothing(self):
        # Where there is NVRTC, `check` also compiles for a GPU.
        chain("Guard", source=GUARD).check()
        cache = headrace._sources._cache_folder()
        before = {entry: entry.stat().st_mtime_ns for entry in cache.glob("*.kernel")}
        ours = [entry for entry in before if b"struct Guard" in entry.read_bytes()]
        self.assertNotEqual(ours, [])
        done = run_python(
            """
            import support, test_own_stages
            support.chain("Guard", source=test_own_stages.GUARD).check()
            """
        )
        self.assertEqual(done.stderr, "")
        for entry in cache.glob("*.kernel"):
            if entry.stat().st_mtime_ns != before.get(entry):
                self.assertNotIn(b"struct Guard", entry.read_bytes())

    def test_a_cache_that_is_deleted_or_cannot_be_written_does_no_harm(self):
        self.start(chain("Guard", source=GUARD))
        folder = self.folder()
        (folder / "file").touch()
        for cache in folder / "cache", folder / "file" / "cache":
            with mock.patch.dict(os.environ, HEADRACE_CACHE_DIR=str(cache)):
                pipeline = chain("Guard", source=GUARD)
                shutil.rmtree(cache, ignore_errors=True)
                self.assertEqual(len(list(self.start(pipeline).stream(records(2)))), 1)

    def test_a_log_function_may_raise_or_stop_the_run(self):
        def log(line):
            if "record 0" in line:
                raise KeyError(line)
            run.stop()

        with contextlib.redirect_stderr(io.StringIO()) as errors:
            run = self.start(chain("Guard", source=GUARD), log=log)
            run.writer().push(np.ones(4))
            run.writer().push(np.ones(4))
            self.assertTrue(run.wait(WAIT_LIMIT))
        self.assertIn("KeyError", errors.getvalue())
