"""The line of progress."""

import io
import os
import time
from unittest import mock

import numpy as np
from support import Case

import headrace
from headrace import _progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


class Progress(Case):
    def shown_on(self, stream, source="input"):
        path = self.folder() / "in.npy"
        np.save(path, np.zeros((12, 4), "f4"))
        pipeline = headrace.Pipeline()
        settings = {"path": path, "period": 0.02} if source == "file" else {"dtype": "float32"}
        pipeline.connect(
            pipeline.add("in", source, shape=4, **settings),
            pipeline.add_launched("slow", lambda *_: time.sleep(0.02)),
            pipeline.add("out", "output"),
        )
        with mock.patch.object(_progress, "DELAY", 0), mock.patch("sys.stderr", stream):
            run = self.start(pipeline)
            run.wait() if source == "file" else run.process(np.load(path))
        return stream.getvalue()

    def test_long_work_shows_a_bar_and_then_clears_it(self):
        for stream, source in (Terminal(), "input"), (Notebook(), "file"):
            self.assertRegex(self.shown_on(stream, source), r"% \[#* *\] \d+ records.*\r +\r$")

    def test_a_file_gets_none_and_it_can_be_turned_off(self):
        self.assertEqual(self.shown_on(io.StringIO()), "")
        with mock.patch.dict(os.environ, HEADRACE_PROGRESS="0"):
            self.assertEqual(self.shown_on(Terminal()), "")
