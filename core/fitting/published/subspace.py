"""The functions that a network's centres can express, in coordinates that suit least squares.

This is the Nyström method: with K(Z, Z) = U Λ Uᵀ on some centres Z, the features Φ = K(X, Z) U / √Λ turn the
kernel's norm into the plain one (Rasmussen and Williams, 2006, chapter 8).
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dpstrf

from rsvr.core.common.arrays import Floats, Indices, spread_rows
from rsvr.core.model.kernels import Kernel
from rsvr.core.model.kinds import KernelName
from rsvr.core.model.network import Network

_FEWEST_PIVOTS, _MOST_PIVOTS = 100, 400
_MOST_ENTRIES = 20_000_000  # rows times pivots
_NEGLIGIBLE = 1e-8  # of a kernel's value
_ROUNDING, _FAINTEST = 1e-12, 1e-9  # of the largest eigenvalue: of the kernel, and of a prior
_OTHER_PRIORS: tuple[tuple[KernelName, float], ...] = (
    ("gaussian", 1.6),
    ("gaussian", 3),
    ("gaussian", 12),
    ("matern", 4),
)
"""Kernels, each with its width in the network's own. The last suits most curves fairly well."""
_FEWEST_PROBES = 300
_PROBE_REACH = 0.6  # widths from a centre
_PROBE_WEIGHT, _PROBE_PENALTY = 0.02, 1e-6  # against a centre's weight of 1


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
    """Roots R of covariances R Rᵀ for the coordinates: the kernel's own, and those of other kernels."""

    @property
    def is_complete(self) -> bool:
        """Whether the pivots can express all that the centres can. If not, there is only the own prior."""
        return len(self.priors) > 1

    @classmethod
    def of(cls, start: Network, X: Floats) -> "Subspace":
        most = int(np.clip(_MOST_ENTRIES // len(X), _FEWEST_PIVOTS, _MOST_PIVOTS))
        kernel, pivots = start.kernel, _pivots(start, most)
        centres = start.columns.T[pivots]
        values, vectors = _eigenpairs(kernel.matrix(centres, centres), _ROUNDING)
        whitener = vectors / np.sqrt(np.abs(values))  # tanh has negative eigenvalues
        origin = np.sign(values) * (kernel.matrix(centres, start.columns.T) @ start.weights @ whitener)
        priors = [np.eye(len(values))]
        if len(pivots) < most:
            priors += _other_priors(kernel, centres, whitener)
        return cls(start, pivots, whitener, kernel.matrix(start.place(X), centres) @ whitener, origin, priors)

    def network(self, move: Floats) -> Network:
        """The start, with its coordinates moved this far."""
        weights = self.start.weights.copy()
        weights[self.pivots] += self.whitener @ move
        return replace(self.start, weights=weights)


def _other_priors(own: Kernel, centres: Floats, whitener: Floats) -> Iterator[Floats]:
    """Each kernel's random functions, as the network comes nearest to them around its centres.

    Matched at the centres alone, they would swing wildly in gaps and at the ends.
    """
    probes = np.tile(centres, (max(2, _FEWEST_PROBES // len(centres)), 1))
    shifts = np.random.default_rng(0).normal(size=probes.shape) * _PROBE_REACH / np.sqrt(probes.shape[1])
    probes[len(centres) :] += shifts[len(centres) :]
    features = own.matrix(probes, centres) @ whitener
    weighed = features.T * np.where(np.arange(len(probes)) < len(centres), 1, _PROBE_WEIGHT)
    nearest = np.linalg.solve(weighed @ features + _PROBE_PENALTY * np.eye(len(weighed)), weighed)
    for name, width in _OTHER_PRIORS:
        covariance = Kernel(name).matrix(probes / width, probes / width)
        variances, axes = _eigenpairs(nearest @ covariance @ nearest.T, _FAINTEST)
        yield axes * np.sqrt(np.abs(variances))


def _pivots(network: Network, most: int) -> Indices:
    candidates = spread_rows(network.centre_count, 2 * most)
    centres = network.columns.T[candidates]
    kernel = Kernel("gaussian") if network.kernel.name == "tanh" else network.kernel
    _, order, rank, _ = dpstrf(kernel.matrix(centres, centres), _NEGLIGIBLE)
    return np.asarray(candidates[order[: np.clip(rank, 1, most)] - 1])


def _eigenpairs(matrix: Floats, least: float) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(matrix)
    kept = np.abs(values) > least * np.abs(values).max(initial=0)
    return values[kept], vectors[:, kept]
