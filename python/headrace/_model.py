"""What an ONNX model takes and gives."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._settings import plain
from ._waiting import on_own_thread


class ModelTensor(NamedTuple):
    name: str
    dtype: np.dtype[Any] | None  # None unless it is a tensor of numbers
    shape: tuple[int | None, ...] | None  # None for a free axis, or if the model does not say


class ModelInfo(NamedTuple):
    inputs: list[ModelTensor]
    outputs: list[ModelTensor]


def model_info(path: str | os.PathLike[str], state: Mapping[str, str] | None = None) -> ModelInfo:
    """The tensors that an `onnx` node with this `model` and `state` has as ports."""
    file = plain("`path`", os.fspath(path))
    pairs = plain("`state`", state or {})
    inputs, outputs = on_own_thread(lambda: _native.model_info(file, pairs))
    return ModelInfo(list(map(_tensor, inputs)), list(map(_tensor, outputs)))


def _tensor(fields: "_native.Tensor") -> ModelTensor:
    name, dtype, shape = fields
    return ModelTensor(
        name.decode(errors="replace"),
        np.dtype(dtype) if dtype else None,
        None if shape is None else tuple(None if length < 0 else length for length in shape),
    )
