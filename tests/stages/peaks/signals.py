"""Random records, of the kinds that trouble a peak finder."""

import numpy as np
from numpy.random import Generator
from reference import Array


def ties(rng: Generator, length: int) -> Array:
    return rng.integers(0, rng.integers(2, 7), length)


def noise(rng: Generator, length: int) -> Array:
    return rng.normal(0, 20, length)


def flat_tops(rng: Generator, length: int) -> Array:
    longest = rng.choice([3, 8, length // 12 + 2])
    return np.repeat(ties(rng, length), rng.integers(1, longest + 1, length))[:length]


def walk(rng: Generator, length: int) -> Array:
    """Bases and crossings lie at every distance from their peaks."""
    steps = rng.integers(-1, 2, length).cumsum()
    return steps * min(1, 120 / (np.abs(steps).max() + 1))


def pulses(rng: Generator, length: int) -> Array:
    x = np.arange(length)
    record = rng.normal(0, rng.choice([0.1, 2]), length)
    for _ in range(rng.integers(1, 9)):
        sigma = (length / 4) ** rng.random()
        record += rng.uniform(-60, 60) * np.exp(-(((x - rng.integers(length)) / sigma) ** 2))
    return record


def teeth(rng: Generator, length: int) -> Array:
    """Long rows of rising or falling maxima, where each that gives way lets another stay."""
    x = np.arange(length)
    slope = np.abs(x / length - rng.random()) * rng.choice([-100, 100])
    return np.where(x % rng.integers(2, 6) == 1, slope + 10, slope - 10)


def extremes(rng: Generator, length: int, dtype: np.dtype) -> Array:
    if dtype.kind == "f":
        real = np.finfo(dtype)
        sizes = [0, 1, 1 + real.eps, real.smallest_subnormal, real.tiny, real.max / 4, real.max]
        pool = np.array([*sizes, np.inf], dtype)
        pool = np.concatenate([pool, -pool])
    else:
        whole = np.iinfo(dtype)
        centres = (whole.min + 1, whole.max // 2, whole.max - 1)
        pool = np.array([centre + step for centre in centres for step in (-1, 0, 1)], dtype)
    return rng.choice(rng.choice(pool, rng.integers(3, 12)), length)


def random_record(rng: Generator, length: int, dtype: np.dtype) -> Array:
    if rng.random() < 0.12:
        return extremes(rng, length, dtype)
    kinds = (ties, noise, flat_tops, walk, pulses, teeth)
    values = kinds[rng.integers(len(kinds))](rng, length)
    if dtype.kind == "f":
        record = values.astype(dtype)
        if rng.random() < 0.2:
            record[rng.integers(0, length, 3)] = rng.choice([np.nan, -np.nan, np.inf, -np.inf], 3)
        return record
    # Unsigned samples straddle the top bit, where a signed comparison goes wrong.
    whole = np.iinfo(dtype)
    middle = (whole.min + whole.max + 1) // 2
    return np.clip(np.round(values) + middle, whole.min, whole.max).astype(dtype)


def make_sum_exact(lead: Array) -> None:
    """Rounds samples so that their mean is the same in any order of additions."""
    if lead.dtype.kind == "f":
        finite = np.isfinite(lead)
        lead[finite] = np.round(np.clip(lead[finite], -200, 200) * 256) / 256
        lead[0] = lead[0] if finite[0] else 1
