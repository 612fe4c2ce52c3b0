"""Named runs, in any process of this user's."""

from collections.abc import Mapping

from . import _native
from ._counters import Counters, counters_from
from ._pipeline import Pipeline, Rewiring, checked_pipeline
from ._settings import changes_of
from ._waiting import on_own_thread


class RemoteRun:
    """A run that was started with this `name`. Each call reaches whichever run has it then."""

    def __init__(self, name: str) -> None:
        self._native = _native.RemoteRun(name)

    @property
    def description(self) -> str:
        """The run's back end, as `Run.description` gives it."""
        return on_own_thread(self._native.description)

    def counters(self) -> Counters:
        """As they stand now."""
        return counters_from(on_own_thread(self._native.json))

    def set(self, node: str | Mapping[str, Mapping[str, object]], /, **settings: object) -> int:
        """As `Run.set`. This process reads any file. Ctrl-C does not take the change back."""
        changes = changes_of(node, settings)
        return on_own_thread(lambda: self._native.set(changes))

    def rewire(self, pipeline: Pipeline) -> int:
        """As `Run.rewire`. The run's process reads the pipeline's files."""
        return checked_pipeline(pipeline)._compile({}, self._native.rewire)

    def preview_rewire(self, pipeline: Pipeline) -> Rewiring:
        """As `Run.preview_rewire`."""
        return Rewiring(*checked_pipeline(pipeline)._compile({}, self._native.preview_rewire))


def run_names() -> list[str]:
    """The names of this user's runs, in order."""
    return _native.run_names()
