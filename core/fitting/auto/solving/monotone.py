"""Holds a function to the order that was asked for, by cutting planes (Kelley, 1960).

Each pass draws new lines along the monotone features, and forbids the worst fall on each. The function is
then the nearest to the free one, in least squares, that keeps all that is forbidden so far. Such a projection
brings it nearer to any truth that has this order.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.common.scales import robust_scale
from rsvr.core.fitting.auto.solving.basis import Basis
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.member import Member

_TOLERANCE = 1e-4  # of the target's spread
_MOST_PASSES, _CLEAN_PASSES = 80, 4
_LINES, _STEPS, _OUTER_STEPS = 1000, 30, 6
_REACH = 0.25  # of a feature's range, on each side
_METRIC_ROWS = 2000
_SMOOTHNESS = 1e-4  # the share of the prior's penalty that a correction pays
_NEW_CUTS = 60  # in a pass
_MARGIN = 3.0  # in tolerances: a cut asks for a slight rise, so that its neighbours need none


def nearest_monotone(basis: Basis, free: Floats, trusted: Sample) -> Member:
    """From the free coefficients. It keeps the order for some way past the data, and is level from there."""
    rng = np.random.default_rng(0)
    tolerance = _TOLERANCE * min(robust_scale(trusted.y), np.std(trusted.y) or 1)
    points = _probes(trusted.X, _METRIC_ROWS, rng)
    # A few lie past the data, where a correction would otherwise be free to run wild.
    beyond = points[: _METRIC_ROWS // 5]
    beyond[::2] += rng.uniform(-0.5, 0.5, beyond[::2].shape) * np.ptp(trusted.X, axis=0)
    lowest = trusted.X.min(axis=0)
    beyond[1::2] = lowest + (beyond[1::2] - lowest) * rng.random(beyond[1::2].shape) ** 4
    features = basis.features(points)
    weight = len(trusted) / _METRIC_ROWS / basis.noise
    metric = weight * features.T @ features + _SMOOTHNESS * basis.penalty()
    factor = cholesky(metric + np.diag(1e-12 * metric.diagonal()), lower=True, check_finite=False)
    coefficients, cuts, margins, clean = free, np.empty((0, len(free))), np.empty(0), 0
    for _ in range(_MOST_PASSES):
        member = basis.member(coefficients)
        found = [_worst_falls(member, trusted.X, *order, rng) for order in trusted.plan.monotone.items()]
        peaks, troughs, falls = map(np.concatenate, zip(*found, strict=True))
        worst = np.argsort(-falls)[:_NEW_CUTS]
        worst = worst[falls[worst] > tolerance]
        clean = 0 if len(worst) else clean + 1
        if clean == _CLEAN_PASSES:
            break
        if len(worst):
            cuts = np.vstack([cuts, basis.features(troughs[worst]) - basis.features(peaks[worst])])
            derivatives = member.link.derivative(member.predict(peaks[worst]))
            shares = np.max(np.abs(troughs - peaks)[worst] / (np.ptp(trusted.X, axis=0) + 1e-300), axis=1)
            margins = np.r_[margins, _MARGIN * tolerance * shares / derivatives / basis.prior.unit]
            coefficients, kept = _least_distance(factor, free, cuts, margins)
            cuts, margins = cuts[kept], margins[kept]
    return _level_beyond(basis.member(coefficients), trusted)


def _level_beyond(member: Member, trusted: Sample) -> Member:
    """A straight line needs no such stop."""
    inputs = member.inputs
    if all(network.kernel.name == "linear" for network in member.networks):
        return member
    floor, cap = inputs.floor.copy(), inputs.cap.copy()
    for column in trusted.plan.monotone:
        floor[inputs.columns == column], cap[inputs.columns == column] = _ends(trusted.X[:, column])
    return replace(member, inputs=replace(inputs, floor=floor, cap=cap))


def _ends(values: Floats) -> Floats:
    margin = _REACH * np.ptp(values)
    return np.array([values.min() - margin, values.max() + margin])


def _probes(X: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Half are rows, and half lie anywhere in the features' ranges, out to their corners."""
    points, low, high = X[rng.integers(len(X), size=count)], X.min(axis=0), X.max(axis=0)
    anywhere = np.clip(rng.uniform(-0.15, 1.15, points[::2].shape), 0, 1) * (high - low) + low
    is_indicator = ((X[:1000] == low) | (X[:1000] == high)).all(axis=0)
    points[::2] = np.where(is_indicator, X[rng.integers(len(X), size=len(anywhere))], anywhere)
    return points


def _worst_falls(
    member: Member, X: Floats, column: int, sign: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """For each line, the ends of its worst fall, and its size."""
    lines, low, high = _LINES if X.shape[1] > 1 else _LINES // 10, X.min(axis=0), X.max(axis=0)
    starts = _probes(X, lines, rng)
    shares = rng.random((lines, (_STEPS - _OUTER_STEPS) // 2 - 1))
    steps = [np.quantile(X[:5000, column], shares), low[column] + shares * (high - low)[column]]
    points = np.repeat(starts[:, None, :], _STEPS, axis=1)
    first, last = _ends(X[:, column])
    outer = _OUTER_STEPS // 2 - 1
    steps += [rng.uniform(*span, (lines, outer)) for span in ((first, low[column]), (high[column], last))]
    ends = np.full((lines, 4), [first, low[column], high[column], last])
    points[:, :, column] = np.sort(np.hstack([*steps, ends]))[:, ::sign]
    values = member.predict(points.reshape(-1, X.shape[1])).reshape(lines, _STEPS)
    falls = np.maximum.accumulate(values, axis=1) - values
    troughs, each = falls.argmax(axis=1), np.arange(lines)
    peaks = np.where(np.arange(_STEPS) <= troughs[:, None], values, -np.inf).argmax(axis=1)
    return points[each, peaks], points[each, troughs], falls[each, troughs]


def _least_distance(factor: Floats, free: Floats, cuts: Floats, margins: Floats) -> tuple[Floats, Indices]:
    """Least-distance programming (Lawson and Hanson, 1974, chapter 23). It also picks the cuts to keep."""
    normals = solve_triangular(factor, cuts.T, lower=True, check_finite=False)
    lengths = np.linalg.norm(normals, axis=0) + 1e-300
    normals, needs = normals / lengths, (margins - cuts @ free) / lengths
    scale = max(needs.max(), 1.0)
    system, wanted = np.vstack([normals, needs / scale]), np.r_[np.zeros(len(free)), 1]
    misses = system @ nnls(system, wanted, maxiter=30 * len(cuts))[0] - wanted
    move = -scale * misses[:-1] / min(misses[-1], -1e-14)
    kept = np.argsort(move @ normals - needs)[: len(free) + 4 * _NEW_CUTS]
    return free + solve_triangular(factor, move, lower=True, trans="T", check_finite=False), kept
