"""Takes the other features' effects out of the target, so that what is left describes a category's levels."""

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, spread_rows
from rsvr.core.features.categories import tamed

_MOST_CELLS, _FEWEST_ROWS = 1_000_000, 2000
_MOST_BINS, _ROWS_PER_BIN = 10, 15
_SWEEPS = 4
_WILDEST = 1e3  # in spreads
_CHANCE = 2.0  # times the squares that a column's bins would explain by chance


def adjusted(y: Floats, levels: Indices, X: Floats, columns: Indices) -> Floats:
    """By backfitting (Hastie and Tibshirani, 1990) a mean for each level, and for bins of each column."""
    few = spread_rows(len(y), max(_MOST_CELLS // max(len(columns), 1), _FEWEST_ROWS))
    edges = [_edges(X[few, column]) for column in columns]
    groups = [own.searchsorted(X[few, column]) for own, column in zip(edges, columns, strict=True)]
    steps, left, of_levels = [np.zeros(len(own) + 1) for own in edges], tamed(y)[few], np.zeros(len(few))
    for _ in range(_SWEEPS):
        # The levels come first, so that they keep what a column such as the time only shares with them.
        left += of_levels
        of_levels = _shrunk_means(levels[few], left, 0)[levels[few]]
        left -= of_levels
        for bins, heights in zip(groups, steps, strict=True):
            left += heights[bins]
            means = _shrunk_means(bins, left - left.mean(), len(heights))
            chance = _CHANCE * (len(heights) - 1) * np.var(left - means[bins])
            heights[:] = means * max(1 - chance / (np.sum(means[bins] ** 2) + 1e-300), 0)
            left -= heights[bins]
    net = tamed(y, _WILDEST)
    for own, column, heights in zip(edges, columns, steps, strict=True):
        net -= heights[own.searchsorted(X[:, column])] if heights.any() else 0
    return net


def _edges(values: Floats) -> Floats:
    bins, distinct = int(np.clip(len(values) // _ROWS_PER_BIN, 2, _MOST_BINS)), np.unique(values)
    if len(distinct) > bins:
        return np.unique(np.quantile(values, np.arange(1, bins) / bins, method="lower"))
    return distinct[:-1]


def _shrunk_means(groups: Indices, values: Floats, count: int) -> Floats:
    return np.asarray(np.bincount(groups, values, count) / (np.bincount(groups, minlength=count) + 1))
