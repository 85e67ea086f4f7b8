"""What the errors at earlier origins say about later rows: how they grow, and how they go together."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.fitting.noise_fit import Residuals
from rsvr.core.model.curve import Curve
from rsvr.core.model.events import LARGEST_PULL, Persistence
from rsvr.core.model.link import Link

_LONG_GAP = 6.0  # in usual steps
_MOST_GAPS = 1000
_FARTHEST = 1e6  # in spans of the log
_BINS = 4
_MOST_CHANGES = 10_000
_PARTS, _SHORTEST_PART, _BIAS_FACTOR = 2, 8, 1.35
_GROWTH_KEPT, _STEEPEST, _BEYOND = 0.7, 2.0, 3.0
_DEGREES, _INDEPENDENT_DEGREES = 6.0, 30.0
_THRESHOLD = 5.0


def horizons_of(times: Floats) -> Curve:
    """For each time, how far it is from these. In the short gaps of a running log, it is 0."""
    moments = np.unique(times)
    steps, far = np.diff(moments), _FARTHEST * (np.ptp(moments) or 1)
    gaps = np.flatnonzero(steps > _LONG_GAP * (np.median(steps) if len(steps) else 0))
    gaps = np.sort(gaps[np.argsort(-steps[gaps])[:_MOST_GAPS]])
    tents = np.c_[moments[gaps], moments[gaps] + steps[gaps] / 2, moments[gaps + 1]].ravel()
    heights = np.outer(steps[gaps] / 2, [0, 1, 0]).ravel()
    knots = np.r_[moments[0] - far, moments[0], tents, moments[-1], moments[-1] + far]
    return Curve(knots, np.r_[far, 0, heights, 0, far])


def growth_of(errors: Floats, horizons: Floats, sequences: list[Indices]) -> Curve:
    """A factor on the errors' size, for each horizon.

    Soon after an origin, an error is no larger than the errors' own change over so short a time, which
    their variogram shows. Further on it grows as a power of the horizon, if the origins show that it does.
    """
    sizes, middle = np.abs(errors), float(np.median(horizons))
    bins = [rows for rows in np.array_split(np.argsort(horizons), _BINS) if len(rows)]
    places, heights = np.log(
        [[np.median(each[rows]) + 1e-300 for rows in bins] for each in (horizons, sizes)]
    )
    centred = places - places.mean()
    power = _GROWTH_KEPT * np.clip(centred @ heights / (centred @ centred or 1), 0, _STEEPEST)
    knots = np.geomspace(horizons.min(), _BEYOND * horizons.max(), 24)
    factors = (np.maximum(knots, np.exp(places[0])) / middle) ** power

    changes = _variogram(errors, horizons, sequences, knots) / (np.median(sizes) or 1.0)
    return Curve(knots, np.maximum.accumulate(np.minimum(factors, np.maximum(changes, 1e-3))))


def with_past_drift(
    growth: Curve, usual: float, drift: Floats, times: Floats, series: list[Indices]
) -> Curve:
    """A few origins may all have fallen in a calm spell. If the log has drifted more, that counts by half.

    `usual` is the median size of the origins' errors over their growth.
    """
    moves = np.minimum(
        _variogram(drift, times, series, growth.knots), np.median(np.abs(drift - np.median(drift)))
    )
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


def with_either_bias(rows: Residuals, link: Link, sequences: list[Indices], sound: Mask) -> Residuals:
    """The errors as they might also have been. A few origins show a lasting bias's size, not its sign.

    So few also understate it more often than not, which a factor makes up for.
    """
    middles = link.transform(rows.predictions)
    errors, biases = (link.transform(rows.y) - middles) / rows.expected, np.zeros(len(rows))
    for sequence in sequences:
        for part in np.array_split(sequence, int(np.clip(len(sequence) // _SHORTEST_PART, 1, _PARTS))):
            biases[part] = np.median(errors[part[sound[part]]]) if sound[part].any() else 0
    factors = _BIAS_FACTOR * ndtri((np.arange(len(rows)) * 0.6180339887 + 0.25) % 1 * 0.998 + 0.001)
    return replace(rows, y=link.inverse(middles + rows.expected * (errors + (factors - 1) * biases)))


def persistence_of(
    pulls: Floats, within: list[Indices], across: list[Indices], fitted_rows: int
) -> Persistence:
    """`pulls` are errors in noise levels, and NaN where flagged. The sequences hold their places."""
    pulls = np.clip(pulls, -LARGEST_PULL, LARGEST_PULL)
    sound = pulls[~np.isnan(pulls)]
    size = max(float(np.sqrt(np.sum(sound**2) / max(len(sound), 1))), 0.5)
    own, pooled = (
        _mean_sizes([pulls[rows] for rows in each], size, fitted_rows) for each in (within, across)
    )
    degrees = _DEGREES if within else min(_INDEPENDENT_DEGREES, max(len(sound) - 2, 2))
    return Persistence(own, pooled, degrees, _THRESHOLD)


def _mean_sizes(sequences: list[Floats], size: float, fitted_rows: int) -> Curve:
    """Never under what independent errors give, together with the fit's own error in their mean."""
    lengths = 2 ** np.arange(25)
    variances = size**2 * (1 / lengths + 1 / fitted_rows)
    sums = [np.r_[0, np.cumsum(each[~np.isnan(each)])] for each in sequences]
    for k, length in enumerate(lengths):
        means = [(each[length:] - each[:-length]) / length for each in sums if len(each) > length]
        if 2 * len(means) > len(sums):
            variances[k] = max(variances[k], np.mean(np.concatenate(means) ** 2))
        elif k:
            variances[k] = variances[k - 1] - size**2 / length  # what went together then still does
    return Curve(np.log(lengths), np.log(np.minimum.accumulate(np.maximum(variances, size**2 / lengths))) / 2)
