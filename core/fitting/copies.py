"""Copies are not evidence: rows that repeat another whole row would vouch for each other."""

import numpy as np

from rsvr.core.common.arrays import Floats, Indices

_FEWEST_COPIED, _LEAST_SHARE = 3, 0.02  # of the distinct rows


def originals(X: Floats, y: Floats) -> tuple[Indices, Indices] | None:
    """Unless chance explains the repeated rows: those to keep, and for each row the one that stays.

    A row that repeats far more often than the others do, such as a night's zeros, keeps its share.
    """
    keys = np.ascontiguousarray(X).view(np.uint64) @ _multipliers(X.shape[1])
    places, at_place = _numbered(keys ^ (keys >> np.uint64(29)))
    if at_place.max() == 1:
        return None
    values, with_value = _numbered(y)
    _, firsts, kinds, counts = np.unique(places * len(with_value) + values, True, True, True)
    company = at_place[places[firsts]] - 1
    chance = np.maximum(
        (with_value[values[firsts]] - counts) / len(y), _chance_by_rounding(places[firsts], y[firsts])
    )
    repeated, expected = np.sum(counts > 1), np.sum(1 - (1 - chance) ** company)
    excess, least = repeated - expected, max(_FEWEST_COPIED, _LEAST_SHARE * len(firsts))
    if excess < max(least, min(2 * expected, (np.sum(company > 0) - expected) / 2)):
        return None
    copies = int(np.quantile(counts[counts > 1], 0.9, method="higher"))
    order = np.argsort(kinds, kind="stable")
    turns = np.arange(len(y)) - np.repeat(np.cumsum(counts) - counts, counts)
    stand_ins = np.empty(len(y), dtype=np.int64)
    stand_ins[order] = order[np.arange(len(y)) - turns % copies]
    return np.unique(stand_ins), stand_ins


def _multipliers(width: int) -> np.typing.NDArray[np.uint64]:
    return np.random.default_rng(0).integers(1 << 63, size=width, dtype=np.uint64) * np.uint64(2) + np.uint64(
        1
    )


def _numbered(values: np.typing.NDArray[np.number]) -> tuple[Indices, Indices]:
    return np.unique(values, return_inverse=True, return_counts=True)[1:]


def _chance_by_rounding(places: Indices, y: Floats) -> float:
    """That two readings at one place agree, from how far apart the others are. They are sorted by place."""
    gaps = np.diff(y)[np.diff(places) == 0]
    return float(np.diff(np.unique(y)).min() / np.median(gaps) / 3) if len(gaps) >= _FEWEST_COPIED else 0.0
