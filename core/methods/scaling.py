"""Locations and spreads that wild values do not move. Each follows its values through a change of units."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from rsvr.core.arrays import Floats

_ENOUGH_ROWS = 20_000


class Scale(NamedTuple):
    centre: float
    spread: float


def target_scale(y: Floats) -> Scale:
    """The median, and a positive spread that holds with up to 40% of the values wild."""
    centres, spreads = _scales(y[:, None], coverage=0.6)
    return Scale(float(centres[0]), float(spreads[0]))


def feature_scales(X: Floats) -> tuple[Floats, Floats]:
    """Each column's median, and a positive spread that holds with up to 10% of its values wild."""
    return _scales(X, coverage=0.9)


def _scales(values: Floats, coverage: float) -> tuple[Floats, Floats]:
    """The spread is the distance from the median that covers this share; for normal data, their σ."""
    columns = _sorted_columns(values)
    count = columns.shape[1]
    centres = columns[:, (count - 1) // 2] / 2 + columns[:, count // 2] / 2
    distances = np.sort(np.abs(columns - centres[:, None]), axis=1)
    spreads = distances[:, int(coverage * (count - 1))] / ndtri((1 + coverage) / 2)
    for k in np.flatnonzero(spreads == 0):
        spreads[k] = _spread_of_the_rest(values[:, k], centres[k])
    return centres, spreads


def _sorted_columns(values: Floats) -> Floats:
    if len(values) > _ENOUGH_ROWS:
        values = values[np.random.default_rng(0).integers(len(values), size=_ENOUGH_ROWS)]
    return np.sort(np.ascontiguousarray(values.T), axis=1)


def _spread_of_the_rest(column: Floats, centre: float) -> float:
    """For a column that is mostly one value: how far the others lie from it."""
    others = column[column != centre]
    return float(np.median(np.abs(others - centre))) if len(others) else abs(centre) or 1.0


def robust_scale(values: Floats) -> float:
    return target_scale(values).spread
