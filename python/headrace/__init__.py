"""Streams records through kernels that are already running on a GPU, or through CPU threads."""

from . import _native, _nvrtc, signal
from ._counters import ConnectionCounters, Counters, Latency, NodeCounters, PacketCounters
from ._ends import Reader, RecordFlag, Result, Writer
from ._errors import Error, InputError
from ._gpu_array import GpuArray
from ._model import ModelInfo, ModelTensor, model_info
from ._peaks import PeakFlag, find_peaks
from ._pipeline import Pipeline, Rewiring, load_pipeline, node_types
from ._recording import Recording, load_recording
from ._remote import RemoteRun, run_names
from ._report import Report
from ._run import Run
from ._sources import get_include
from ._windows import find_windows

__all__ = [
    "ConnectionCounters",
    "Counters",
    "Error",
    "GpuArray",
    "InputError",
    "Latency",
    "ModelInfo",
    "ModelTensor",
    "NodeCounters",
    "PacketCounters",
    "PeakFlag",
    "Pipeline",
    "Reader",
    "RecordFlag",
    "Recording",
    "RemoteRun",
    "Report",
    "Result",
    "Rewiring",
    "Run",
    "Writer",
    "find_peaks",
    "find_windows",
    "get_include",
    "load_pipeline",
    "load_recording",
    "model_info",
    "node_types",
    "run_names",
    "signal",
]
__version__: str = _native.version

_nvrtc.announce_wheels()
