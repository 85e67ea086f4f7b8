"""A log's drift, from what the features leave unexplained; and the trend that goes on past its end."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats
from rsvr.core.fitting.auto.kalman import filter_gains, kernel_sums, solve_whitened, whiten
from rsvr.core.fitting.auto.prior import Prior
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.curve import Curve
from rsvr.core.model.drift import Clock, Drift
from rsvr.core.model.function import Function

_KNOT_RATIO = 1.5
_MOST_GAPS = 200
_LEAST_CORRELATION, _MOST_KEPT = 0.2, 0.95
_RECENT = 0.3  # of the rows
_FADING_SHARE = 0.02  # of the log's span


class Outlook(NamedTuple):
    """How a log is carried on past its end."""

    ordinary_share: float = 0.5
    """Of ordinary least squares in the networks' weights."""
    carried: float = 1.0
    """The share of the last drift that stays, beyond its own fading."""
    trend: float = 0.0
    """The share of the whole log's slope that goes on."""
    recent_trend: float = 0.0
    """Likewise of the slope of its last part."""

    @property
    def has_trend(self) -> bool:
        return bool(self.trend or self.recent_trend)


ORDINARY = Outlook(ordinary_share=1.0)


def with_drift(function: Function, prior: Prior, trusted: Sample, outlook: Outlook) -> Function:
    clock = prior.clock
    if clock is None:
        return function
    places, times = clock(trusted.X), trusted.X[:, clock.time]
    residuals = _residuals(function, prior, trusted)
    series = np.rint((places - times) / clock.stride)
    shares = ((outlook.trend, 1.0), (outlook.recent_trend, _RECENT))
    slope = sum(share * _slope(times, residuals, series, window) for share, window in shares if share)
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
    beyond = np.maximum((knots - clock.first) % clock.stride + clock.first - times.max(), 0)
    values -= (1 - outlook.carried) * (values - np.median(values[at_rows])) * -np.expm1(-beyond / fading)
    return replace(function, drift=Drift(clock, Curve(knots, prior.unit * values), prior.unit * slope))


def with_quick_drift(prior: Prior, function: Function, trusted: Sample) -> tuple[Prior, float]:
    """The prior, with the noise that goes on from row to row as a drift; and how many rows count as one.

    A long log is tuned on rows that lie far apart, where that part looks like noise. It would then be taken
    for detail, or for a lasting change. Two autocorrelations of consecutive rows give its size and its rate.
    """
    if prior.clock is None:
        return prior, 1.0
    places = prior.clock(trusted.X)
    innovations = _residuals(function, prior, trusted)[:, None].copy()
    whiten(*filter_gains(places, prior.noise / trusted.weights, prior.drifts, prior.rates), innovations)
    clipped, step = np.clip(innovations[:, 0], -4, 4), np.median(np.diff(places))
    first, second = (clipped[lag:] @ clipped[:-lag] / (clipped @ clipped + 1e-300) for lag in (1, 2))
    if not step or first < _LEAST_CORRELATION:
        return prior, 1.0
    kept = float(np.clip(second / first, first, _MOST_KEPT))
    share = min(float(first) / kept, _MOST_KEPT)
    values = {
        "noise": np.log([(1 - share) * prior.noise]),
        "drift": np.log([*prior.drifts, share * prior.noise]),
        "rate": np.log([*prior.rates, -np.log(kept) / step]),
    }
    return prior.moved(values), 1 + 2 * share * kept / (1 - kept)


def _residuals(function: Function, prior: Prior, rows: Sample) -> Floats:
    return prior.transform(rows.y) - function.latent(rows.X) / prior.unit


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
