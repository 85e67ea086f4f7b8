"""Faults whose rows back each other up, so that no single row stands out: shifted runs and stuck sensors.

A flexible model would learn them as features of the curve. They give themselves away by how they begin and
end.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import KDTree

from rsvr.core.common.arrays import Floats, Indices, Mask, spread_rows
from rsvr.core.common.scales import feature_scales
from rsvr.core.fitting.noise_fit import target_spread

_LARGEST_SHARE = 0.35
_MOST_RUNS = 6  # more are a pattern of the process
_MOST_ORDERED_FEATURES = 3
_NARROWEST_WINDOW, _WIDEST_WINDOW = 3, 9
_SHORTEST_STUCK = 6
_SMOOTH_END = 4.0
_LEAST_JUMP = 0.3  # in spreads of the target


class Episode(NamedTuple):
    rows: Indices
    ends: tuple[Indices, ...] = ()
    """The outermost rows of a run. If those of one end follow on from the rows outside, it is no fault."""

    def is_refuted(self, scores: Floats) -> bool:
        """`scores` are errors over their expected size, under a fit without the episode."""
        return any(np.abs(scores[end]).max() < _SMOOTH_END for end in self.ends)


def find_episodes(X: Floats, y: Floats, predictions: Floats) -> list[Episode]:
    """In the order of the rows, or along one of a few features. `predictions` come from a smooth fit."""
    spread = target_spread(y, predictions)
    orders = [np.arange(len(y))]
    if X.shape[1] <= _MOST_ORDERED_FEATURES:
        orders += [np.argsort(column) for column in X.T if len(np.unique(column)) > 0.9 * len(column)]
    episodes = _misplaced_piles(y, np.abs(y - predictions))
    episodes += [Episode(order[spell]) for order in orders for spell in _stuck_spells(y[order], spread)]
    # A jump is plainest in the targets along a curve, and in the errors where other features move too.
    for order, values in product(orders, (y, y - predictions)) if len(y) >= 4 * _NARROWEST_WINDOW else ():
        places, steps, foreseen = _jumps(values[order], predictions[order], spread)
        runs = [order[run] for run in _runs(places[~foreseen], steps[~foreseen], len(y))]
        if values is not y and foreseen.any():
            # Where a feature switches too, the run may be a regime of its own, unless other rows share it.
            runs += [order[run] for run in _runs(places, steps, len(y)) if _lies_among_others(X, order[run])]
        episodes += [Episode(rows, (rows[:1], rows[-1:])) for rows in runs]
    return episodes if rows_of(episodes, len(y)).mean() <= _LARGEST_SHARE else []


def rows_of(episodes: list[Episode], count: int) -> Mask:
    inside = np.zeros(count, dtype=bool)
    for episode in episodes:
        inside[episode.rows] = True
    return inside


def _jumps(values: Floats, predictions: Floats, spread: float) -> tuple[Indices, Floats, Mask]:
    """The rows at which the values move at once from one level to another, by how much, and whether the
    predictions do so too.
    """
    width = int(np.clip(len(values) // 16 * 2 + 1, _NARROWEST_WINDOW, _WIDEST_WINDOW))
    places = np.arange(width, len(values) - width + 1)
    places = places[np.abs(values[places] - values[places - 1]) > _LEAST_JUMP * spread]

    def sides(series: Floats) -> tuple[Floats, Floats]:
        """The rows before and after each place, and their two medians."""
        windows = sliding_window_view(series, 2 * width)[places - width].reshape(-1, 2, width)
        return windows, np.sort(windows)[:, :, width // 2]

    windows, levels = sides(values)
    steps = levels[:, 1] - levels[:, 0]
    strays = np.abs(windows - levels[:, :, None]).reshape(-1, 2 * width)
    sizes = np.abs(steps)
    abrupt = (
        (sizes > _LEAST_JUMP * spread)
        & (sizes > 5 * np.sort(strays)[:, 3 * width // 2])  # most rows keep to their side's level
        & (sizes > 3.5 * np.sort(strays[:, width - 3 : width + 3])[:, -2])  # and do not climb, as on a slope
        & (np.abs(values[places] - values[places - 1] - steps) < sizes / 2)
    )
    places, steps = places[abrupt], steps[abrupt]
    foreseen = np.minimum(
        (predictions[places] - predictions[places - 1]) / steps, np.diff(sides(predictions)[1])[:, 0] / steps
    )
    return places, steps, foreseen > 0.4


def _lies_among_others(X: Floats, rows: Indices) -> bool:
    """Whether a fair share of these rows have their nearest neighbour elsewhere."""
    points = X / feature_scales(X)[1]
    nearest = KDTree(points).query(points[rows[spread_rows(len(rows), 100)]], [2])[1]
    return bool(np.isin(nearest, rows).mean() < 0.75)


def _runs(places: Indices, steps: Floats, count: int) -> list[slice]:
    """The rows between a jump and the next one, if that undoes it."""
    runs, index = [], 0
    while index + 1 < len(places):
        undone = 1 / 3 < -steps[index] / steps[index + 1] < 3
        if undone and places[index + 1] - places[index] <= _LARGEST_SHARE * count:
            runs.append(slice(places[index], places[index + 1]))
            index += 1
        index += 1
    return runs if len(runs) <= _MOST_RUNS else []


def _stuck_spells(y: Floats, spread: float) -> list[slice]:
    """Rows in a row that hold one value, found hardly anywhere else, from which the target then jumps."""
    bounds = np.flatnonzero(np.r_[True, y[1:] != y[:-1], True])
    lengths = np.diff(bounds)
    if np.sum(lengths == 1) < len(y) / 2:  # repeats are this target's nature
        return []
    spells = []
    for index in np.argsort(-lengths, kind="stable")[: 4 * _MOST_RUNS]:
        first, end = bounds[index], bounds[index + 1]
        leap = np.abs(y[[max(first - 1, 0), min(end, len(y) - 1)]] - y[first]).max()
        if end - first >= _SHORTEST_STUCK and leap > 0.1 * spread and end - first > np.sum(y == y[first]) / 2:
            spells.append(slice(first, end))
    return spells


def _misplaced_piles(y: Floats, error_sizes: Floats) -> list[Episode]:
    """The rows of a value that repeats far more than others do, wherever the features happen to be."""
    values, counts = np.unique(y, return_counts=True)
    piled = counts >= max(_SHORTEST_STUCK, 5 * np.quantile(counts, 0.9, method="lower"), 0.02 * len(y))
    # A pile at either end of the sound targets is a limit of the process, such as zero output.
    low, high = np.quantile(y[error_sizes <= np.median(error_sizes)], [0.02, 0.98])
    piled &= (low < values) & (values < high)
    piles = (y == value for value in values[piled])
    return [
        Episode(np.flatnonzero(pile))
        for pile in piles
        if np.median(error_sizes[pile]) > 2 * np.median(error_sizes[~pile])
    ]
