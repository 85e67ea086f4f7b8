"""Where the training rows lie, and how far a new row is from them."""

from dataclasses import dataclass

import numpy as np

from rsvr.core.common.arrays import Floats, require_shape, spread_rows
from rsvr.core.common.jit import jit

OUT_OF_RANGE = 0.05
"""The remoteness past which a row is unlike the training rows."""

_LANDMARKS = 64
_SAMPLE = 4000


@dataclass(frozen=True)
class Domain:
    """Each feature's range, and balls around a few landmark rows that together cover the data."""

    low: Floats
    high: Floats
    width: Floats
    landmarks: Floats
    """One a column, as `(x - low) / width`."""
    radius: float

    def __post_init__(self) -> None:
        for name in ("low", "high", "width"):
            require_shape(name, getattr(self, name), len(self.low))
        require_shape("landmarks", self.landmarks, len(self.low), max(self.landmarks.shape[-1], 1))

    @classmethod
    def of(cls, X: Floats) -> "Domain":
        low, high = X.min(axis=0), X.max(axis=0)
        sample = X[spread_rows(len(X), _SAMPLE)]
        bulk = np.ptp(np.quantile(sample, [0.01, 0.99], axis=0), axis=0)
        width = np.where(bulk > 0, bulk, np.where(high > low, high - low, 1.0))
        points = (sample - low) / width
        chosen, gaps = _farthest_first(points, _LANDMARKS)
        # When every row is a landmark, their usual spacing still counts as covered.
        return cls(low, high, width, np.ascontiguousarray(points[chosen].T), float(gaps[-1 - len(gaps) // 4]))

    def remoteness(self, X: Floats) -> Floats:
        """How far each row lies outside the data, as a share of the features' widths; 0 inside."""
        out = np.empty(len(X))
        _fill_remoteness(X, self.low, self.high, self.width, self.landmarks, self.radius, out)
        return out


def _farthest_first(points: Floats, most: int) -> tuple[list[int], list[float]]:
    """Landmarks, each the point farthest from those before it, and how far that was."""
    chosen, gaps = [0], [0.0]
    nearest = np.full(len(points), np.inf)
    while len(chosen) < most:
        offsets = points - points[chosen[-1]]
        np.minimum(nearest, np.einsum("ij,ij->i", offsets, offsets), out=nearest)
        farthest = int(nearest.argmax())
        if nearest[farthest] == 0:
            break
        chosen.append(farthest)
        gaps.append(float(np.sqrt(nearest[farthest])))
    return chosen, gaps


@jit
def _fill_remoteness(
    X: Floats, low: Floats, high: Floats, width: Floats, landmarks: Floats, radius: float, out: Floats
) -> None:
    distances = np.empty(landmarks.shape[1])
    for i in range(len(X)):
        distances[:] = 0
        outside = 0.0
        for k in range(len(low)):
            outside = max(outside, max(low[k] - X[i, k], X[i, k] - high[k]) / width[k])
            coordinate, column = (X[i, k] - low[k]) / width[k], landmarks[k]
            for j in range(len(distances)):
                distances[j] += (coordinate - column[j]) ** 2
        nearest = np.inf
        for distance in distances:
            nearest = min(nearest, distance)
        out[i] = max(outside, np.sqrt(nearest) - radius)
