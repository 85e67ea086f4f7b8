"""Adds a curve along each feature where the errors of a large table still show one.

The prior is tuned on a sample, in whose noise a kink or a ripple is lost. All the rows together show it.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import uniform_filter1d

from rsvr.core.common.arrays import Floats, Indices, spread_rows
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.curve import Curve
from rsvr.core.model.function import Function

_MOST_ROWS, _QUANTILE_ROWS = 1_000_000, 20_000
_MOST_KNOTS, _FEWEST_KNOTS, _ROWS_PER_KNOT = 256, 4, 50
_PERIODS = 16  # neighbours in a log share their errors, so the two halves take turns by long periods
_SLOW_PARTS = 64  # what lasts for such a part of a log is drift, which a season's features must not take up
_STIFFNESSES = (0.01, 0.3, 3.0, 30.0, 300.0)  # in the weight of a knot's rows
_LEAST_GAIN = 12.0  # in variances of one error


def with_curves(function: Function, trusted: Sample) -> Function:
    """The function has no drift yet."""
    rows = trusted.take(spread_rows(len(trusted), _MOST_ROWS))
    errors, count, curves = function.link.transform(rows.y) - function.latent(rows.X), len(rows), {}
    for own in rows.series if rows.task.time is not None else ():
        errors[own] -= uniform_filter1d(errors[own], len(own) // _SLOW_PARTS + 1)
    errors -= np.average(errors, weights=rows.weights)
    halves, few = np.arange(count) * _PERIODS // count % 2, spread_rows(count, _QUANTILE_ROWS)
    shares = np.linspace(0, 1, min(count // _ROWS_PER_KNOT, _MOST_KNOTS))
    for feature, places in enumerate(function.inputs(rows.X).T):
        ordered = np.sort(places[few])
        knots = np.unique(ordered[(shares * (len(few) - 1)).astype(int)])
        if len(knots) >= _FEWEST_KNOTS:
            nearest = np.searchsorted(knots[1:] / 2 + knots[:-1] / 2, places)
            gain, values = _smoothed(errors, rows.weights, 2 * nearest + halves, len(knots))
            if gain > _LEAST_GAIN * np.mean(rows.weights * errors**2):
                curves[feature] = Curve(knots, values)
                errors -= values[nearest]
    return replace(function, curves=curves)


def _smoothed(errors: Floats, weights: Floats, cells: Indices, knots: int) -> tuple[float, Floats]:
    """The gain in squared error, and the value at each knot. A row's cell is twice its knot, plus its half.

    Each half is smoothed alone, and the result counts as far as each foresees the other.
    """
    counts = np.bincount(cells, weights, 2 * knots).reshape(knots, 2).T
    sums = np.bincount(cells, weights * errors, 2 * knots).reshape(knots, 2).T
    differences = np.array([np.r_[1, np.full(knots - 2, 2), 1], np.full(knots, -1)])  # DᵀD, as bands

    def attempt(stiffness: float) -> tuple[float, Floats]:
        bands = [stiffness * counts.mean() * differences + np.outer([1, 0], own) for own in counts]
        swapped = np.array([solveh_banded(bands[half], sums[half], lower=True) for half in (1, 0)])
        power = np.sum(counts * swapped**2)
        share = np.clip(np.sum(sums * swapped) / (power + 1e-300), 0, 1)
        # By Spearman and Brown's formula, both halves together are surer than either.
        return share**2 * power, share / (1 + share) * swapped.sum(axis=0)

    return max(map(attempt, _STIFFNESSES), key=lambda each: each[0])
