"""The network's weights for one choice of the rows to trust, and how probable that choice is.

The trusted rows have a ridge regression's evidence. Each of the others is an outlier, above the fit or below
it, with a flat density. The three shares are at their most probable values, so outliers that keep to one side
cost less.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from rsvr.core.common.arrays import Floats
from rsvr.core.common.scales import tamed_weights
from rsvr.core.fitting.published.ridge import Ridge
from rsvr.core.fitting.published.start import Start
from rsvr.core.fitting.published.subspace import Subspace

_OUTLIER_RANGE = 4.0  # spreads of the target


@dataclass(frozen=True)
class TrustedFit:
    weights: Floats
    """Each row's own weight, times the trust in it."""
    count: float
    """Of the trusted rows, without their copies."""
    move: Floats
    """From the start, in the subspace's coordinates."""
    change: Floats
    """Of each row's prediction."""
    held_out: Floats
    """Each row's leave-one-out error: e / (1 - h), with h its leverage."""
    doubt: Floats
    """The variance of the fit at each row, without that row, in units of the noise."""
    deviance: float
    """Minus twice the log evidence of all the rows, up to a constant."""

    @property
    def scores(self) -> Floats:
        """The held-out errors' sizes, less where the fit is in doubt: there a large one is no surprise."""
        return np.asarray(np.abs(self.held_out) / np.sqrt(1 + self.doubt))


class Refitter:
    def __init__(self, start: Start) -> None:
        sample = start.sample
        self.start, self.space = start, Subspace.of(start.network, sample.X)
        _, self.kinds, counts = np.unique(
            np.c_[sample.X, sample.y], axis=0, return_inverse=True, return_counts=True
        )
        self._copies = counts[self.kinds]  # they are left out together, and count as one in the evidence
        self.row_weights = tamed_weights(sample.weights)
        self.row_weights *= len(counts) / self.row_weights.sum()
        self._targets = (start.errors + self.space.features @ self.space.origin) / start.spread

    def fit(self, trusted: Floats, priors: list[Floats]) -> TrustedFit:
        features = self.space.features
        weights, count = trusted * self.row_weights, float(np.sum(trusted / self._copies))
        ridge = Ridge.solve(features, self._targets, weights, count, priors)
        move = self.start.spread * ridge.coefficients - self.space.origin
        change, variances = features @ move, ridge.variances(features)
        freedom = np.maximum(1 - self._copies * weights * variances, 1e-9)
        held_out = (self.start.errors - change) / freedom

        outliers = np.bincount(held_out > 0, (1 - trusted) / self._copies)
        deviance = ridge.deviance + count * np.log(2 * np.pi * np.e) - 3 * xlogy(count, count)
        deviance -= 2 * xlogy(outliers, outliers / _OUTLIER_RANGE).sum()
        return TrustedFit(weights, count, move, change, held_out, variances / freedom, deviance)
