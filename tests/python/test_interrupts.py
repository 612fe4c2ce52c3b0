"""Ctrl-C and the interpreter's exit, each in a process of its own."""

import os
import textwrap

import numpy as np
from support import Case, run_python

# The signal comes from another thread, which can run only if the wait has let go of the GIL.
PRELUDE = """
import contextlib, os, signal, sys, threading, time
import numpy as np
import headrace
from support import chain, run_threads

signal.signal(signal.SIGINT, signal.default_int_handler)

@contextlib.contextmanager
def interrupted():
    try:
        threading.Timer(0.15, os.kill, (os.getpid(), signal.SIGINT)).start()
        yield
    except KeyboardInterrupt:
        return
    sys.exit("the call returned by itself")
"""


class Interrupts(Case):
    def assert_ends_cleanly(self, code, *arguments):
        done = run_python(PRELUDE + textwrap.dedent(code), *arguments)
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_ctrl_c_ends_each_wait_and_the_run_goes_on(self):
        self.assert_ends_cleanly("""
            with headrace.Run(chain(depth=2), backend="cpu") as run:
                writer, reader = run.writer(), run.reader()
                with interrupted():
                    run.wait()
                with interrupted():
                    reader.take()
                with interrupted():
                    while True:
                        writer.push(np.zeros(4), timeout=1000)
                writer.close()
                assert len(list(reader)) >= 2
        """)

    def test_ctrl_c_ends_a_set_that_waits_for_a_free_version(self):
        self.assert_ends_cleanly("""
            pipeline = chain(shape=10_000)
            with headrace.Run(pipeline, backend="cpu") as run, interrupted():
                while True:
                    run.set("stage", amount=1)
                    run.writer().push(np.zeros(10_000))
        """)

    def test_ctrl_c_ends_a_stop_with_a_long_timeout(self):
        self.assert_ends_cleanly("""
            run = headrace.Run(chain(depth=2), backend="cpu")
            with contextlib.suppress(TimeoutError):
                while True:
                    run.writer().push(np.zeros(4), timeout=0.1)
            with interrupted():
                run.stop(1000)
        """)

    def test_ctrl_c_ends_find_peaks_and_its_threads(self):
        self.assert_ends_cleanly("""
            records = np.lib.stride_tricks.sliding_window_view(np.zeros(2**24, "i1"), 2**20)
            headrace.find_peaks(records[0])
            with interrupted():
                headrace.find_peaks(records)
            while run_threads():
                time.sleep(0.01)
        """)

    def test_ctrl_c_while_a_result_is_on_its_way_leaves_it_for_the_next_take(self):
        # The result ends the very wait in which the signal comes.
        self.assert_ends_cleanly("""
            headrace._ends.SLICE = headrace._waiting.SLICE = 1000
            with headrace.Run(chain(shape=(64, 64), depth=2), backend="cpu") as run:
                def interrupt_and_push(number):
                    os.kill(os.getpid(), signal.SIGINT)
                    run.writer().push(np.full((64, 64), number))
                results = []
                for number, borrow in enumerate([False, True, False, False]):
                    with contextlib.suppress(KeyboardInterrupt):
                        threading.Timer(0.1, interrupt_and_push, [number]).start()
                        run.reader().take(borrow=borrow)
                        sys.exit("the call returned by itself")
                    results.append(run.reader().take(10))
            assert [result.values.mean() for result in results] == [0, 1, 2, 3]
        """)

    def test_a_handler_that_raises_at_any_moment_costs_no_result(self):
        self.assert_ends_cleanly("""
            def interrupt(number, frame):
                while frame is not None:
                    if frame.f_code.co_name == "take":
                        raise KeyboardInterrupt
                    frame = frame.f_back
            signal.signal(signal.SIGALRM, interrupt)
            with headrace.Run(chain(depth=128), backend="cpu") as run:
                writer, reader = run.writer(), run.reader()
                signal.setitimer(signal.ITIMER_REAL, 2e-4, 2e-4)
                for first in range(0, 10_000, 100):
                    for _ in range(100):
                        writer.push(np.zeros(4))
                    for number in range(first, first + 100):
                        result = None
                        while result is None:
                            with contextlib.suppress(KeyboardInterrupt):
                                result = reader.take(10)
                        assert result.sequence == number
                signal.setitimer(signal.ITIMER_REAL, 0)
        """)

    def test_a_handler_s_stop_ends_the_stop_that_it_interrupts(self):
        self.assert_ends_cleanly("""
            run = headrace.Run(chain(depth=2), backend="cpu")
            with contextlib.suppress(TimeoutError):
                while True:
                    run.writer().push(np.zeros(4), timeout=0.1)
            signal.signal(signal.SIGALRM, lambda *_: run.stop())
            signal.setitimer(signal.ITIMER_REAL, 0.15)
            run.stop(1000)
            assert run.counters().lost > 0
        """)

    def test_ctrl_c_does_not_wait_for_a_closed_input(self):
        done = run_python(
            """
            import sys, headrace
            pipeline = headrace.Pipeline()
            pipeline.add("card", "input", dtype="uint8", shape=1)
            pipeline.connect("card", pipeline.add("unread", "shm_sink", name="unread"))
            def start():
                run = headrace.Run(pipeline, backend="cpu", stall_timeout=3600)
                run.writer().push([1])
                run.writer().close()
                return run
            try:
                with start():
                    raise KeyboardInterrupt
            finally:
                run = start()
            """,
            HEADRACE_SHM_DIR=str(self.folder() / "names"),
        )
        # The run's thread may log within a line of the traceback.
        traceback = done.stderr.replace("unread: waiting for a consumer at shm:unread\n", "")
        self.assertRegex(traceback, r"\nKeyboardInterrupt\n$")

    def test_ctrl_c_ends_a_start_that_waits_for_a_pipe_and_its_threads(self):
        pipe = self.folder() / "pipe"
        os.mkfifo(pipe)
        self.assert_ends_cleanly(
            """
            pipeline = headrace.Pipeline()
            pipeline.connect(
                pipeline.add("card", "file", path=sys.argv[1]), pipeline.add("results", "output")
            )
            with interrupted():
                headrace.Run(pipeline, backend="cpu", log=print)
            while threading.active_count() > 1 or run_threads():
                time.sleep(0.01)
            """,
            pipe,
        )

    def test_the_interpreter_exits_beside_live_runs_and_waiting_threads(self):
        self.assert_ends_cleanly("""
            run = headrace.Run(chain(depth=2), backend="cpu", log=print)
            busy = headrace.Run(chain(), backend="cpu")
            def forever():
                while True:
                    run.wait()
                    run.reader().take()
            threading.Thread(target=forever, daemon=True).start()
            busy.writer().push(np.zeros(4))
            borrowed = busy.reader().take(borrow=True)
            time.sleep(0.05)
        """)

    def test_a_forked_child_that_exits_leaves_the_run_alone(self):
        done = run_python(
            """
            import os, sys, headrace
            from support import chain

            run = headrace.Run(chain(), backend="cpu", log=print)
            if os.fork() == 0:
                try:
                    run.counters()
                except headrace.Error as error:
                    print(error, flush=True)
                sys.exit()
            assert os.wait()[1] == 0
            print(*next(run.stream([[1, 2, 3, 4]])).values)
            """
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(done.stdout, "does not survive a fork.*\n1.0 2.0 3.0 4.0\n")

    def test_the_interpreter_s_exit_finishes_a_live_run_s_files(self):
        path = self.folder() / "out.npy"
        self.assert_ends_cleanly(
            """
            pipeline = headrace.Pipeline()
            pipeline.add("card", "input", dtype="uint8", shape=4)
            pipeline.connect("card", pipeline.add("file", "npy", path=sys.argv[1]))
            run = headrace.Run(pipeline, backend="cpu")
            run.writer().push(b"last")
            run.writer().close()
            run.wait()
            """,
            path,
        )
        self.assertEqual(np.load(path).tobytes(), b"last")
