"""The rows that a look at the cells rules out, or calls into question, before any fit."""

from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, Mask, runs
from rsvr.core.common.scales import reach
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.cells import across_a_gap, codes, held_spells

_MOST_BLIND = 1 / 3  # of the rows: a feature that is held for longer is a setting
_FREEZES_BY_CHANCE = 5e-4  # for each row, from which those of some length are usual
_FEWEST_STOPS, _SELDOM = 5, 0.03


class Cells(NamedTuple):
    coded: Mask
    frozen: Mask
    """The target holds a value from amid its range, or every column holds its own."""
    at_an_end: Mask
    """The target stays long on its lowest or highest value, where it may be dead or merely at rest."""
    apart: Mask
    """A log's target lies across a wide gap from the rest, where a pilot could be drawn to it."""
    blind: Mask
    """A feature is frozen, so the row can neither teach nor be judged."""


def look_at_cells(sample: Sample) -> Cells:
    coded = codes(sample.y)
    frozen, at_an_end, apart, blind = np.zeros((4, len(sample)), dtype=np.bool_)
    for series in sample.series:
        rows = series[~coded[series]]
        if not len(rows):
            continue
        frozen[rows], at_an_end[rows] = _held(sample.y[rows])
        if sample.plan.time is None:  # a sorted table holds its features too
            continue
        apart[rows] = across_a_gap(sample.y[rows])
        readings = {column: sample.X[rows, column] for column in sample.plan.readings}
        for column, values in readings.items():
            held = _held(values)[0] & (values != sample.plan.readings[column])
            blind[rows] |= held & (held.mean() < _MOST_BLIND)
        if len(readings) > 1:
            frozen[rows] |= _logger_is_down(sample.y[rows], np.array([*readings.values()]))
    return Cells(coded, frozen, at_an_end & ~frozen, apart, blind & (blind.mean() < _MOST_BLIND))


def _held(values: Floats) -> tuple[Mask, Mask]:
    """The rows of the held spells: amid the column's range, and at its ends or at zero."""
    held = np.zeros(len(values), dtype=np.bool_)
    for first, end in held_spells(values):
        held[first:end] = True
    at_an_end = np.isin(values, [0, values.min(), values.max()])
    return held & ~at_an_end, held & at_an_end


def _logger_is_down(y: Floats, readings: Floats) -> Mask:
    """Its columns fail together, and the broken features would vouch for the broken target.

    They all freeze for longer than they ever do by chance, or they all read zero. But that is also a machine
    that is off, if it has only one feature or is off now and then.
    """
    moves = (np.diff(y) != 0) | (np.diff(readings) != 0).any(axis=0)
    lengths = np.diff(np.flatnonzero(np.r_[True, moves, True]))
    usual = reach(lengths, max(1.5 * float(np.median(lengths)), 2.5), max(len(y) * _FREEZES_BY_CHANCE, 5))
    frozen = np.repeat(lengths > usual, lengths) & (y != 0)
    zeros = (y == 0) & (2 * np.sum(readings == 0, axis=0) > len(readings))
    is_seldom = len(runs(zeros)) < _FEWEST_STOPS or zeros.mean() < _SELDOM
    down = frozen | (zeros & is_seldom)
    return np.asarray(down & (down.mean() < _MOST_BLIND))
