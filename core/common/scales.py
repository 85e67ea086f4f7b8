"""Locations and spreads that wild values do not move. Each follows its values through a change of units."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from rsvr.core.common.arrays import Floats, spread_rows

_ENOUGH_ROWS = 20_000
_ROUNDING = 1e-15  # values this close, relative to their size, are the same


class Scale(NamedTuple):
    centre: float
    spread: float


def target_scale(y: Floats) -> Scale:
    """The median, and a positive spread that holds with up to 40% of the values wild."""
    (centre,), (spread,) = _scales(y[:, None], coverage=0.6)
    if spread == 0:
        # A few rows off the usual value are more likely faults than signal, so they count by their share.
        spread = _distance_of_the_rest(y, centre) * (np.mean(y != centre) or 1)
    return Scale(float(centre), float(spread))


def robust_scale(values: Floats) -> float:
    return target_scale(values).spread


def feature_scales(X: Floats) -> tuple[Floats, Floats]:
    """Each column's median, and a positive spread that holds with up to 10% of its values wild."""
    centres, spreads = _scales(X, coverage=0.9)
    for k in np.flatnonzero(spreads == 0):
        spreads[k] = _distance_of_the_rest(X[:, k], centres[k])
    return centres, spreads


def _scales(values: Floats, coverage: float) -> tuple[Floats, Floats]:
    """The spread comes from the distance that covers this share of the values; for normal data it is σ."""
    columns = np.sort(np.ascontiguousarray(values[spread_rows(len(values), _ENOUGH_ROWS)].T))
    count = columns.shape[1]
    centres = columns[:, (count - 1) // 2] / 2 + columns[:, count // 2] / 2
    distances = np.sort(np.abs(columns - centres[:, None]))
    spreads = distances[:, int(coverage * (count - 1))] / ndtri((1 + coverage) / 2)
    return centres, np.where(spreads > _ROUNDING * np.abs(centres), spreads, 0)


def _distance_of_the_rest(values: Floats, centre: float) -> float:
    """For values that are mostly the same: how far the others lie."""
    distances = np.abs(values - centre)
    others = distances[distances > _ROUNDING * abs(centre)]
    return float(np.median(others)) if len(others) else abs(centre) or 1.0
