"""Locations and spreads that wild values do not move. Each follows its values through a change of units."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from rsvr.core.common.arrays import Floats, spread_rows

_ENOUGH_ROWS = 20_000
_CLIPPING_ROUNDS = 4
_BAND = 1.5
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


def error_scale(errors: Floats) -> float:
    """σ of the ordinary errors, taken about 0: median |e| / Φ⁻¹(¾), with sigma clipping. It may be 0."""
    sizes = np.sort(np.abs(errors))
    for _ in range(_CLIPPING_ROUNDS):
        scale = float(sizes[(len(sizes) - 1) // 2] / 2 + sizes[len(sizes) // 2] / 2) / float(ndtri(0.75))
        sizes = sizes[sizes <= 3 * scale]
    return scale


def reach(sizes: NDArray[Any], start: float, fewest: float) -> float:
    """How far past `start` the sizes go on as a tail does: with no gap, and ever rarer.

    They are counted in bands, each half as far out again. A band needs `fewest` of them. What lies beyond
    stands apart from the rest.
    """
    sizes = sizes[sizes >= start / _BAND]
    edge, before = start, np.count_nonzero(sizes < start)
    while fewest <= (count := np.count_nonzero((edge <= sizes) & (sizes < _BAND * edge))) <= before:
        edge, before = _BAND * edge, count
    return edge


def tamed_weights(weights: Floats) -> Floats:
    """Row weights, winsorised so that the heaviest row, or the heaviest 2%, cannot drown the rest."""
    return np.minimum(weights, 10 * np.quantile(weights, 0.98, method="lower"))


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
