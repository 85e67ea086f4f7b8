"""Tells a rare category with a large effect, such as a closed day, from rows that are wrong."""

import numpy as np
from scipy.special import bdtrc

from rsvr.core.common.arrays import Floats, Mask

_MOST_LEVELS = 16
_MAJORITY = 0.7
_CHANCE = 1e-4  # for one level, that scattered faults fill it so


def find_regimes(X: Floats, y: Floats, errors: Floats, distrusted: Mask, spread: float) -> Mask:
    """The distrusted rows that make up most of one level of a feature, all on one side of the curve."""
    regimes = np.zeros(len(y), dtype=bool)
    if distrusted.all():
        return regimes
    # One value far outside the others is a sentinel, even if a single sensor sends it.
    beyond = (y < y[~distrusted].min() - spread) | (y > y[~distrusted].max() + spread)
    ordered = np.sort(X.T)
    for column in X.T[np.count_nonzero(np.diff(ordered), axis=1) < _MOST_LEVELS]:
        levels = np.searchsorted(np.unique(column), column)
        sizes = np.bincount(levels)
        for side in (distrusted & (errors < 0), distrusted & (errors > 0)):
            counts = np.bincount(levels[side], minlength=len(sizes))
            for level in np.flatnonzero(counts >= _MAJORITY * sizes):
                rows, others = side & (levels == level), levels != level
                share = (side[others].sum() + 1) / (others.sum() + 2)
                is_sentinel = beyond[rows].all() and np.ptp(y[rows]) == 0
                if bdtrc(counts[level] - 1, sizes[level], share) < _CHANCE and not is_sentinel:
                    regimes |= rows
    return regimes
