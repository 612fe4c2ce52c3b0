"""A started pipeline."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import TracebackType
from typing import Any, Self, Unpack

from numpy.typing import NDArray

from ._arrays import AnyArray
from ._batch import process
from ._counters import Counters, counters_from
from ._ends import Reader, Result, Writer, stream
from ._errors import Error, InputError
from ._peak_runs import stop_idle_run
from ._pipeline import BACKENDS, Backend, Options, Pipeline, Rewiring, checked_pipeline
from ._progress import Progress
from ._report import Report
from ._session import Session, only_node
from ._settings import changes_of
from ._stopper import STOP_TIMEOUT
from ._waiting import SLICE, on_own_thread, seconds, slices

# How long `set` waits while records in flight hold every version of the parameters.
SET_TIMEOUT = 10.0


class Run:
    """A started pipeline, whose stages are waiting.

    Leaving its `with` block answers the records of the inputs that are closed, and stops it.

    The options are those of a pipeline file's `run` table, which they override. `log` gets each
    line that a node logs, on a thread of its own; by default standard error does. With `report`,
    the run keeps its first records and their results, for the method of that name to draw.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        *,
        log: Callable[[str], object] | None = None,
        report: bool = False,
        **options: Unpack[Options],
    ) -> None:
        stop_idle_run()
        self._session = Session(checked_pipeline(pipeline), options, log, bool(report))

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error is None:
            self._session.stopper.finish()
        else:
            self._session.stopper.finish_without_raising(error)

    def __repr__(self) -> str:
        return f"<headrace.Run on {self.description}>"

    @property
    def backend(self) -> Backend:
        """Never "auto"."""
        return BACKENDS[self._session.native.backend()]

    @property
    def description(self) -> str:
        """The back end for people, such as "cuda (NVIDIA H100 80GB HBM3, 41 blocks)"."""
        return self._session.native.description()

    def writer(self, node: str | None = None) -> Writer:
        """The end of a node of type `input`, which needs no name if it is the only one."""
        node = only_node("input", node, list(self._session.inputs))
        if self._session.inputs[node] == "host":
            raise InputError(f"{node}: Python lends no host `buffers`; leave the setting out")
        return Writer(self._session, node)

    def reader(self, node: str | None = None) -> Reader:
        """The end of a node of type `output`, which needs no name if it is the only one."""
        return Reader(self._session, only_node("output", node, self._session.outputs))

    def stream(self, records: Iterable[AnyArray]) -> Iterator[Result]:
        """Pushes the records and yields their results as it goes, then closes the input.

        It is for a pipeline with one input and one output.
        """
        return stream(*self._only_ends("stream"), iter(records))

    def process(self, batch: AnyArray) -> AnyArray | list[NDArray[Any]]:
        """Sends each record along the batch's first axis, and gives the values of all results.

        They come as one array, or as a list of arrays if they vary in length. A record that is
        filtered out has none. It is for a pipeline with one input and one output, which stay open.
        If the output's `buffers` are "gpu", the array lies there, and is of the batch's library.
        """
        return process(*self._only_ends("process"), batch)

    def _only_ends(self, call: str) -> tuple[Writer, Reader]:
        if len(self._session.inputs) != 1 or len(self._session.outputs) != 1:
            raise InputError(f"`{call}` needs one input and one output; use writers and readers")
        return self.writer(), self.reader()

    def set(self, node: str | Mapping[str, Mapping[str, object]], /, **settings: object) -> int:
        """Changes live parameters, all at once, for the records that are published from now on.

        It takes a node and its settings, or a dict of settings by node. Returns the version that
        their results name.
        """
        changes = changes_of(node, settings)
        deadline, wait = time.monotonic() + SET_TIMEOUT, SLICE
        while True:
            start = time.monotonic()
            try:
                return self._session.native.set(changes, wait)
            except Error as error:
                # An error after the whole wait means that no version was free, so try again.
                now = time.monotonic()
                if isinstance(error, InputError) or not start + wait <= now < deadline:
                    raise
                # Wait longer than the first try took, so that a slow failure is not mistaken
                # for a timeout again.
                if wait == SLICE:
                    wait = 2 * (now - start)

    def rewire(self, pipeline: Pipeline, timeout: float = 10.0) -> int:
        """Goes on with another pipeline, and returns the number of the first record that it gets.

        A node that keeps its name, type and shapes keeps its state, live values and counters, and
        its writers and readers stay valid. After an error the run goes on as it was. The timeout is
        for the old pipeline's last records. Ctrl-C does not take the change back.
        """
        return self._session.rewire(checked_pipeline(pipeline), seconds("timeout", timeout))

    def preview_rewire(self, pipeline: Pipeline) -> Rewiring:
        """Checks and compiles as `rewire` does, but only says what would change."""
        preview = self._session.native.preview_rewire
        return Rewiring(*checked_pipeline(pipeline)._compile({}, preview))

    def wait(self, timeout: float | None = None) -> bool:
        """True once the sources have ended and their records are answered, or the run has stopped.

        Raises the run's error, if it has had one.
        """
        native = self._session.native
        with Progress("records") as progress:
            for wait in slices(timeout):
                if native.wait(wait):
                    self._session.stopper.raise_if_failed()
                    return True
                if progress.is_due():
                    progress.show(self.counters().records, native.expected_records())
        return False

    def stop(self, timeout: float = STOP_TIMEOUT) -> None:
        """Takes no more records, answers those in the rings until the timeout, and counts the
        rest as lost. Then raises the run's error, if it had one."""
        self._session.stopper.stop(seconds("timeout", timeout))

    def counters(self) -> Counters:
        """As they stand now. They can still be read after the stop."""
        return counters_from(self._session.native.json())

    def report(self) -> Report:
        """The latency's distribution, the nodes' counters, the plan and any records it kept."""
        return Report(on_own_thread(self._session.native.report).decode(errors="replace"))
