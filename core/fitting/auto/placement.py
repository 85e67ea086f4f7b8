"""Rows as each term of the covariance sees them, and the chain rule back to the prior's values."""

import numpy as np

from rsvr.core.common.arrays import Floats
from rsvr.core.fitting.auto.prior import Prior, Values


class Placement:
    """`points` is terms by rows by features. A drift uses only the first of those."""

    def __init__(self, prior: Prior, standardised: Floats, X: Floats) -> None:
        values, kernels = prior.values, len(prior.kernels)
        self._prior, self._warped = prior, standardised
        if "bend" in values:
            # Scaled to keep a slope of 1 at the median, so that a warp does not also act as a length scale.
            self._chosen = chosen = np.flatnonzero(prior.design.warpable)
            self._bend, self._pivot = np.exp(values["bend"][chosen]), values["pivot"][chosen]
            self._offsets, self._warped = standardised[:, chosen] - self._pivot, standardised.copy()
            rescale = np.hypot(1, self._bend * self._pivot) / self._bend
            self._warped[:, chosen] = np.arcsinh(self._bend * self._offsets) * rescale
        self._inverse_lengths = np.exp(values["inverse_length"])
        self.points = np.zeros((len(prior.codes), *standardised.shape))
        np.multiply(self._warped, self._inverse_lengths[:, None, :], out=self.points[:kernels])
        if "mixing" in values:
            self._unmixed = self.points[0].copy()
            self.points[0] += self._unmixed @ values["mixing"]
        if prior.clock:
            self.points[kernels:, :, 0] = np.outer(prior.rates, prior.clock(X))

    @classmethod
    def of(cls, prior: Prior, X: Floats) -> "Placement":
        return cls(prior, prior.design.standardised(X), X)

    def pull_back(self, by_points: Floats) -> Values:
        values, kernels, gradient = self._prior.values, len(self._prior.kernels), {}
        if self._prior.clock:
            gradient["rate"] = np.einsum("ti,ti->t", by_points[kernels:, :, 0], self.points[kernels:, :, 0])
        by_points = by_points[:kernels]
        if "mixing" in values:
            gradient["mixing"] = self._unmixed.T @ by_points[0]
            by_points[0] += by_points[0] @ values["mixing"].T
        gradient["inverse_length"] = np.einsum("tik,ik->tk", by_points, self._warped) * self._inverse_lengths
        if "bend" in values:
            by_warped = np.einsum("tik,tk->ik", by_points, self._inverse_lengths)[:, self._chosen]
            rescale = 1 + (self._bend * self._pivot) ** 2
            by_offsets = by_warped * (np.sqrt(rescale) / np.hypot(1, self._bend * self._offsets))
            by_rescale = np.einsum("ik,ik->k", by_warped, self._warped[:, self._chosen]) / rescale
            gradient["pivot"], gradient["bend"] = np.zeros((2, len(values["bend"])))
            by_pivots = by_rescale * self._bend**2 * self._pivot
            gradient["pivot"][self._chosen] = by_pivots - by_offsets.sum(axis=0)
            gradient["bend"][self._chosen] = np.einsum("ik,ik->k", by_offsets, self._offsets) - by_rescale
        return gradient
