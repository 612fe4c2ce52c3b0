"""The compiled module. Times are in seconds, and settings are as `_settings.plain` gives them."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._ends import Result

_Settings: TypeAlias = Mapping[str, object]
# Name, form, unit, help, default and whether it is live.
_Parameter: TypeAlias = tuple[str, str, str, str, str, bool]
# Name, type of number and shape.
Tensor: TypeAlias = tuple[bytes, str, list[int] | None]

version: str

class DlpackArray:
    def __init__(self, source: object) -> None: ...
    def layout(self) -> tuple[int, int, int, tuple[int, ...], tuple[int, ...]]:
        """The address, DLPack's type code, the bits, the shape, and the strides in elements."""

class Pipeline:
    @staticmethod
    def from_tree(tree: _Settings, path: bytes, /) -> Pipeline: ...
    def add(self, name: str, type: str, settings: _Settings, /) -> None: ...
    def connect(
        self,
        start: tuple[str, str],
        end: tuple[str, str],
        depth: int,
        policy: int,
        delay: bool,
        window: int,
        overlap: int,
        fuse: bool | None,
        hold: bool,
        /,
    ) -> None: ...
    def add_process(self, name: str, address: str, /) -> None: ...
    def with_options(self, options: _Settings, /) -> Pipeline:
        """A copy, which another thread can then check or start."""

    def device(self) -> int: ...
    def check(self, dot: bool, /) -> str: ...

class Run:
    def type_of(self, node: str, /) -> tuple[int, list[tuple[str, int, int]], list[int], bool]:
        """An element's bytes, its columns' names, types and offsets, the shape, and `varies`."""

    def backend(self) -> int: ...
    def description(self) -> str: ...
    def json(self) -> str: ...
    def report(self) -> bytes: ...
    def set(self, settings_by_node: Mapping[str, _Settings], timeout: float, /) -> int: ...
    def rewire(self, pipeline: Pipeline, timeout: float, /) -> int: ...
    def preview_rewire(self, pipeline: Pipeline, /) -> list[list[str]]: ...
    def wait(self, timeout: float, /) -> bool: ...
    def drain(self, timeout: float, /) -> bool: ...
    def raise_if_failed(self) -> None: ...
    def unfinished(self) -> list[bytes]: ...

class Stop:
    """Begins at once, on a thread of its own."""

    def __init__(self, run: Run, timeout: float, /) -> None: ...
    def wait(self, timeout: float, /) -> bool: ...

class RemoteRun:
    def __init__(self, name: str, /) -> None: ...
    def json(self) -> str: ...
    def description(self) -> str: ...
    def set(self, settings_by_node: Mapping[str, _Settings], /) -> int: ...
    def rewire(self, pipeline: Pipeline, /) -> int: ...
    def preview_rewire(self, pipeline: Pipeline, /) -> list[list[str]]: ...

class InputEnd:
    def __init__(
        self, run: Run, node: str, is_zero_copy: bool, dtype: np.dtype[Any], shape: Sequence[int], /
    ) -> None: ...
    def push(
        self,
        record: object,
        address: int,
        tag: int,
        timestamp: float | None,
        ranges: Sequence[tuple[int, int]],
        flags: int,
        timeout: float,
        /,
    ) -> int:
        """Gives a status, or `UNFIT` for a record that it cannot copy as it is."""

    def is_current(self, run: Run, node: str, /) -> bool: ...
    def release(self) -> None: ...
    def count_lost(self, timeout: float, /) -> bool: ...
    def close(self) -> None: ...

class OutputEnd:
    def __init__(
        self,
        run: Run,
        node: str,
        zero_copy_inputs: list[InputEnd],
        dtype: np.dtype[Any],
        shape: tuple[int, ...],
        varies: bool,
        /,
    ) -> None:
        """The shape lacks its first axis if that varies."""

    def ready(self) -> list[Result]:
        """The results that have been fetched and not handed on. It is always the same list."""

    def take(self, timeout: float, borrow: object, /) -> int:
        """Gives a status. It fetches a result unless one is ready."""

    def set_aside(self, timeout: float, /) -> int:
        """Gives a status. It fetches a result in any case."""

    def allocate(self, count: int, /) -> NDArray[Any]: ...
    def is_current(self, run: Run, node: str, /) -> bool: ...
    def fetched(self) -> int: ...

class Batch:
    def __init__(
        self,
        run: Run,
        input_end: InputEnd,
        output_end: OutputEnd,
        owner: object,
        address: int,
        stride: int,
        count: int,
        /,
    ) -> None: ...
    def advance(self, seconds: float, room: NDArray[Any], /) -> tuple[int, int, bytes]:
        """A status, a result's number, and the bytes put into `room` for each from that one on."""

    def flags(self) -> int: ...

class StopFlag:
    def set(self) -> None:
        """Ends a start that waits for a pipe or a producer."""

def start(
    pipeline: Pipeline, log_socket: int | None, report: bool, stopping: StopFlag, /
) -> Run: ...
def is_settled(run: Run, /) -> bool: ...
def run_names() -> list[str]: ...
def node_types() -> list[tuple[str, str, list[str], list[str], list[_Parameter], list[int]]]: ...
def model_info(path: object, state: object, /) -> tuple[list[Tensor], list[Tensor]]: ...
def find_windows(reference: object, settings: _Settings, /) -> list[float]: ...
