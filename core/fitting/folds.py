"""Which rows to hold out."""

import numpy as np

from rsvr.core.common.arrays import Indices

FOLDS = 5


def shuffled_folds(count: int, enough: int) -> list[Indices]:
    """Fifths of `count` rows, drawn at random but the same each time: as many as hold `enough` rows."""
    folds = np.array_split(np.random.default_rng(0).permutation(count), min(FOLDS, count))
    return folds[: -(-enough // len(folds[0]))]
