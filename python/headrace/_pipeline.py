"""Pipelines, built in code or read from a file."""

import functools
import itertools
import operator
import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias, TypedDict, TypeVar, Unpack

from . import _native
from ._errors import InputError
from ._launched import Launched, LaunchFunction
from ._progress import Progress
from ._settings import plain_table, with_unit
from ._sources import Source
from ._unitless import check_unitless
from ._waiting import on_own_thread

T = TypeVar("T")
Backend: TypeAlias = Literal["auto", "cuda", "cpu", "opencl"]
# In the order of the C++ enumeration.
BACKENDS: tuple[Backend, ...] = ("auto", "cuda", "cpu", "opencl")

POLICIES = ("block", "drop", "latest")
TIME_OPTIONS = (
    "lease",
    "deadline",
    "connect_timeout",
    "peer_timeout",
    "stall_timeout",
    "idle_timeout",
)
MAX_FILE_BYTES = 2**20


class Options(TypedDict, total=False):
    """The keys of a pipeline file's `run` table."""

    backend: Backend
    mode: Literal["resident", "launch"]
    lease: float | str
    budget: int
    device: int
    fuse: bool
    deadline: float | str
    cores: list[int]
    name: str
    process: str
    connect_timeout: float | str
    peer_timeout: float | str
    stall_timeout: float | str
    idle_timeout: float | str


@dataclass(frozen=True)
class Rewiring:
    """What a new pipeline would change in a run: the nodes, by name."""

    kept: list[str]
    added: list[str]
    removed: list[str]


class Pipeline:
    """Nodes and their connections: a description, which any number of runs can start from."""

    def __init__(self) -> None:
        self._native = _native.Pipeline()
        self._sources: list[Source] = []
        self._inputs: dict[str, object] = {}  # each one's `buffers`
        self._outputs: list[str] = []

    def add(self, name: str, type: str, /, *, source: str | None = None, **settings: object) -> str:
        """Adds a node and returns its name. `node_types` lists the types and their settings.

        With `source`, which is C++ text, or with the setting `header`, `type` names a stage that
        it declares. Settings are checked when a run starts, and one that is None is left out.
        """
        sources = []
        if source is not None:
            if not isinstance(source, str) or settings.get("header") is not None:
                raise InputError(f"{name}: give either `source`, as text, or `header`, as a path")
            sources.append(Source(source))
            settings["header"] = sources[0].path
        for key in _times().get(type, ()):
            settings[key] = with_unit(f"{name}: `{key}`", settings.get(key))
        self._native.add(name, type, plain_table(f"{name}: ", settings))
        self._sources += sources
        self._register_end(name, type, settings)
        return name

    def add_launched(self, name: str, function: LaunchFunction, /, **settings: object) -> str:
        """Adds a node that calls `function(stream, record, result)` for each record.

        The function writes into `result`, or returns the values. On a GPU both are `GpuArray`s, and
        the stream is PyTorch's and CuPy's current one. Its work is then captured and replayed as a
        CUDA graph, unless `capture` is False. On the CPU they are NumPy arrays, and the stream is
        None. The result's `dtype` and `shape` are by default the record's.
        """
        if not callable(function):
            raise InputError(f"{name}: give a function of a stream, a record and a result")
        self._native.add_launched(name, Launched(function), plain_table(f"{name}: ", settings))
        return name

    def connect(
        self,
        *chain: str,
        depth: int | None = None,
        policy: Literal["block", "drop", "latest"] = "block",
        delay: bool = False,
        window: int | None = None,
        overlap: int = 0,
        fuse: bool | None = None,
        hold: bool = False,
    ) -> None:
        """Connects each node to the next. The first and the last may be written "node.port"."""
        if len(chain) < 2 or any("." in node for node in chain[1:-1]):
            raise InputError(
                'give two nodes or more, as in connect("a", "b", "c"), and ports only at the ends'
            )
        if policy not in POLICIES:
            raise InputError(f"`policy` {policy!r} is not a choice; give block, drop or latest")
        options = (
            0 if depth is None else _count("depth", depth, 1),
            POLICIES.index(policy),
            bool(delay),
            0 if window is None else _count("window", window, 1),
            _count("overlap", overlap, 0),
            None if fuse is None else bool(fuse),
            bool(hold),
        )
        # A chain that is refused leaves none of its connections behind.
        changed = self._native.with_options({})
        for start, end in itertools.pairwise(chain):
            changed.connect(_port(start, "out"), _port(end, "in"), *options)
        self._native = changed

    def add_process(self, name: str, address: str) -> str:
        """Declares one of several processes, which listens at "HOST:PORT", and returns its name."""
        self._native.add_process(name, address)
        return name

    def check(self, *, format: Literal["text", "dot"] = "text", **options: Unpack[Options]) -> str:
        """Checks all that starting a run would, and describes the plan. It needs no GPU."""
        if format not in ("text", "dot"):
            raise InputError(f"`format` {format!r} is not a choice; give text or dot")
        return self._compile(options, lambda native: native.check(format == "dot"))

    def _register_end(self, name: str, type: object, settings: Mapping[str, object]) -> None:
        if settings.get("header") is None:
            if type == "input":
                self._inputs[name] = settings.get("buffers")
            elif type == "output":
                self._outputs.append(name)

    def _compile(self, options: Mapping[str, object], step: Callable[[_native.Pipeline], T]) -> T:
        times = {key: with_unit(f"`{key}`", options.get(key)) for key in TIME_OPTIONS}
        native = self._native.with_options(plain_table("", {**options, **times}))
        for source in self._sources:
            source.write()
        try:
            with Progress("compiling, once") as progress:
                return on_own_thread(
                    lambda: step(native), lambda: _native.is_compiling() and progress.show()
                )
        except InputError as error:
            for source in self._sources:
                error = source.explain(error)
            raise error from None


def checked_pipeline(pipeline: Pipeline) -> Pipeline:
    if not isinstance(pipeline, Pipeline):
        raise TypeError("a run takes a Pipeline; load_pipeline reads one from a file")
    return pipeline


def load_pipeline(path: str | os.PathLike[str]) -> Pipeline:
    """Reads a pipeline file. Its `run` table gives the defaults of the runs that start from it."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path}: is past the limit of 1 MiB; keep arrays in .npy files")
    try:
        tree = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: is not UTF-8 text; save it as that") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid TOML: {error}") from None

    pipeline = Pipeline()
    # The file's own paths must outlast a change of the current folder.
    whole_path = os.fsencode(Path(path).absolute())
    pipeline._native = _native.Pipeline.from_tree(plain_table(f"{path}: ", tree), whole_path)
    for name, settings in tree["node"].items():
        pipeline._register_end(name, settings["type"], settings)
    return pipeline


def node_types() -> dict[str, str]:
    """A description of each type of node, with its ports and settings, by its name."""
    return {type: text for type, text, _ in _native.node_types()}


@functools.cache
def _times() -> dict[str, list[str]]:
    """The settings that are lengths of time, by the type of node."""
    return {type: times for type, _, times in _native.node_types()}


def _port(text: str, only_port: str) -> tuple[str, str]:
    node, dot, port = text.partition(".")
    return node, port if dot else only_port


def _count(name: str, value: int, least: int) -> int:
    check_unitless(f"`{name}`", value)
    if not least <= operator.index(value) < 2**32:
        raise InputError(f"`{name}` {value} is not a whole number from {least} to {2**32 - 1}")
    return int(value)
