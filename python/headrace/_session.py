"""What a run shares with its writers and readers. The run stops when the last of them goes."""

import contextlib
import weakref
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np

from . import _native
from ._errors import Error, InputError
from ._log import Log
from ._pipeline import Pipeline
from ._settings import dtype_of
from ._stopper import Stopper


class Session:
    def __init__(
        self,
        pipeline: Pipeline,
        options: Mapping[str, object],
        log: Callable[[str], object] | None = None,
        report: bool = False,
    ) -> None:
        own_log = None if log is None else Log(log)
        stopping = _native.StopFlag()

        def start(native: _native.Pipeline) -> tuple[_native.Run, int]:
            socket = None if own_log is None else own_log.socket.fileno()
            return _native.start(native, socket, report, stopping), native.device()

        try:
            self.native, self.device = pipeline._compile(options, start)
        except BaseException:
            stopping.set()
            if own_log is not None:
                own_log.close()
            raise
        self.inputs: dict[str, object] = {}  # each one's `buffers`
        self.outputs: list[str] = []
        self._input_ends: dict[str, _native.InputEnd] = {}
        self._output_ends: dict[str, _native.OutputEnd] = {}
        self._zero_copy_ends: list[_native.InputEnd] = []
        self._find_ends(pipeline)
        self.stopper = Stopper(self.native, self._zero_copy_ends, own_log)
        # This also runs when the interpreter exits.
        weakref.finalize(self, self.stopper.finalize)

    def rewire(self, pipeline: Pipeline, timeout: float) -> int:
        # After Ctrl-C the change goes on, so the ends are looked up on its thread.
        def change(native: _native.Pipeline) -> int:
            first = self.native.rewire(native, timeout)
            self._find_ends(pipeline)
            return first

        return pipeline._compile({}, change)

    def _find_ends(self, pipeline: Pipeline) -> None:
        self.inputs = {node: place for node, place in pipeline._inputs.items() if self._has(node)}
        self.outputs = [node for node in pipeline._outputs if self._has(node)]
        self._input_ends = {node: self.input_end(node) for node in self.inputs}
        self._output_ends = {node: self.output_end(node) for node in self.outputs}

    def _has(self, node: str) -> bool:
        """False for a node of another process."""
        with contextlib.suppress(InputError):
            return bool(self.native.type_of(node))
        return False

    def is_zero_copy(self, node: str) -> bool:
        return self.inputs[node] in ("gpu", "host")

    def input_end(self, node: str) -> _native.InputEnd:
        end = self._input_ends.get(node)
        if end is None or not end.is_current(self.native, node):
            is_zero_copy = self.is_zero_copy(node)
            end = _native.InputEnd(self.native, node, is_zero_copy, *self.type_of(node)[:2])
            self._input_ends[node] = end
            if is_zero_copy:
                self._zero_copy_ends.append(end)
        return end

    def output_end(self, node: str) -> _native.OutputEnd:
        end = self._output_ends.get(node)
        if end is None or not end.is_current(self.native, node):
            dtype, shape, varies = self.type_of(node)
            gpu = self.device if self.native.type_of(node)[4] else None
            end = self._output_ends[node] = _native.OutputEnd(
                self.native, node, self._zero_copy_ends, dtype, shape[varies:], varies, gpu
            )
        return end

    def results_taken(self) -> int:
        return sum(end.fetched() for end in self._output_ends.values())

    def type_of(self, node: str) -> tuple[np.dtype[Any], tuple[int, ...], bool]:
        """A stream's element, its shape, and whether its records vary in length."""
        type = self.native.type_of(node)
        return dtype_of(type), type[2], type[3]

    def raise_failure(self) -> NoReturn:
        # If only a side branch has failed, the rest of the run goes on.
        if self.native.wait(0.1):
            self.stopper.stop()
        self.stopper.raise_if_failed()
        raise Error("the run has failed")


def only_node(type: str, node: str | None, names: list[str]) -> str:
    """The node of this type that is named, or else the only one."""
    if node is None and len(names) == 1:
        return names[0]
    if node is not None and node in names:
        return node
    problem = f"the run has {len(names)} nodes" if node is None else f"{node!r} is not a node"
    remedy = f"name one of {', '.join(names)}" if names else "add one"
    raise InputError(f"{problem} of type {type}; {remedy}")
