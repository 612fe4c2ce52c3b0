"""The stages of stages.hpp, and what connections do, in NumPy.

A stream maps sequence numbers to records. It lacks those that were lost or filtered out.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

Record = NDArray[np.uint32]
Stream = dict[int, Record]
U32 = np.uint32


def indices(size: int) -> Record:
    return np.arange(size, dtype=U32)


def record_of(sequence: int, size: int, seed: int) -> Record:
    """The same as in graph_harness.cpp."""
    mixed = (indices(size) * U32(97) + U32(sequence * 7919 + seed * 104_729 + 1)) * U32(2654435761)
    return mixed ^ mixed >> U32(15)


def digest(x: Record, length: int) -> Record:
    checksum = np.sum(x * (U32(2) * indices(x.size) + U32(1)), dtype=U32)
    return checksum + indices(length) * U32(x.size)


def prefix(x: Record) -> Record:
    return np.cumsum(x, dtype=U32)


def mix(left: Record, right: Record) -> Record:
    return left + U32(3) * right


def boxcar(x: Record, taps: int) -> Record:
    return np.lib.stride_tricks.sliding_window_view(x, taps).sum(axis=1, dtype=U32)


def cut(x: Record, ranges: Sequence[tuple[int, int]], unless: int) -> Record:
    pieces = [
        x[first : last + 1] + x[0] + U32(number)
        for number, (first, last) in enumerate(ranges)
        if x[first] % unless != 0
    ]
    return np.concatenate([indices(0), *pieces])


def each(stream: Stream, function: Callable[[Record], Record]) -> Stream:
    return {n: function(x) for n, x in stream.items()}


def only(stream: Stream, test: Callable[[Record], bool]) -> Stream:
    return {n: x for n, x in stream.items() if test(x)}


def total(stream: Stream, most: int) -> Stream:
    sums = np.zeros(most, U32)
    results = {}
    for count, (n, x) in enumerate(stream.items(), 1):
        sums[: x.size] += x
        results[n] = sums[: x.size] + U32(count)
    return results


def join(left: Stream, right: Stream, function: Callable[[Record, Record], Record]) -> Stream:
    return {n: function(x, right[n]) for n, x in left.items() if n in right}


def loop(stream: Stream, size: int, back: Callable[[Record], Record | None]) -> Stream:
    """Mixes each record with what `back` last made of a result; it may filter one out."""
    held = np.zeros(size, U32)
    results = {}
    for n, x in stream.items():
        results[n] = mix(x, held)
        if (returned := back(results[n])) is not None:
            held = returned
    return results


def windows(stream: Stream, size: int, length: int, overlap: int) -> Stream:
    hop = length - overlap
    samples = (max(stream, default=-1) + 1) * size
    results = {}
    for number, first in enumerate(range(0, samples - length + 1, hop)):
        needed = range(first // size, (first + length - 1) // size + 1)
        if all(n in stream for n in needed):
            results[number] = np.concatenate([stream[n] for n in needed])[first % size :][:length]
    return results
