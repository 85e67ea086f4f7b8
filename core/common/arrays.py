"""Names for the array types, and the helpers that every part uses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]

LARGEST = float(np.finfo(np.float64).max)
"""Stands for an open end, since a model file holds only finite numbers."""


def require_shape(name: str, array: Floats, *shape: int) -> None:
    """The compiled loops check no bounds, so every array of a model is checked as the model is built."""
    if array.shape != shape:
        raise ValueError(f"{name} has the shape {array.shape}, where {shape} is needed")


def spread_rows(count: int, most: int) -> Indices:
    """Up to `most` of `count` row numbers, in order, drawn at random but the same each time."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def evenly_spread(count: int) -> Floats:
    """Multiples of the golden ratio, which fill 0 to 1 evenly however few of them are taken."""
    return np.arange(count, dtype=np.float64) * 0.6180339887 % 1


def runs(chosen: Mask) -> list[tuple[int, int]]:
    """The first row of each run of chosen ones, and the row after its last."""
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def rises_and_falls(values: NDArray[Any]) -> tuple[Indices, Indices]:
    """How often they go up from one row to the next, and how often down."""
    steps = np.diff(values, axis=0)
    return np.sum(steps > 0, axis=0), np.sum(steps < 0, axis=0)


def unbroken(labels: NDArray[Any], rows: Indices) -> list[Indices]:
    """The rows, cut wherever their label changes."""
    return np.split(rows, np.flatnonzero(np.diff(labels)) + 1)
