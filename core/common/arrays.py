"""Names for the array types, and two helpers that every part uses."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]


def require_shape(name: str, array: Floats, *shape: int) -> None:
    """The compiled loops check no bounds, so every array of a model is checked as the model is built."""
    if array.shape != shape:
        raise ValueError(f"{name} has the shape {array.shape}, where {shape} is needed")


def spread_rows(count: int, most: int) -> Indices:
    """Up to `most` of `count` row numbers, in order, drawn at random but the same each time."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))
