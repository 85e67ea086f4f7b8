"""How the errors of a log's later rows grow with the horizon, their distance from the training rows."""

from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.validation.trials import Trial
from rsvr.core.model.curve import Curve
from rsvr.core.model.drift import Clock, Drift

_LONG_GAP = 6.0  # in usual steps
_MOST_GAPS = 1000
_BINS, _KNOTS = 4, 24
_MOST_CHANGES = 10_000
_GROWTH_KEPT, _STEEPEST, _BEYOND = 0.7, 2.0, 3.0


class Growth(NamedTuple):
    """Each curve gives a factor on the errors' size, for each horizon."""

    horizons: Floats
    """Of the trial's rows, in the units of the time's column of X."""
    measured: Curve
    """As the earlier origins show it."""
    served: Curve
    """No less than that: it also allows for how far the whole log has drifted."""


def growth_of(
    later: Trial, errors: Floats, sequences: list[Indices], sample: Sample, drift: Drift | None
) -> Growth:
    """The errors are those of the trial's rows, on the link's scale. The sequences hold their places."""
    if sample.plan.time is None:
        level = Curve(np.ones(1), np.ones(1))
        return Growth(np.ones(len(errors)), level, level)
    times = sample.X[:, sample.plan.time]
    horizons = np.concatenate([times[split.rows] - times[split.fitted].max() for split in later.splits])
    horizons = np.maximum(horizons, horizons[horizons > 0].min(initial=1.0))
    measured = _measured(errors, horizons, sequences)
    if drift is None:
        return Growth(horizons, measured, measured)
    usual = float(np.median(np.abs(errors) / measured(horizons))) or 1.0
    past = drift.curve(drift.clock(sample.X))
    return Growth(horizons, measured, _with_past_drift(measured, usual, past, times, sample.series))


def horizons_of(sample: Sample, clock: Clock | None) -> Curve:
    """For each place on the clock, how far it is from that machine's rows."""
    if clock is None:
        return Curve(np.ones(1), np.ones(1))
    places, far = clock(sample.X), 0.45 * clock.stride  # short of the next machine's
    machines = [places[rows] for rows in sample.series]
    if clock.series is not None:  # a new machine has the next number, and is as late as the whole log
        machines.append(sample.X[:, clock.time] + clock.stride * (sample.X[:, clock.series].max() + 1))
    knots, heights = np.hstack([_distances(np.unique(own), far) for own in machines])
    return Curve(knots, heights)


def _distances(moments: Floats, far: float) -> Floats:
    """Knots and heights, out to `far` on each side. In the short gaps of a running log, the height is 0."""
    steps = np.diff(moments)
    gaps = np.flatnonzero(steps > _LONG_GAP * (np.median(steps) if len(steps) else 0))
    gaps = np.sort(gaps[np.argsort(-steps[gaps])[:_MOST_GAPS]])
    tents = np.c_[moments[gaps], moments[gaps] + steps[gaps] / 2, moments[gaps + 1]].ravel()
    heights = np.outer(steps[gaps] / 2, [0, 1, 0]).ravel()
    knots = np.r_[moments[0] - far, moments[0], tents, moments[-1], moments[-1] + far]
    return np.array([knots, np.r_[far, 0, heights, 0, far]])


def _measured(errors: Floats, horizons: Floats, sequences: list[Indices]) -> Curve:
    """Soon after an origin, an error is no larger than the errors' own change over so short a time, which
    their variogram shows. Further on it grows as a power of the horizon, if the origins show that it does.
    """
    sizes, middle = np.abs(errors), float(np.median(horizons))
    bins = [rows for rows in np.array_split(np.argsort(horizons), _BINS) if len(rows)]
    places = np.log([np.median(horizons[rows]) + 1e-300 for rows in bins])
    heights = np.log([np.median(sizes[rows]) + 1e-300 for rows in bins])
    centred = places - places.mean()
    power = _GROWTH_KEPT * np.clip(centred @ heights / (centred @ centred or 1), 0, _STEEPEST)
    knots = np.geomspace(horizons.min(), _BEYOND * horizons.max(), _KNOTS)
    factors = (np.maximum(knots, np.exp(places[0])) / middle) ** power

    changes = _variogram(errors, horizons, sequences, knots) / (np.median(sizes) or 1.0)
    return Curve(knots, np.maximum.accumulate(np.minimum(factors, np.maximum(changes, 1e-3))))


def _with_past_drift(
    growth: Curve, usual: float, drift: Floats, times: Floats, series: list[Indices]
) -> Curve:
    """A few origins may all have fallen in a calm spell. If the log has drifted more, that counts by half.

    `usual` is the median size of the origins' errors over their growth.
    """
    farthest = np.median(np.abs(drift - np.median(drift)))
    moves = np.minimum(_variogram(drift, times, series, growth.knots), farthest)
    return Curve(growth.knots, growth.values * np.sqrt(np.maximum(moves / (usual * growth.values), 1)))


def _variogram(values: Floats, times: Floats, sequences: list[Indices], lags: Floats) -> Floats:
    """The median size of a change over each lag; infinite where the sequences are too short to show it."""
    longest, sizes = max(sequences, key=len), np.full(len(lags), np.inf)
    step = np.ptp(times[longest]) / len(longest)
    for k, lag in enumerate(np.maximum(np.rint(lags / step), 1).astype(np.int64) if step else ()):
        if 4 * lag < len(longest):
            stride = len(values) // _MOST_CHANGES + 1
            changes = [values[rows[lag::stride]] - values[rows[:-lag:stride]] for rows in sequences]
            sizes[k] = np.median(np.abs(np.concatenate(changes)))
    return sizes
