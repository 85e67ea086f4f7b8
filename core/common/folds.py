"""Which rows to hold out."""

from math import ceil

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask

FOLDS = 5

_ORIGINS, _HORIZON = (0.5, 0.625, 0.75, 0.875), 0.42  # as shares of the rows
_FEWEST_PAST = 3


def shuffled_folds(count: int, enough: int, parts: int = FOLDS) -> list[Indices]:
    """Parts of `count` rows, drawn at random but the same each time: as many as hold `enough` rows."""
    folds = np.array_split(np.random.default_rng(0).permutation(count), min(parts, count))
    return folds if enough >= count else folds[: ceil(enough / len(folds[0]))]


def earlier_origins(times: Floats) -> list[tuple[Mask, Indices]]:
    """Rolling-origin evaluation (Tashman, 2000): the rows up to each of four moments, and those that follow.

    Each looks ahead by up to about two fifths of the rows, as a model that is refitted now and then does.
    """
    ordered = np.sort(times)

    def moment(share: float) -> float:
        return float(ordered[min(round(share * len(times)), len(times)) - 1])

    splits = []
    for origin, end in {moment(share): moment(share + _HORIZON) for share in _ORIGINS}.items():
        past = times <= origin
        if origin < ordered[-1] and past.sum() >= _FEWEST_PAST:
            reach = max(end, ordered[ordered > origin][0])
            splits.append((past, np.flatnonzero((origin < times) & (times <= reach))))
    return splits


def group_folds(groups: Indices) -> list[Indices]:
    """Each holds whole groups."""
    levels, positions = np.unique(groups, return_inverse=True)
    return [np.flatnonzero(np.isin(positions, fold)) for fold in shuffled_folds(len(levels), len(levels))]
