"""Chooses the centres of a large table's networks: the Nyström approximation (Williams and Seeger, 2001)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag, cholesky, solve_triangular
from scipy.linalg.lapack import dpstrf

from rsvr.core.common.arrays import Floats, Indices, spread_rows
from rsvr.core.fitting.auto.process.prior import JITTER, LEVEL_VARIANCE, Prior
from rsvr.core.fitting.auto.solving.exact import with_centres
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.kernels import Kernel
from rsvr.core.model.member import Member
from rsvr.core.model.network import Network
from rsvr.core.model.sums import spans_of

_FREE_CENTRES = 100  # so few cost next to nothing
_MOST_CANDIDATES, _MOST_SMOOTH_CANDIDATES = 2200, 1500
_ROUGH_JITTER = 1e-8
_TREND_PENALTY = 1e-6
_WIDE = 20.0  # in widths: a row reaches only some of such centres
_NEGLIGIBLE = 1e-7
_LEAST_SIGNAL = 1.0  # over the noise, summed over the rows, for which a centre is worth its cost


@dataclass(frozen=True)
class Part:
    """One kernel's centres, and the change of coordinates in which its weights are solved for."""

    network: Network
    centres: Floats
    whitener: Floats | None
    penalty: Floats

    @cached_property
    def spans(self) -> Floats:
        return spans_of(self.centres.T)

    def fill(self, inputs: Floats, features: Floats) -> None:
        values = self.network.kernel.matrix(self.network.place(inputs), self.centres)
        if self.whitener is None:
            features[:] = values
        else:
            np.matmul(values, self.whitener, out=features)

    def weighted(self, coefficients: Floats) -> Network:
        weights = coefficients if self.whitener is None else self.whitener @ coefficients
        return with_centres(self.network, self.centres, weights)


@dataclass(frozen=True)
class Basis:
    prior: Prior
    parts: list[Part]
    noise: float
    """The prior's, and the variance that the centres miss."""
    has_trend: bool

    @classmethod
    def choose(cls, prior: Prior, trusted: Sample, rows: int, budget: int) -> "Basis":
        """Pivoted Cholesky ranks each kernel's candidates. Those stay that explain most of the other rows."""
        X = trusted.X
        candidates = spread_rows(len(X), min(3 * budget, _MOST_CANDIDATES))
        inputs = prior.inputs(X[np.random.default_rng(0).permutation(candidates)])
        least = max(_LEAST_SIGNAL * prior.noise / rows, 300 * JITTER * prior.variance)
        terms = list(zip(prior.empty_networks(), prior.stand_ins, prior.amplitudes, strict=False))
        parts = [
            _linear_part(network, amplitude)
            for network, kernel, amplitude in terms
            if kernel.name == "linear"
        ]
        terms = [term for term in terms if term[1].name != "linear"]
        ranked, gains = [], []
        for network, kernel, amplitude in terms:
            points = network.place(inputs)
            order, factor = _ranked(kernel, points, least / amplitude / 30, budget)
            ranked.append((points[order], factor))
            own, whole = factor.diagonal() ** 2, np.einsum("ij,ij->i", factor, factor)
            gain = amplitude * ((whole - own) / factor.shape[1] + own / rows)
            gains.append(np.maximum.accumulate(gain[::-1])[::-1])  # a centre comes with those before it
        ordered = np.sort(np.concatenate([[0.0], *gains]))
        cut, missed = np.clip(least, ordered[-budget:][0], ordered[-_FREE_CENTRES:][0]), 0.0
        for (network, _, amplitude), (centres, factor), gain in zip(terms, ranked, gains, strict=True):
            kept = int(np.sum(gain >= cut))
            missed += amplitude * max(1 - np.sum(factor[:kept] ** 2) / factor.shape[1], 0)
            if kept:
                parts.append(_part(network, amplitude, centres[:kept], factor[:kept, :kept]))
        return cls(prior, parts, prior.noise + missed + JITTER * prior.variance, trusted.shows_a_trend)

    def features(self, X: Floats) -> Floats:
        """The kernels' values, a constant, and last a log's time."""
        inputs = self.prior.inputs(X)
        features, first = np.empty((len(X), sum(self._counts))), 0
        for part in self.parts:
            part.fill(inputs, features[:, first : (first := first + len(part.penalty))])
        features[:, -2], features[:, -1] = 1, clock.centred(X) if (clock := self.prior.clock) else 0
        return features

    def penalty(self) -> Floats:
        """The prior's precision for the coefficients of `features`."""
        penalties = [*(part.penalty for part in self.parts), 1 / LEVEL_VARIANCE, _TREND_PENALTY]
        return np.asarray(block_diag(*penalties))

    def local_order(self, X: Floats, rows: Indices) -> Indices:
        """An order of these rows in which each block reaches few centres, if any order has that effect."""
        if self._widest is None:
            return np.arange(len(rows))
        places = self._widest.network.place(self.prior.inputs(X[rows]))[:, self._widest.spans.argmax()]
        return np.argsort(places, kind="stable")

    def reached(self, features: Floats) -> Indices:
        """The columns that are not all but zero."""
        if self._widest is None:
            return np.arange(features.shape[1])
        is_kernel = np.repeat([*(part is self._widest for part in self.parts), False], self._counts)
        return np.flatnonzero(~is_kernel | (features.max(axis=0) > _NEGLIGIBLE))

    @cached_property
    def _widest(self) -> Part | None:
        wide = [part for part in self.parts if part.whitener is None and part.spans.max() > _WIDE]
        return max(wide, key=lambda part: len(part.centres), default=None)

    @property
    def _counts(self) -> list[int]:
        """Of each part's coefficients, and of the last two."""
        return [*(len(part.penalty) for part in self.parts), 2]

    def member(self, coefficients: Floats) -> Member:
        *pieces, bias = np.split(coefficients, np.cumsum(self._counts[:-1], dtype=int))
        return self.prior.member(list(map(Part.weighted, self.parts, pieces)), bias[0])


