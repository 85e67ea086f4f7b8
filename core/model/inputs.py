"""From the encoded features to what the kernels are given."""

from dataclasses import dataclass

import numpy as np

from rsvr.core.common.arrays import LARGEST, Floats, Indices, Mask, require_shape
from rsvr.core.common.elementary import asinh
from rsvr.core.common.jit import jit

_TILE = 256


@dataclass(frozen=True)
class Region:
    """A box in some columns of X. The function may step at its edges."""

    columns: Indices
    low: Floats
    high: Floats

    def __post_init__(self) -> None:
        for edges in (self.low, self.high):
            require_shape("a region's edges", edges, len(self.columns))

    def contains(self, X: Floats) -> Mask:
        values = X[:, self.columns]
        return np.asarray(((self.low < values) & (values <= self.high)).all(axis=1))


def _with_indicators(X: Floats, regions: tuple[Region, ...]) -> Floats:
    return np.column_stack([X, *(region.contains(X) for region in regions)]) if regions else X


@dataclass(frozen=True)
class Inputs:
    """Some columns of X and the regions' indicators, each as `asinh(bend (min(x, cap) - origin)) / bend`."""

    width: int
    """Of X."""
    regions: tuple[Region, ...]
    columns: Indices
    """The indicators are numbered after the columns of X."""
    cap: Floats
    origin: Floats
    bend: Floats
    """0 for a straight line."""

    def __post_init__(self) -> None:
        for name in ("cap", "origin", "bend"):
            require_shape(name, getattr(self, name), len(self.columns))
        limits = [(self.columns, self.width + len(self.regions))]
        for columns, limit in limits + [(region.columns, self.width) for region in self.regions]:
            if not ((columns >= 0) & (columns < limit)).all():
                raise ValueError("an input is not among the features")

    @classmethod
    def unchanged(cls, width: int) -> "Inputs":
        return cls(width, (), np.arange(width), np.full(width, LARGEST), np.zeros(width), np.zeros(width))

    def __call__(self, X: Floats) -> Floats:
        X = np.ascontiguousarray(_with_indicators(X, self.regions))
        return _warp(X, self.columns, self.cap, self.origin, self.bend)


@jit
def _warp(X: Floats, columns: Indices, cap: Floats, origin: Floats, bend: Floats) -> Floats:
    out, values = np.empty((len(X), len(columns))), np.empty(min(len(X), _TILE))
    for first in range(0, len(X), _TILE):
        rows, results = X[first : first + _TILE], out[first : first + _TILE]
        for k in range(len(columns)):
            for i in range(len(rows)):
                values[i] = min(rows[i, columns[k]], cap[k]) - origin[k]
            if bend[k]:
                rate, unit = bend[k], 1 / bend[k]
                for i in range(len(rows)):
                    values[i] = asinh(rate * values[i]) * unit
            for i in range(len(rows)):
                results[i, k] = values[i]
    return out
