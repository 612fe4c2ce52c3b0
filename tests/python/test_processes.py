"""One pipeline over several processes."""

import os
import sys
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
from support import ROOT, WAIT_LIMIT

import headrace

sys.path.append(str(ROOT / "tests/cli"))
from ports import free_port


@unittest.skipIf(os.environ.get("HEADRACE_UCX") == "0", "this build has no UCX")
@mock.patch.dict(os.environ, UCX_NET_DEVICES="lo", UCX_TLS="tcp,sm,self")
class Processes(unittest.TestCase):
    def setUp(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        self.enterContext(mock.patch.dict(os.environ, HEADRACE_KEY_FILE=f"{folder}/key"))
        self.pipeline = pipeline = headrace.Pipeline()
        near, far = (
            pipeline.add_process(name, f"127.0.0.1:{free_port()}") for name in ("near", "far")
        )
        pipeline.add("in", "input", dtype="float32", shape=4, process=near)
        pipeline.add("add", "add", amount=1, process=[near, far])
        pipeline.add("out", "output", process=far)
        pipeline.connect("in", "add", "out")

    def start(self, process, timeout=WAIT_LIMIT):
        return headrace.Run(self.pipeline, backend="cpu", process=process, connect_timeout=timeout)

    def test_each_run_has_the_ends_of_its_own_process(self):
        def feed():
            with self.start("near") as run:
                for number in range(20):
                    run.writer().push(np.full(4, number), timeout=WAIT_LIMIT)
                run.writer().close()
                return run.wait(WAIT_LIMIT)

        with ThreadPoolExecutor() as pool:
            feeding = pool.submit(feed)
            with self.start("far") as run:
                results = [(result.sequence, result.values[0]) for result in run.reader()]
            self.assertTrue(feeding.result(WAIT_LIMIT))
        self.assertEqual(results, [(number, number + 1) for number in range(20)])

    def test_either_process_changes_a_shared_stage_in_both(self):
        with ThreadPoolExecutor() as pool:
            near, far = pool.map(self.start, ("near", "far"))
        with near, far:
            for version, asked in enumerate((near, far), 1):
                self.assertEqual(asked.set("add", amount=10 * version), version)
                for _ in range(4):
                    near.writer().push(np.zeros(4), timeout=WAIT_LIMIT)
                    result = far.reader().take(WAIT_LIMIT)
                    self.assertEqual((result.version, result.values[0]), (version, 10 * version))

    def test_a_process_that_never_comes_is_named(self):
        with self.assertRaisesRegex(headrace.Error, "no word from process far"):
            self.start("near", 0.05)
