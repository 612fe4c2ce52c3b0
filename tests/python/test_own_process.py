"""A run beside the process's standard streams, and one whose producer never comes."""

import textwrap

from support import Case, run_python

PRELUDE = """
import fcntl, os, signal, sys, threading, time
import numpy as np
import headrace

def filter_of(type, **source):
    pipeline = headrace.Pipeline()
    pipeline.add("card", type, **source)
    pipeline.add("f", "fir", taps=[1])
    pipeline.add("out", "output")
    pipeline.connect("card", "f", "out")
    return pipeline

def refusal(call):
    try:
        call()
    except headrace.Error as error:
        return str(error)
"""


class OwnProcess(Case):
    def assert_passes(self, code):
        folder = self.folder()
        done = run_python(
            PRELUDE + textwrap.dedent(code), cwd=folder, HEADRACE_SHM_DIR=str(folder / "names")
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(list((folder / "names").iterdir()), [])

    def test_no_change_takes_an_array_from_the_run_s_standard_input(self):
        self.assert_passes("""
            reader, writer = os.pipe()
            os.dup2(reader, 0)
            pipeline = filter_of("file", path="-", dtype="uint8", shape=1)
            with headrace.Run(pipeline, backend="cpu", name="daq") as run:
                for target in run, headrace.RemoteRun("daq"):
                    for taps in "-", "/dev/stdin", {"path": "-", "dtype": "uint8", "shape": 1}:
                        assert "is what card reads" in refusal(lambda: target.set("f", taps=taps))
                os.write(writer, bytes([7]))
                assert run.reader().take().values.tolist() == [7]
        """)

    def test_a_remote_run_s_caller_reads_a_table_s_path(self):
        self.assert_passes("""
            import subprocess
            pipeline = filter_of("input", dtype="uint8", shape=1)
            with headrace.Run(pipeline, backend="cpu", name="a") as run:
                os.mkdir("away")
                np.float32([3]).tofile("away/taps")
                code = "RemoteRun('a').set('f', taps={'path': 'taps', 'dtype': 'float32'})"
                code = "from headrace import *;" + code
                subprocess.run([sys.executable, "-Bc", code], cwd="away")
                assert next(run.stream([np.uint8([2])])).values.tolist() == [6]
        """)

    def test_the_wait_for_a_producer_ends_at_the_idle_timeout_and_at_ctrl_c(self):
        self.assert_passes("""
            pipeline = filter_of("shm", name="x")
            start = lambda **options: headrace.Run(pipeline, backend="cpu", **options)
            assert "card: no record came" in refusal(lambda: start(idle_timeout=0.02))
            signal.signal(signal.SIGINT, signal.default_int_handler)
            try:
                start(log=lambda line: os.kill(os.getpid(), signal.SIGINT))
            except KeyboardInterrupt:
                while os.listdir("names"):
                    time.sleep(0.01)
        """)

    def test_a_stalled_standard_error_holds_up_neither_the_run_nor_its_stop(self):
        self.assert_passes("""
            reader, writer = os.pipe()
            os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
            os.dup2(writer, 2)
            pipeline = filter_of("shm", name="x", dtype="uint8", shape=1)
            run = headrace.Run(pipeline, backend="cpu", idle_timeout=0.05)
            assert "no record came" in refusal(lambda: (run.wait(), run.stop()))
        """)