def _ranked(kernel: Kernel, points: Floats, tolerance: float, most: int) -> tuple[Indices, Floats]:
    """The first rows of a Cholesky factor, and their pivots. A rough kernel needs no search for those."""
    if kernel.name == "exponential":
        order = np.sort(np.unique(points, axis=0, return_index=True)[1])
        matrix = kernel.matrix(points[order], points[order])
        matrix.flat[:: len(order) + 1] += _ROUGH_JITTER
        return order[:most], cholesky(matrix.T, overwrite_a=True, check_finite=False)[:most]
    points = points[:_MOST_SMOOTH_CANDIDATES]
    factor, order, rank, _ = dpstrf(kernel.matrix(points, points).T, tolerance, overwrite_a=True)
    return order[: min(rank, most)] - 1, np.triu(factor[: min(rank, most)])


def _linear_part(network: Network, amplitude: float) -> Part:
    axes = np.eye(network.width)
    return Part(network, axes, None, axes / amplitude)


def _part(network: Network, amplitude: float, centres: Floats, factor: Floats) -> Part:
    kernel = network.kernel
    if kernel.name == "exponential" or (kernel.name == "matern" and factor[-1, -1] > 1e-2):
        penalty = (kernel.matrix(centres, centres) + _ROUGH_JITTER * np.eye(len(centres))) / amplitude
        return Part(network, centres, None, penalty)
    # A smooth kernel's columns are nearly dependent, and the normal equations would square that.
    if kernel.name in ("tanh", "bspline"):  # the factor is its stand-in's
        values, vectors = np.linalg.eigh(kernel.matrix(centres, centres))
        kept = np.abs(values) > 1e-10 * np.abs(values).max()
        whitener = vectors[:, kept] / np.sqrt(np.abs(values[kept]))
    else:
        whitener = solve_triangular(factor, np.eye(len(factor)), check_finite=False)
    return Part(network, centres, whitener, np.eye(whitener.shape[1]) / amplitude)
