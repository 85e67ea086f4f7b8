"""Copies are not evidence: rows that repeat another whole row would vouch for each other."""

import numpy as np

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.common.parallel import blocks

_FEWEST_ECHOES = 8
_FEWEST_COPIED, _LEAST_SHARE = 3, 0.02  # of the distinct rows


def originals(X: Floats, y: Floats) -> tuple[Indices, Indices] | None:
    """Unless chance explains the repeated rows: those to keep, and for each row the one that stays.

    A row that repeats far more often than the others do, such as a night's zeros, keeps its share.
    """
    places, at_place = places_of(X)
    if at_place.max() == 1:
        return None
    values, with_value = _numbered(y)
    pairs = places * len(with_value) + values
    _, firsts, kinds, counts = np.unique(pairs, return_index=True, return_inverse=True, return_counts=True)
    company = at_place[places[firsts]] - 1
    by_frequency = (with_value[values[firsts]] - counts) / len(y)
    chance = np.maximum(by_frequency, _chance_by_rounding(places[firsts], y[firsts]))
    repeated, expected = np.sum(counts > 1), np.sum(1 - (1 - chance) ** company)
    excess, least = repeated - expected, max(_FEWEST_COPIED, _LEAST_SHARE * len(firsts))
    if excess < max(least, min(2 * expected, (np.sum(company > 0) - expected) / 2)):
        return None
    copies = int(np.quantile(counts[counts > 1], 0.9, method="higher"))
    order = np.argsort(kinds, kind="stable")
    turns = np.arange(len(y)) - np.repeat(np.cumsum(counts) - counts, counts)
    stand_ins = np.empty(len(y), dtype=np.int64)
    stand_ins[order] = order[np.arange(len(y)) - turns % copies]
    return np.flatnonzero(stand_ins == np.arange(len(y))), stand_ins


def without_echoes(X: Floats, y: Floats) -> Indices:
    """The rows, less the repeats at a place where many agree exactly, as a night's zeros do.

    They would show a noise of zero, which says nothing of the noise elsewhere.
    """
    places, at_place = places_of(X)
    firsts = np.unique(places, return_index=True)[1]
    if len(firsts) <= 2:
        return np.arange(len(y))
    agree = (np.bincount(places, y != y[firsts][places]) == 0) & (at_place >= _FEWEST_ECHOES)
    kept = ~agree[places]
    kept[firsts] = True
    return np.flatnonzero(kept)


def places_of(X: Floats) -> tuple[Indices, Indices]:
    """For each row the number of its features, by a hash of their bits; and how many rows each number has."""
    bits = np.ascontiguousarray(X).view(np.uint64)
    odd = np.random.default_rng(0).integers(1 << 64, size=X.shape[1], dtype=np.uint64) | np.uint64(1)
    keys = np.empty(len(X), np.uint64)
    for rows in blocks(len(X), 50_000):
        keys[rows] = (bits[rows] ^ (bits[rows] >> np.uint64(32))) @ odd  # round numbers end in zero bits
    return _numbered(keys)


def _numbered(values: np.typing.NDArray[np.number]) -> tuple[Indices, Indices]:
    return np.unique(values, return_inverse=True, return_counts=True)[1:]


def _chance_by_rounding(places: Indices, y: Floats) -> float:
    """That two readings at one place agree, from how far apart the others are. They are sorted by place."""
    gaps = np.diff(y)[np.diff(places) == 0]
    return float(np.diff(np.unique(y)).min() / np.median(gaps) / 3) if len(gaps) >= _FEWEST_COPIED else 0.0
