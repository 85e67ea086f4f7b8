"""Finds the curves along single features that the errors of a large table still show.

The prior is tuned on a sample, in whose noise a kink or a ripple is lost. All the rows together show it. Such
a curve may also grow with a second feature, as a morning's rise does with the load.
"""

from functools import cache

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import uniform_filter1d

from rsvr.core.common.arrays import Floats, Indices, rises_and_falls, spread_rows
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.curve import Curve
from rsvr.core.model.member import Member
from rsvr.core.model.products import Product

_QUANTILE_ROWS = 20_000
_MOST_KNOTS, _FEWEST_KNOTS, _ROWS_PER_KNOT = 256, 4, 50
_PERIODS = 16
_SLOW_PARTS = 64  # what lasts for such a part of a log is drift, which a season's features must not take up
_STIFFNESSES = np.array([0.01, 0.3, 3.0, 30.0, 300.0])  # in the weight of a knot's rows
_LEAST_SHARE, _LEAST_GAINS = 1e-3, (16, 100)  # of all the squared errors, within so many variances of one


def find_ripples(member: Member, rows: Sample) -> tuple[Product, ...]:
    """From trusted rows."""
    errors, count = member.link.transform(rows.y) - member.latent(rows.X), len(rows)
    for own in rows.series if rows.plan.time is not None else ():
        errors[own] -= uniform_filter1d(errors[own], len(own) // _SLOW_PARTS + 1)
    errors -= np.average(errors, weights=rows.weights)
    least = np.clip(_LEAST_SHARE * count, *_LEAST_GAINS) * np.mean(rows.weights * errors**2)
    inputs = np.ascontiguousarray(member.inputs(rows.X).T)
    ordered = np.sort(inputs[:, spread_rows(count, _QUANTILE_ROWS)])
    ranks = np.linspace(0, ordered.shape[1] - 1, min(count // _ROWS_PER_KNOT, _MOST_KNOTS)).astype(int)
    ramps = {number: _ramp(each) for number, each in enumerate(ordered) if each[0] < each[-1]}
    ramped, products = cache(lambda number: ramps[number](inputs[number])), list[Product]()
    for feature, knots in enumerate(map(np.unique, ordered[:, ranks])):
        if len(knots) < _FEWEST_KNOTS:
            continue
        nearest = np.searchsorted(knots[1:] / 2 + knots[:-1] / 2, inputs[feature])
        cells = 2 * nearest + _halves(nearest, rows)
        for other in (None, *sorted(ramps.keys() - {feature})):
            factors, ramp = (1.0, {}) if other is None else (ramped(other), {other: ramps[other]})
            weighted = rows.weights * factors
            gain, values = _smoothed(weighted * errors, weighted * factors, cells, len(knots))
            if gain > least:
                products.append({feature: Curve(knots, values), **ramp})
                errors -= factors * values[nearest]
            elif other is None:
                break
    return tuple(products)


def _halves(nearest: Indices, rows: Sample) -> Indices:
    """They take turns by long periods, since neighbours in a log share their errors.

    In a table that is only sorted by this feature, they would then have no knot in common.
    """
    count, is_sorted = len(rows), rows.plan.time is None and not all(rises_and_falls(nearest))
    return np.arange(count) * (count if is_sorted else _PERIODS) // count % 2


def _ramp(ordered: Floats) -> Curve:
    """A straight line with a mean of zero, that is level past nearly all of these values."""
    ends = ordered[[len(ordered) // 200, -1 - len(ordered) // 200]]
    ramp = Curve(ends if ends[0] < ends[1] else ordered[[0, -1]], np.arange(2.0))
    return Curve(ramp.knots, ramp.values - ramp(ordered).mean())


def _smoothed(errors: Floats, weights: Floats, cells: Indices, knots: int) -> tuple[float, Floats]:
    """The gain in squared error, and the value at each knot. A row's cell is twice its knot, plus its half.

    Each half is smoothed alone, and the result counts as far as each foresees the other.
    """
    sums, counts = (np.bincount(cells, each, 2 * knots).reshape(knots, 2).T for each in (errors, weights))
    stiffnesses = counts.mean() * _STIFFNESSES[:, None, None]
    # A penalty on steps makes each system tridiagonal, and they are all solved as one.
    diagonals = counts + stiffnesses * np.r_[1.001, np.full(knots - 2, 2), 1.001]
    beside = -stiffnesses * np.broadcast_to(np.arange(knots) < knots - 1, counts.shape)
    right = np.tile(sums.ravel(), len(stiffnesses))
    curves = solveh_banded([diagonals.ravel(), beside.ravel()], right, lower=True).reshape(diagonals.shape)
    powers = np.sum(counts * curves[:, ::-1] ** 2, axis=(1, 2))
    shares = np.clip(np.sum(sums * curves[:, ::-1], axis=(1, 2)) / (powers + 1e-300), 0, 1)
    best = np.argmax(gains := shares**2 * powers)
    # By Spearman and Brown's formula, both halves together are surer than either.
    return gains[best], shares[best] / (1 + shares[best]) * curves[best].sum(axis=0)
