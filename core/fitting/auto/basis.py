"""Chooses the centres of a large table's network."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag, solve_triangular
from scipy.linalg.lapack import dpstrf

from rsvr.core.common.arrays import Floats, spread_rows
from rsvr.core.fitting.auto.prior import JITTER, LEVEL_VARIANCE, Prior
from rsvr.core.model.kernels import Kernel
from rsvr.core.model.network import Network, NetworkSum

_SMALLEST_BUDGET, _LARGEST_BUDGET = 1000, 4000
_FREE_CENTRES = 100  # so few cost next to nothing
_WORK = 3e11  # rows times centres squared
_CANDIDATES_PER_CENTRE, _MOST_CANDIDATES = 3, 5000
_LEAST_SIGNAL = 1.0  # over the noise, summed over the rows, for which a centre is worth its cost


@dataclass(frozen=True)
class Part:
    """One kernel's centres, and the change of coordinates in which its weights are solved for."""

    network: Network
    whitener: Floats | None
    penalty: Floats

    def features(self, X: Floats) -> Floats:
        values = self.network.kernel.matrix(self.network.place(X), self.network.columns.T)
        return values if self.whitener is None else values @ self.whitener

    def weighted(self, coefficients: Floats) -> Network:
        return replace(
            self.network, weights=coefficients if self.whitener is None else self.whitener @ coefficients
        )


@dataclass(frozen=True)
class Basis:
    prior: Prior
    parts: list[Part]
    noise: float
    """The prior's, and the variance that the centres miss."""

    @classmethod
    def choose(cls, prior: Prior, X: Floats, rows: int) -> "Basis":
        """Pivoted Cholesky ranks each kernel's candidates. Those stay that explain most of the other rows."""
        budget = int(np.clip(np.sqrt(_WORK / rows), _SMALLEST_BUDGET, _LARGEST_BUDGET))
        X = X[spread_rows(len(X), min(_CANDIDATES_PER_CENTRE * budget, _MOST_CANDIDATES))]
        least = max(_LEAST_SIGNAL * prior.noise / rows, 300 * JITTER * prior.variance)
        empty, ranked, gains = prior.empty_networks(), [], []
        for network, kernel, amplitude in zip(empty, prior.stand_ins, prior.amplitudes, strict=True):
            points = network.place(X)
            factor, order, rank, _ = dpstrf(
                kernel.matrix(points, points).T, least / amplitude / 30, overwrite_a=True
            )
            factor = np.triu(factor[: min(rank, budget)])
            ranked.append((points[order[: len(factor)] - 1], factor))
            own, whole = factor.diagonal() ** 2, np.einsum("ij,ij->i", factor, factor)
            gain = amplitude * ((whole - own) / len(X) + own / rows)
            gains.append(np.maximum.accumulate(gain[::-1])[::-1])  # a centre comes with those before it
        ordered = np.sort(np.concatenate(gains))
        cut = np.clip(least, ordered[-budget:][0], ordered[-_FREE_CENTRES:][0])
        parts, missed = [], 0.0
        for network, amplitude, (centres, factor), gain in zip(
            empty, prior.amplitudes, ranked, gains, strict=True
        ):
            count = int(np.sum(gain >= cut))
            missed += amplitude * max(1 - np.sum(factor[:count] ** 2) / len(X), 0)
            if count:
                parts.append(_part(network, amplitude, centres[:count], factor[:count, :count]))
        return cls(prior, parts, prior.noise + missed + JITTER * prior.variance)

    def features(self, X: Floats) -> Floats:
        return np.hstack([*(part.features(X) for part in self.parts), np.ones((len(X), 1))])

    def penalty(self) -> Floats:
        """The prior's precision for the coefficients of `features`."""
        return np.asarray(block_diag(*(part.penalty for part in self.parts), 1 / LEVEL_VARIANCE))

    def network(self, coefficients: Floats) -> NetworkSum:
        *pieces, bias = np.split(coefficients, np.cumsum([len(part.penalty) for part in self.parts]))
        return self.prior.network(list(map(Part.weighted, self.parts, pieces)), bias[0])


def _part(empty: Network, amplitude: float, centres: Floats, factor: Floats) -> Part:
    network = replace(empty, columns=np.ascontiguousarray(centres.T), weights=np.zeros(len(centres)))
    kernel: Kernel = network.kernel
    if kernel.name in ("matern", "exponential") and factor[-1, -1] > 1e-2:
        return Part(network, None, kernel.matrix(centres, centres) / amplitude)
    # A smooth kernel's columns are nearly dependent, and the normal equations would square that.
    if kernel.name in ("linear", "tanh", "bspline"):  # the factor is its stand-in's
        values, vectors = np.linalg.eigh(kernel.matrix(centres, centres))
        kept = np.abs(values) > 1e-10 * np.abs(values).max()
        whitener = vectors[:, kept] / np.sqrt(np.abs(values[kept]))
    else:
        whitener = solve_triangular(factor, np.eye(len(factor)), check_finite=False)
    return Part(network, whitener, np.eye(whitener.shape[1]) / amplitude)
