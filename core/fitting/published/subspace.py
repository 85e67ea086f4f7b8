"""The functions that a network's centres can express, in coordinates that suit least squares.

This is the Nyström method: with K(Z, Z) = U Λ Uᵀ on some centres Z, the features Φ = K(X, Z) U / √Λ turn the
kernel's norm into the plain one (Rasmussen and Williams, 2006, chapter 8).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dpstrf

from rsvr.core.common.arrays import Floats, Indices, spread_rows
from rsvr.core.model.kernels import Kernel
from rsvr.core.model.network import Network

_FEWEST_PIVOTS, _MOST_PIVOTS = 100, 400
_MOST_ENTRIES = 20_000_000  # rows times pivots
_NEGLIGIBLE = 1e-8  # of a kernel's value
_SMOOTHER_PRIORS = ((Kernel("gaussian"), 2), (Kernel("gaussian"), 4), (Kernel("matern"), 6))
"""Each with its width, in the network's own."""


@dataclass(frozen=True)
class Subspace:
    start: Network
    pivots: Indices
    """The centres whose weights change. Pivoted Cholesky picks those that differ most from each other."""
    whitener: Floats
    features: Floats
    origin: Floats
    """The start's own coordinates. What it has beyond the subspace stays as it is."""
    priors: list[Floats]
    """Roots R of covariances R Rᵀ for the coordinates: the kernel's own, and those of smoother functions."""

    @classmethod
    def of(cls, start: Network, X: Floats) -> "Subspace":
        most = int(np.clip(_MOST_ENTRIES // len(X), _FEWEST_PIVOTS, _MOST_PIVOTS))
        kernel, pivots = start.kernel, _pivots(start, most)
        centres = start.columns.T[pivots]
        values, vectors = _eigenpairs(kernel.matrix(centres, centres))
        whitener = vectors / np.sqrt(np.abs(values))  # tanh has negative eigenvalues
        origin = np.sign(values) * (kernel.matrix(centres, start.columns.T) @ start.weights @ whitener)
        priors = [np.eye(len(values))]
        for smoother, width in _SMOOTHER_PRIORS if len(pivots) < most else ():
            variances, axes = _eigenpairs(
                whitener.T @ smoother.matrix(centres / width, centres / width) @ whitener
            )
            priors.append(axes * np.sqrt(np.abs(variances)))
        return cls(start, pivots, whitener, kernel.matrix(start.place(X), centres) @ whitener, origin, priors)

    def network(self, move: Floats) -> Network:
        """The start, with its coordinates moved this far."""
        weights = self.start.weights.copy()
        weights[self.pivots] += self.whitener @ move
        return replace(self.start, weights=weights)


def _pivots(network: Network, most: int) -> Indices:
    candidates = spread_rows(network.centre_count, 2 * most)
    centres = network.columns.T[candidates]
    kernel = Kernel("gaussian") if network.kernel.name == "tanh" else network.kernel
    _, order, rank, _ = dpstrf(kernel.matrix(centres, centres), _NEGLIGIBLE)
    return np.asarray(candidates[order[: np.clip(rank, 1, most)] - 1])


def _eigenpairs(matrix: Floats) -> tuple[Floats, Floats]:
    """Without those that rounding decides."""
    values, vectors = np.linalg.eigh(matrix)
    kept = np.abs(values) > 1e-12 * np.abs(values).max(initial=0)
    return values[kept], vectors[:, kept]
