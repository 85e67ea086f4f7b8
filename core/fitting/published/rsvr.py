"""The robust SVR network of Chuang, Su, Jeng and Hsiao (2002).

The SVR's centres and bias stay fixed. After each row j, η ψ(eⱼ) K(xⱼ, c) is added to the weights, where ψ is
the influence of the tanh estimator:

    |e| < a         e
    a ≤ |e| ≤ b     c₁ tanh(c₂ (b - |e|)) sign e
    b < |e|         0

After each epoch a is the ⌊(1 - q) N⌋-th smallest absolute error, and b = 2a. Without a given η, the same ψ
weighs the rows of a least-squares step instead, with a at the largest ordinary error and q as its bound.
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
from rsvr.core.fitting.published.reweighting import KNEE, reweighted_steps
from rsvr.core.fitting.published.start import Epochs, Start
from rsvr.core.model.network import Network

_C1, _C2 = 1.73, 0.93
_SMOOTH_KNEE = 1.55  # the a at which ψ has no jump, since c₁ tanh(c₂ a) = a
_PUBLISHED_OUTLIER_FRACTION = 0.05
_MOST_KEPT_ENTRIES = 50_000_000
_BLOCK_ENTRIES = 2_000_000
_OUTLIER_LEVELS = 3.5  # an error of the SVR beyond this many noise levels always counts toward q
_MOST_OUTLIERS = 0.45


def check(params: Params, rows: int) -> None:
    params.refuse("rsvr", "anneal")
    svr.check_solver(params, rows)


def fit(sample: Sample, params: Params, test: Sample | None = None, progress: Progress = silent) -> Fit:
    return fit_and_refine(_refine, sample, params, test, progress)


def _refine(start: Start, params: Params) -> tuple[Params, Epochs]:
    rate, share = params.learning_rate, params.outlier_fraction
    if share is None:
        share = _MOST_OUTLIERS if rate is None else _safe_outlier_fraction(start)
    epochs = _derived_epochs(start, share) if rate is None else _published_epochs(start, share, rate)
    return params.with_defaults(outlier_fraction=share), epochs


def _safe_outlier_fraction(start: Start) -> float:
    """The published q, unless the SVR's gross errors plainly show that more rows are outliers."""
    gross = float(np.mean(np.abs(start.errors) > max(_OUTLIER_LEVELS * start.noise, start.spread)))
    plain = gross - 3 * math.sqrt(gross * (1 - gross) / len(start.errors)) > _PUBLISHED_OUTLIER_FRACTION
    return min(1.5 * gross, _MOST_OUTLIERS) if plain else _PUBLISHED_OUTLIER_FRACTION


def _published_epochs(start: Start, outlier_fraction: float, rate: float) -> Epochs:
    network, sample, knee = start.network, start.sample, math.inf
    kernel_rows, rates = _KernelRows(network, sample.X), rate * sample.weights
    targets, weights = sample.y - network.bias, network.weights.copy()
    while True:
        for rows, block in kernel_rows:
            _sweep(block, targets[rows], rates[rows], knee, weights)
        errors = targets - np.concatenate([block @ weights for _, block in kernel_rows])
        knee = _knee(errors, outlier_fraction)
        yield replace(network, weights=weights.copy()), start.mean(costs(errors, knee))


def _derived_epochs(start: Start, outlier_fraction: float) -> Epochs:
    """Every epoch's cost is taken at the start's knee, so that they can be compared."""

    def trust(errors: Floats, knees: Floats, epoch: int) -> Floats:
        return _trust(_SMOOTH_KNEE * errors / np.maximum(knees, _knee(errors, outlier_fraction)))

    unit = KNEE * start.noise / _SMOOTH_KNEE
    for step in reweighted_steps(start, trust):
        yield step.network, unit**2 * start.mean(costs(step.errors / unit, _SMOOTH_KNEE))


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
def _trust(errors: Floats) -> Floats:
    """ψ(e) / e."""
    return np.array([influence(error, _SMOOTH_KNEE) / error if error else 1.0 for error in errors])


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
