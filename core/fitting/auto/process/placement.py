"""Rows as each term of the covariance sees them, and the chain rule back to the prior's values."""

import numpy as np

from rsvr.core.common.arrays import Floats
from rsvr.core.common.elementary import asinh
from rsvr.core.common.jit import jit
from rsvr.core.fitting.auto.process.prior import Prior, Values


def columns_of(prior: Prior, X: Floats) -> Floats:
    """The standardised features as rows, and last the clock."""
    return np.vstack([prior.design.standardised(X).T, prior.clock(X) if prior.clock else np.zeros(len(X))])


def points_of(prior: Prior, X: Floats) -> Floats:
    placement = Placement(prior)
    return placement.points(placement.warped(columns_of(prior, X)))


class Placement:
    """Each term sees a linear map of the warped columns. A drift sees only the clock."""

    def __init__(self, prior: Prior) -> None:
        values, width, kernels = prior.values, prior.design.width, len(prior.kernels)
        self._prior, self._inverse_lengths = prior, np.exp(values["inverse_length"])
        self._bends, self._pivots = np.zeros((2, width + 1))
        if "bend" in values:
            self._bends[:-1] = np.exp(values["bend"]) * prior.design.warpable
            self._pivots[:-1] = values["pivot"]
        self._maps = np.zeros((len(prior.codes), width + 1, width))
        self._maps[:kernels, :-1] = self._inverse_lengths[:, :, None] * np.eye(width)
        self._maps[kernels:, -1, 0] = prior.rates
        if "mixing" in values:
            self._maps[0, :-1] += self._inverse_lengths[0, :, None] * values["mixing"]

    def warped(self, columns: Floats) -> Floats:
        """The warped columns, and their derivatives by the pivots and by the bends."""
        return _warped(columns, self._bends, self._pivots)

    def points(self, warped: Floats) -> Floats:
        """Terms by rows by features."""
        return np.asarray(warped[0].T @ self._maps)

    def pull_back(self, warped: Floats, by_points: Floats) -> tuple[Floats, Floats]:
        """The gradient by the maps and by the warps. Those of several sets of rows add up."""
        by_columns = (self._maps @ by_points.transpose(0, 2, 1)).sum(axis=0)
        return warped[0] @ by_points, np.vecdot(warped[1:], by_columns)

    def gradient(self, by_maps: Floats, by_warps: Floats) -> Values:
        kernels, by_logarithms = len(self._prior.kernels), np.vecdot(by_maps, self._maps)
        return {
            "inverse_length": by_logarithms[:kernels, :-1],
            "rate": by_logarithms[kernels:, -1],
            "mixing": self._inverse_lengths[0, :, None] * by_maps[0, :-1],
            "pivot": by_warps[0, :-1],
            "bend": by_warps[1, :-1],
        }


@jit
def _warped(columns: Floats, bends: Floats, pivots: Floats) -> Floats:
    out = np.zeros((3, *columns.shape))
    for k in range(len(columns)):
        column, bend, pivot = columns[k], bends[k], pivots[k]
        values, by_pivot, by_bend = out[0, k], out[1, k], out[2, k]
        if not bend:
            for i in range(len(column)):
                values[i] = column[i]
            continue
        # Scaled to keep a slope of 1 at the median, so that a warp does not also act as a length scale.
        scale = np.hypot(1, bend * pivot)
        unit, damping = scale / bend, 1 / scale**2
        for i in range(len(column)):
            offset = column[i] - pivot
            value, slope = asinh(bend * offset) * unit, scale / np.sqrt(1 + (bend * offset) ** 2)
            values[i], by_pivot[i] = value, value * damping * bend**2 * pivot - slope
            by_bend[i] = offset * slope - value * damping
    return out
