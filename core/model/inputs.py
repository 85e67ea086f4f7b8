"""From the encoded features to what the kernels and the curves are given."""

from dataclasses import dataclass

import numpy as np

from rsvr.core.common.arrays import LARGEST, Floats, Indices, Mask, require_shape
from rsvr.core.common.elementary import asinh
from rsvr.core.common.jit import jit

NO_PHASE = -1
PHASE_TURN = 4.0
"""A phase runs from -2 to 2."""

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


@dataclass(frozen=True)
class Inputs:
    """Some columns of X, regions' indicators and cycles' phases.

    Each is given as `asinh(bend (clip(x, floor, cap) - origin)) / bend`.
    """

    width: int
    """Of X."""
    regions: tuple[Region, ...]
    columns: Indices
    """The indicators are numbered after the columns of X."""
    cosines: Indices
    """For a phase, the column of its cosine, while `columns` has that of its sine. Otherwise NO_PHASE."""
    floor: Floats
    cap: Floats
    origin: Floats
    bend: Floats
    """0 for a straight line."""

    def __post_init__(self) -> None:
        for name in ("cosines", "floor", "cap", "origin", "bend"):
            require_shape(name, getattr(self, name), len(self.columns))
        limits = [
            (self.columns, self.width + len(self.regions)),
            (self.cosines[self.cosines != NO_PHASE], self.width),
            *((region.columns, self.width) for region in self.regions),
        ]
        if not all(((columns >= 0) & (columns < limit)).all() for columns, limit in limits):
            raise ValueError("an input is not among the features")

    @classmethod
    def of(cls, width: int, columns: Indices, regions: tuple[Region, ...] = ()) -> "Inputs":
        """Those columns as they are."""
        zeros = np.zeros(len(columns))
        cosines = np.full(len(columns), NO_PHASE)
        return cls(width, regions, columns, cosines, zeros - LARGEST, zeros + LARGEST, zeros, zeros)

    def __call__(self, X: Floats) -> Floats:
        if self.regions:
            X = np.column_stack([X, *(region.contains(X) for region in self.regions)])
        X = np.ascontiguousarray(X)
        return _warp(X, self.columns, self.cosines, self.floor, self.cap, self.origin, self.bend)


@jit
def phase(sine: float, cosine: float) -> float:
    """The way round a diamond. It rises with the angle, and needs no arctangent, which ONNX runtimes lack."""
    way = 1 - cosine / max(abs(sine) + abs(cosine), 1e-300)
    return way if sine >= 0 else -way


@jit
def _warp(
    X: Floats, columns: Indices, cosines: Indices, floor: Floats, cap: Floats, origin: Floats, bend: Floats
) -> Floats:
    out = np.empty((len(X), len(columns)))
    values = np.empty(min(len(X), _TILE))
    for first in range(0, len(X), _TILE):
        rows, results = X[first : first + _TILE], out[first : first + _TILE]
        for k in range(len(columns)):
            for i in range(len(rows)):
                value = rows[i, columns[k]]
                if cosines[k] != NO_PHASE:
                    value = phase(value, rows[i, cosines[k]])
                values[i] = min(max(value, floor[k]), cap[k]) - origin[k]
            if bend[k]:
                rate, unit = bend[k], 1 / bend[k]
                for i in range(len(rows)):
                    values[i] = asinh(rate * values[i]) * unit
            for i in range(len(rows)):
                results[i, k] = values[i]
    return out
