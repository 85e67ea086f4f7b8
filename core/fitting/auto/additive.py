"""Finds the curves along single features that the errors of a large table still show.

The prior is tuned on a sample, in whose noise a kink or a ripple is lost. All the rows together show it. Such
a curve may also grow with a second feature, as a morning's rise does with the load.
"""

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import uniform_filter1d

from rsvr.core.common.arrays import Floats, Indices, spread_rows
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.curve import Curve
from rsvr.core.model.function import Function, Product

_QUANTILE_ROWS = 20_000
_MOST_KNOTS, _FEWEST_KNOTS, _ROWS_PER_KNOT = 256, 4, 50
_PERIODS = 16  # neighbours in a log share their errors, so the two halves take turns by long periods
_SLOW_PARTS = 64  # what lasts for such a part of a log is drift, which a season's features must not take up
_STIFFNESSES = (0.01, 0.3, 3.0, 30.0, 300.0)  # in the weight of a knot's rows
_LEAST_GAIN, _LEAST_SHARE = 16.0, 1e-3  # in variances of one error, and of all the rows' squared errors


def find_products(function: Function, rows: Sample) -> tuple[Product, ...]:
    """From trusted rows, and a function that has no drift yet."""
    errors, count = function.link.transform(rows.y) - function.latent(rows.X), len(rows)
    for own in rows.series if rows.task.time is not None else ():
        errors[own] -= uniform_filter1d(errors[own], len(own) // _SLOW_PARTS + 1)
    errors -= np.average(errors, weights=rows.weights)
    least = max(_LEAST_GAIN, _LEAST_SHARE * count) * np.mean(rows.weights * errors**2)
    inputs, halves = np.ascontiguousarray(function.inputs(rows.X).T), np.arange(count) * _PERIODS // count % 2
    ordered = np.sort(inputs[:, spread_rows(count, _QUANTILE_ROWS)])
    ranks = np.linspace(0, ordered.shape[1] - 1, min(count // _ROWS_PER_KNOT, _MOST_KNOTS)).astype(int)
    ramps, products = (
        {k: _ramp(each) for k, each in enumerate(ordered) if each[0] < each[-1]},
        list[Product](),
    )
    for feature, knots in enumerate(map(np.unique, ordered[:, ranks])):
        if len(knots) < _FEWEST_KNOTS:
            continue
        nearest = np.searchsorted(knots[1:] / 2 + knots[:-1] / 2, inputs[feature])
        for other in (None, *sorted(ramps.keys() - {feature})):
            factors = 1.0 if other is None else ramps[other](inputs[other])
            weighted = rows.weights * factors
            gain, values = _smoothed(weighted * errors, weighted * factors, 2 * nearest + halves, len(knots))
            if gain > least:
                products.append(
                    {feature: Curve(knots, values)} | ({} if other is None else {other: ramps[other]})
                )
                errors -= factors * values[nearest]
            elif other is None:
                break
    return tuple(products)


def _ramp(ordered: Floats) -> Curve:
    """A straight line with a mean of zero, that is level past nearly all of these values."""
    ends = ordered[[len(ordered) // 200, -1 - len(ordered) // 200]]
    ramp = Curve(ends if ends[0] < ends[1] else ordered[[0, -1]], np.arange(2.0))
    return Curve(ramp.knots, ramp.values - ramp(ordered).mean())


def _smoothed(pulls: Floats, weights: Floats, cells: Indices, knots: int) -> tuple[float, Floats]:
    """The gain in squared error, and the value at each knot. A row's cell is twice its knot, plus its half.

    Each half is smoothed alone, and the result counts as far as each foresees the other.
    """
    sums, counts = (np.bincount(cells, each, 2 * knots).reshape(knots, 2).T for each in (pulls, weights))
    differences = np.array([np.r_[1.001, np.full(knots - 2, 2), 1.001], np.full(knots, -1)])  # DᵀD, as bands

    def attempt(stiffness: float) -> tuple[float, Floats]:
        bands = [stiffness * counts.mean() * differences + np.outer([1, 0], own) for own in counts]
        swapped = np.array([solveh_banded(bands[half], sums[half], lower=True) for half in (1, 0)])
        power = np.sum(counts * swapped**2)
        share = np.clip(np.sum(sums * swapped) / (power + 1e-300), 0, 1)
        # By Spearman and Brown's formula, both halves together are surer than either.
        return share**2 * power, share / (1 + share) * swapped.sum(axis=0)

    return max(map(attempt, _STIFFNESSES), key=lambda each: each[0])
