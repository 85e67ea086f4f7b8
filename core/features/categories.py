"""A category's vectors: one-hot for a few levels, and two numbers a level for many."""

import numpy as np
import polars as pl

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.common.folds import shuffled_folds
from rsvr.core.common.scales import target_scale

MOST_ONE_HOT = 16
_FOLDS = 10
_FEWEST_SETTLED, _SETTLED = 4, 2.0  # rows, and times the rows at which a level is half believed


def one_hot(levels: int) -> Floats:
    """The last row, for an unseen level, is equally far from every other."""
    if levels <= 2:
        return np.array([[0.0], [1.0], [0.5]])[-levels - 1 :]
    return np.eye(levels + 1, levels)


def compact(positions: Indices, levels: int, y: Floats) -> tuple[Floats, Floats]:
    """For each level, its effect on the target and the log of its count; and each row's effect.

    A level that its rows do not settle would hand each its own target, so there a row's effect comes from
    the other folds. A settled level keeps one effect, or the differences would betray the targets instead.
    """
    scores = tamed(y)
    counts = np.bincount(positions, minlength=levels + 1)
    prior = _prior_rows(positions, counts, scores)
    effects = _effects(positions, scores, levels, prior)
    own, is_unsettled = effects[positions], counts[positions] < max(_FEWEST_SETTLED, _SETTLED * prior)
    for fold in shuffled_folds(len(y), len(y), _FOLDS):
        if len(rows := fold[is_unsettled[fold]]):
            without = _effects(np.delete(positions, fold), np.delete(scores, fold), levels, prior)
            own[rows] = without[positions[rows]]
    return np.column_stack([effects, np.log1p(counts)]), own


def tamed(y: Floats, reach: float = 3.0) -> Floats:
    """The target in robust standard units, clipped, for a median of one or two rows resists nothing."""
    centre, spread = target_scale(y)
    return np.clip(y - centre, -reach * spread, reach * spread) / spread


def _medians(positions: Indices, scores: Floats, levels: int) -> Floats:
    found = pl.DataFrame({"level": positions, "score": scores}).group_by("level").median()
    medians = np.zeros(levels + 1)
    medians[found["level"].to_numpy()] = found["score"].to_numpy()
    return medians


def _effects(positions: Indices, scores: Floats, levels: int, prior: float) -> Floats:
    counts = np.bincount(positions, minlength=levels + 1)
    return _medians(positions, scores, levels) * counts / (counts + prior)


def _prior_rows(positions: Indices, counts: Indices, scores: Floats) -> float:
    """How many rows a level needs to be half believed: the variance within levels over that between."""
    levels = len(counts) - 1
    means = np.bincount(positions, scores, levels + 1) / np.maximum(counts, 1)
    within = np.sum((scores - means[positions]) ** 2) / max(len(scores) - levels, 1)
    between = max(scores.var() - within, 1e-9)
    return float(np.clip(within / between, 0.25, 50))
