"""How unsure a Gaussian process is of its function, away from the data."""

from dataclasses import dataclass

import numpy as np

from rsvr.core.common.arrays import Floats, require_shape
from rsvr.core.common.parallel import blocks
from rsvr.core.model.inputs import Inputs
from rsvr.core.model.network import Network

FEW_ROWS = 64
"""Up to here, a row's variance has the same bits whatever rows come with it."""

_BLOCK_ROWS = 2500


@dataclass(frozen=True)
class Posterior:
    """`k(x, x) - ‖L⁻¹ k(landmarks, x)‖²` (Rasmussen and Williams, 2006, algorithm 2.1).

    A few landmark rows stand for the data, so only what passes the variance among the data counts.
    """

    inputs: Inputs
    kernels: tuple[Network, ...]
    """Each has the landmarks for its centres, and its amplitude for every weight."""
    level_variance: float
    inverse_factor: Floats
    usual_variance: float

    def __post_init__(self) -> None:
        count = len(self.inverse_factor)
        require_shape("inverse_factor", self.inverse_factor, count, max(count, 1))
        if {(each.width, each.centre_count) for each in self.kernels} != {(len(self.inputs.columns), count)}:
            raise ValueError("the posterior's kernels do not share their landmarks")

    def variance(self, X: Floats) -> Floats:
        inputs = self.inputs(X)
        prior = np.full(len(X), self.level_variance)
        cross = np.full((len(X), len(self.inverse_factor)), self.level_variance)
        for each in self.kernels:
            points = each.place(inputs)
            prior += each.weights[0] * each.kernel.diagonal(points)
            cross += each.weights[0] * each.kernel.matrix(points, each.columns.T)
        # BLAS rounds a product of matrices in another way than it does each row's.
        factor = self.inverse_factor.T
        explained = cross @ factor if len(X) > FEW_ROWS else (cross[:, None] @ factor)[:, 0]
        return np.asarray(prior - np.einsum("ij,ij->i", explained, explained))

    def excess_deviation(self, X: Floats) -> Floats:
        variances = np.concatenate([self.variance(X[rows]) for rows in blocks(len(X), _BLOCK_ROWS)])
        return np.sqrt(np.maximum(variances - self.usual_variance, 0))
