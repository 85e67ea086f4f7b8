"""How held-out errors go together: as a lasting bias, and in the mean of a window of rows."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from rsvr.core.common.arrays import Floats, Indices, Mask, evenly_spread
from rsvr.core.fitting.noise.residuals import Residuals
from rsvr.core.model.curve import Curve
from rsvr.core.model.events import LARGEST_SCORE, Persistence
from rsvr.core.model.link import Link

_PARTS, _SHORTEST_PART, _BIAS_FACTOR = 2, 8, 1.35
_DEGREES, _INDEPENDENT_DEGREES = 6.0, 30.0
_THRESHOLD = 5.0


def with_either_bias(rows: Residuals, link: Link, sequences: list[Indices], sound: Mask) -> Residuals:
    """The errors as they might also have been. A few origins show a lasting bias's size, not its sign.

    So few also understate it more often than not, which a factor makes up for.
    """
    middles = link.transform(rows.predictions)
    errors, biases = (link.transform(rows.y) - middles) / rows.expected, np.zeros(len(rows))
    for sequence in sequences:
        for part in np.array_split(sequence, int(np.clip(len(sequence) // _SHORTEST_PART, 1, _PARTS))):
            biases[part] = np.median(errors[part[sound[part]]]) if sound[part].any() else 0
    shares = (evenly_spread(len(rows)) + 0.25) % 1
    factors = _BIAS_FACTOR * ndtri(shares * 0.998 + 0.001)
    return replace(rows, y=link.inverse(middles + rows.expected * (errors + (factors - 1) * biases)))


def persistence_of(
    scores: Floats, within: list[Indices], across: list[Indices], fitted_rows: int
) -> Persistence:
    """`scores` are errors in noise levels, and NaN where flagged. The sequences hold their places."""
    scores = np.clip(scores, -LARGEST_SCORE, LARGEST_SCORE)
    sound = scores[~np.isnan(scores)]
    size = max(float(np.sqrt(np.sum(sound**2) / max(len(sound), 1))), 0.5)
    own = _mean_sizes([scores[rows] for rows in within], size, fitted_rows)
    pooled = _mean_sizes([scores[rows] for rows in across], size, fitted_rows)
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
