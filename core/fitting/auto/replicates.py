"""Replicates that agree vouch for each other, where no settings on both sides of theirs speak against them.

A lab's design has too few rows in a cell for a region to stand out from chance. But faults seldom take
every row of a cell, and seldom agree.
"""

import numpy as np

from rsvr.core.common.arrays import Floats, Mask
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.copies import places_of

_MOST_SETTINGS = 3  # along a factor of more, the curve speaks for or against a cell
_AGREEMENT = 0.3  # the range of their errors, over the smallest
_CHANCE = 0.05
_MOST_IGNORED = 8


def agreeing_replicates(sample: Sample, errors: Floats, suspects: Mask, trusted: Mask) -> Mask:
    """The suspects in such cells. The features that have few values make the cells."""
    real = np.zeros(len(sample), dtype=bool)
    if sample.task.time is not None or suspects.sum() < 2:
        return real
    X = sample.X[:, sample.features]
    settings = 1 + np.count_nonzero(np.diff(np.sort(X, axis=0), axis=0), axis=0)
    factors = np.flatnonzero(settings <= _MOST_SETTINGS)
    # One of them may only number the replicates.
    for ignored in (-1, *factors[settings[factors] > 2][:_MOST_IGNORED]):
        if len(columns := factors[factors != ignored]):
            real |= _in_cells(X[:, columns], errors, suspects, trusted)
    return real


def _in_cells(factors: Floats, errors: Floats, suspects: Mask, trusted: Mask) -> Mask:
    real = np.zeros(len(errors), dtype=bool)
    places, sizes = places_of(factors)
    is_inner = ((factors.min(axis=0) < factors) & (factors < factors.max(axis=0))).any(axis=1)
    is_outer = np.bincount(places, is_inner) == 0
    is_doubted = (np.bincount(places, suspects) >= 2) & (np.bincount(places, trusted) == 0)
    others = np.abs(errors * suspects)[~is_doubted[places]]
    for cell in np.flatnonzero(is_doubted & is_outer):
        rows = np.flatnonzero(suspects & (places == cell))
        size = np.abs(errors[rows]).min()
        fault_share = (np.sum(others > size / 2) + 0.5) / (len(others) + 1)
        by_chance = np.sum(fault_share ** sizes[is_outer & (sizes >= len(rows))])
        real[rows] = by_chance < _CHANCE and np.ptp(errors[rows]) < _AGREEMENT * size
    return real
