"""The robust SVR network of Chuang, Su, Jeng and Hsiao (2002).

The SVR's centres and bias stay fixed. After each row j, η ψ(eⱼ) K(xⱼ, c) is added to the weights, where ψ is
the influence of the tanh estimator:

    |e| < a         e
    a ≤ |e| ≤ b     c₁ tanh(c₂ (b - |e|)) sign e
    b < |e|         0

After each epoch a is the ⌊(1 - q) N⌋-th smallest absolute error, and b = 2a.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rsvr.core.common.arrays import Floats
from rsvr.core.common.jit import jit
from rsvr.core.common.parallel import blocks
from rsvr.core.common.progress import Progress, silent
from rsvr.core.fitting.contract import Fit, Sample
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.published import svr
from rsvr.core.fitting.published.refinement import fit_and_refine
from rsvr.core.fitting.published.start import Epochs, Start
from rsvr.core.model.network import Network

_C1, _C2 = 1.73, 0.93
_PUBLISHED_OUTLIER_FRACTION = 0.05
_MOST_KEPT_ENTRIES = 50_000_000
_BLOCK_ENTRIES = 2_000_000
_OUTLIER_LEVELS = 3.5  # an error of the SVR beyond this many noise levels always counts toward q
_MOST_OUTLIERS = 0.45
_STEP = 0.05  # of a row's error, which its own update removes; at 2 the weights diverge


def check(params: Params, rows: int) -> None:
    params.refuse("rsvr", "anneal")
    svr.check_solver(params, rows)


def fit(sample: Sample, params: Params, test: Sample | None = None, progress: Progress = silent) -> Fit:
    return fit_and_refine(_epochs, _derive, sample, params, test, progress)


def _derive(start: Start, params: Params) -> Params:
    """q must not be under the true share of outliers, which the SVR's errors reveal."""
    sizes = np.abs(start.errors)
    if params.learning_rate is None:
        share = float(np.mean(sizes > np.clip(start.spread, 2 * start.noise, _OUTLIER_LEVELS * start.noise)))
    else:
        # The published value stands unless gross errors plainly contradict it.
        gross = float(np.mean(sizes > max(_OUTLIER_LEVELS * start.noise, start.spread)))
        plain = gross - 3 * math.sqrt(gross * (1 - gross) / len(sizes)) > _PUBLISHED_OUTLIER_FRACTION
        share = 1.5 * gross if plain else _PUBLISHED_OUTLIER_FRACTION
    return params.with_defaults(outlier_fraction=min(share, _MOST_OUTLIERS))


def _epochs(start: Start, params: Params) -> Epochs:
    network, sample, share = start.network, start.sample, params.outlier_fraction or 0.0
    if params.learning_rate is None:
        # Shuffled, since in a sorted table the last rows would have the last word. The knee starts where
        # the SVR's errors put it, since one epoch of listening to wild targets can ruin the start.
        sample = sample.take(np.random.default_rng(0).permutation(len(sample)))
        unit, kernel_rows = start.spread, _KernelRows(network, sample.X)
        rates, knee = _safe_rates(kernel_rows, sample.weights), _knee(start.errors / unit, share)
    else:
        unit, kernel_rows = 1.0, _KernelRows(network, sample.X)
        rates, knee = params.learning_rate * sample.weights, math.inf

    targets, weights = (sample.y - network.bias) / unit, network.weights / unit
    while True:
        for rows, block in kernel_rows:
            _sweep(block, targets[rows], rates[rows], knee, weights)
        errors = targets - np.concatenate([block @ weights for _, block in kernel_rows])
        knee = _knee(errors, share)
        cost = np.average(costs(errors, knee), weights=sample.weights)
        yield replace(network, weights=unit * weights), float(cost * unit * unit)


def _safe_rates(kernel_rows: "_KernelRows", row_weights: Floats) -> Floats:
    """One η times each row's weight, and less for the few rows at which that would overshoot."""
    norms = np.concatenate([np.einsum("ij,ij->i", block, block) for _, block in kernel_rows]) + 1e-100
    rate = _STEP / float(np.quantile(row_weights * norms, 0.99))
    return np.asarray(np.minimum(rate * row_weights, 1 / norms))


def _knee(errors: Floats, outlier_fraction: float) -> float:
    rank = max(int((1 - outlier_fraction) * len(errors) + 1e-9), 1) - 1
    return float(np.partition(np.abs(errors), rank)[rank])


def costs(errors: Floats, knee: float) -> Floats:
    """The integral of the influence, with a = `knee`."""

    def log_cosh(x: Floats | float) -> Floats:
        return np.logaddexp(_C2 * x, -_C2 * x)  # less a constant, which cancels

    sizes = np.abs(errors)
    to_end = np.clip(2 * knee - sizes, 0, knee)
    return np.asarray(np.minimum(sizes, knee) ** 2 / 2 + _C1 / _C2 * (log_cosh(knee) - log_cosh(to_end)))


@jit
def influence(error: float, knee: float) -> float:
    if abs(error) < knee:
        return error
    return math.copysign(_C1 * math.tanh(_C2 * max(2 * knee - abs(error), 0.0)), error)


@jit
def _sweep(kernel_rows: Floats, targets: Floats, rates: Floats, knee: float, weights: Floats) -> None:
    for i in range(len(targets)):
        fitted = 0.0
        for j in range(len(weights)):
            fitted += kernel_rows[i, j] * weights[j]
        step = rates[i] * influence(targets[i] - fitted, knee)
        for j in range(len(weights)):
            weights[j] += step * kernel_rows[i, j]


class _KernelRows:
    """K(points, centres) in blocks of rows: kept if it is small enough, and else made anew for each pass."""

    def __init__(self, network: Network, X: Floats) -> None:
        self._kernel, self._centres, self._points = network.kernel, network.columns.T, network.place(X)
        small = len(X) * network.centre_count <= _MOST_KEPT_ENTRIES
        self._kept = self._kernel.matrix(self._points, self._centres) if small else None

    def __iter__(self) -> Iterator[tuple[slice, Floats]]:
        if self._kept is not None:
            yield slice(None), self._kept
            return
        for rows in blocks(len(self._points), 1 + _BLOCK_ENTRIES // len(self._centres)):
            yield rows, self._kernel.matrix(self._points[rows], self._centres)
