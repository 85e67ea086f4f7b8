"""Where the training rows lie, and how far a new row is from them."""

from dataclasses import dataclass

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, require_shape
from rsvr.core.common.jit import jit

_OUT_OF_RANGE = 0.05


@dataclass(frozen=True)
class Domain:
    """Some features' ranges, and balls around a few landmark rows that together cover the data."""

    columns: Indices
    low: Floats
    high: Floats
    width: Floats
    landmarks: Floats
    """One a column, as `(x - low) / width`."""
    radius: float
    tolerance: float = _OUT_OF_RANGE
    """The remoteness past which a row is unlike the training rows."""

    def __post_init__(self) -> None:
        for name in ("low", "high", "width"):
            require_shape(name, getattr(self, name), len(self.columns))
        require_shape("landmarks", self.landmarks, len(self.columns), max(self.landmarks.shape[-1], 1))
        if not (self.width > 0).all():
            raise ValueError("the features' widths are not all positive")

    def remoteness(self, X: Floats) -> Floats:
        """How far each row lies outside the data, as a share of the features' widths; 0 inside."""
        return _remoteness(X, self.columns, self.low, self.high, self.width, self.landmarks, self.radius)


@jit
def _remoteness(
    X: Floats, columns: Indices, low: Floats, high: Floats, width: Floats, landmarks: Floats, radius: float
) -> Floats:
    out, distances = np.empty(len(X)), np.empty(landmarks.shape[1])
    for i in range(len(X)):
        distances[:] = 0
        outside = 0.0
        for k in range(len(columns)):
            value = X[i, columns[k]]
            outside = max(outside, max(low[k] - value, value - high[k]) / width[k])
            coordinate, column = (value - low[k]) / width[k], landmarks[k]
            for j in range(len(distances)):
                distances[j] += (coordinate - column[j]) ** 2
        nearest = np.inf
        for distance in distances:
            nearest = min(nearest, distance)
        out[i] = max(outside, np.sqrt(nearest) - radius)
    return out
