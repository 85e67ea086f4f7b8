"""A log's drift, from what the features leave unexplained; and how it goes on past the log's end."""

from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, Mask
from rsvr.core.fitting.auto.process.kalman import (
    filter_gains,
    inverse_diagonal,
    kernel_sums,
    solve_whitened,
    whiten,
)
from rsvr.core.fitting.auto.process.prior import Prior
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.noise.estimate import Totals
from rsvr.core.model.curve import Curve
from rsvr.core.model.drift import Clock, Drift, Dynamics

_KNOT_RATIO = 1.5
_MOST_GAPS = 200
_RECENT = 0.3  # of the rows
_FADING_SHARE = 0.02  # of the log's span
_NO_SAY = 1e-8  # the weight of a distrusted row


class Extrapolation(NamedTuple):
    carried: float = 1.0
    """The share of the last drift that stays, beyond its own fading."""
    trend: float = 0.0
    """The share of the whole log's slope that goes on."""
    recent_trend: float = 0.0
    """Likewise of the slope of its last part."""


def drift_of(prior: Prior, trusted: Sample, expected: Floats, totals: Totals, onward: Extrapolation) -> Drift:
    """From what the members expect of the trusted rows. Its level is the one at which their total is met."""
    clock, link = prior.clock, totals.link
    assert clock
    places, times = clock(trusted.X), trusted.X[:, clock.time]
    middles = link.transform(expected)
    residuals = link.transform(trusted.y) - middles
    series = np.rint((places - times) / clock.stride)
    slope = 0.0
    if onward.trend or onward.recent_trend:
        whole, recent = (_slope(times, residuals, series, window) for window in (1.0, _RECENT))
        slope = (onward.trend * whole + onward.recent_trend * recent) * (
            whole * recent > 0
        )  # unless it has turned
    factor = filter_gains(places, prior.noise / trusted.weights, prior.drifts, prior.rates)
    columns = np.c_[residuals - slope * times, np.ones(len(times))]
    whiten(*factor, columns)
    level = columns[:, 0] @ columns[:, 1] / (columns[:, 1] @ columns[:, 1])  # by generalised least squares
    alpha = solve_whitened(*factor, columns[:, 0] - level * columns[:, 1])

    fading = _FADING_SHARE * np.ptp(times) or 1
    knots = np.union1d(places, _knots_in_gaps(places, clock, max(prior.rates.max(), 1 / fading)))
    at_rows = np.searchsorted(knots, places)
    sums = np.bincount(at_rows, alpha, len(knots)).astype(float)
    values = level + kernel_sums(knots, sums, prior.drifts, prior.rates)
    past = values[at_rows]
    beyond = np.maximum((knots - clock.first) % clock.stride + clock.first - times.max(), 0)
    faded = -np.expm1(-beyond / fading)
    values -= (1 - onward.carried) * (values - np.median(past)) * faded
    # Where the drift is unknown it counts as noise, which on a bent link raises the mean.
    known, unknown = (totals.shift(middles + slope * times + each, trusted) for each in (past, past.mean()))
    values += known + (unknown - known) * faded
    dynamics = Dynamics(prior.unit**2 * prior.drifts, prior.rates, prior.unit**2 * prior.noise)
    return Drift(clock, link, Curve(knots, values), slope, dynamics)


def left_out(prior: Prior, log: Sample, residuals: Floats, noise: float) -> tuple[Floats, Floats]:
    """The drift's mean and variance at each row, from all the others that have a weight."""
    assert prior.clock
    is_trusted: Mask = log.weights > 0
    level = np.median(residuals[is_trusted])
    centred = np.where(is_trusted, residuals - level, 0)
    noises = noise / np.maximum(log.weights, _NO_SAY)
    factor = filter_gains(prior.clock(log.X), noises, prior.drifts, prior.rates)
    whitened = centred[:, None].copy()
    whiten(*factor, whitened)
    variances = 1 / inverse_diagonal(*factor)
    errors = solve_whitened(*factor, whitened[:, 0].copy()) * variances
    return level + centred - errors, np.maximum(variances - noises, 0)


def _slope(times: Floats, residuals: Floats, series: Floats, window: float) -> float:
    """By least squares within each series."""
    recent = times >= np.quantile(times, 1 - window)
    levels = np.unique(series[recent], return_inverse=True)[1]
    centred = times[recent] - (np.bincount(levels, times[recent]) / np.bincount(levels))[levels]
    return float(centred @ residuals[recent] / (centred @ centred or 1))


def _knots_in_gaps(places: Floats, clock: Clock, fastest: float) -> Floats:
    """A drift fades into a gap, and past the ends of a series, which no one straight piece follows."""
    ends = np.r_[places[0] - clock.stride / 2, places, places[-1] + clock.stride]
    widths = np.diff(ends)
    gaps = np.argsort(-widths)[: _MOST_GAPS + int((places[-1] - places[0]) / clock.stride)]
    gaps = gaps[widths[gaps] > max(1 / fastest, 3 * np.median(widths))]
    nearest = 1 / (4 * fastest)
    offsets = nearest * _KNOT_RATIO ** np.arange(np.log(widths.max() / nearest) / np.log(_KNOT_RATIO))
    inside = offsets < widths[gaps, None] / 2
    return np.asarray(np.r_[(ends[gaps, None] + offsets)[inside], (ends[gaps + 1, None] - offsets)[inside]])
