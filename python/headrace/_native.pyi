"""The compiled module. Times are in seconds, and settings are as `_settings.plain` gives them."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

_Settings: TypeAlias = Mapping[str, object]
# Name, form, unit, help, default and whether it is live.
_Parameter: TypeAlias = tuple[str, str, str, str, str, bool]
# Name, type of number and shape.
Tensor: TypeAlias = tuple[bytes, str, list[int] | None]
# A result's values or their address, and its other fields.
Taken: TypeAlias = tuple[bytearray | int, int, float, int, int, int, int]

version: str

class DlpackArray:
    def __init__(self, source: object) -> None: ...
    def layout(self) -> tuple[int, int, int, list[int], list[int]]:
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

class InputEnd:
    def __init__(self, run: Run, node: str, is_zero_copy: bool, /) -> None: ...
    def push(
        self,
        record: object,
        address: int,
        size: int,
        tag: int,
        timestamp: float | None,
        ranges: Sequence[tuple[int, int]],
        flags: int,
        timeout: float,
        /,
    ) -> int: ...
    def release(self) -> None: ...
    def count_lost(self, timeout: float, /) -> bool: ...
    def close(self) -> None: ...

class OutputEnd:
    def __init__(self, run: Run, node: str, /) -> None: ...
    def take(self, timeout: float, borrow: bool, taken: list[Taken], /) -> int:
        """Gives a status, and appends any result."""

class Batch:
    def __init__(
        self,
        input_end: InputEnd,
        output_end: OutputEnd,
        owner: object,
        address: int,
        size: int,
        stride: int,
        count: int,
        /,
    ) -> None: ...
    def advance(self, seconds: float, most_bytes: int, /) -> tuple[int, int, bytearray, bytes]:
        """A status, a record's number, further values from it on, and their bytes by record."""

class StopFlag:
    def set(self) -> None:
        """Ends a start that waits for a pipe or a producer."""

def start(
    pipeline: Pipeline, log_socket: int | None, report: bool, stopping: StopFlag, /
) -> Run: ...
def run_names() -> list[str]: ...
def node_types() -> list[tuple[str, str, list[str], list[str], list[_Parameter], list[int]]]: ...
def model_info(path: object, state: object, /) -> tuple[list[Tensor], list[Tensor]]: ...
def find_windows(reference: object, settings: _Settings, /) -> list[float]: ...
