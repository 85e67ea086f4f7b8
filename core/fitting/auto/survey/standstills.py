"""A run at zero, or a long one at an end of a log's range, needs no jump to be a fault. Or it is a rest."""

import numpy as np

from rsvr.core.common.arrays import Indices, Mask, runs
from rsvr.core.fitting.auto.survey.habits import STANDSTILL_SHARE, is_habit
from rsvr.core.fitting.auto.survey.pilot import Sketch
from rsvr.core.fitting.contract import Sample

_RESTING_SHARE = 0.1  # of the rows, from which a value may be one of rest, as a boiler's zero is
_GROSS_SCORE = 8.0  # where features say so much, as wind does of a turbine, even a little is missed
_MUCH, _SOMETHING = 0.6, 0.15  # of the target's usual height over the value


def standstills(log: Sample, sketch: Sketch, usable: Mask, is_long: Mask) -> tuple[Mask, Mask]:
    """The rows that stand though much was expected of them, and those that are at rest."""
    standing, resting = np.zeros((2, len(log)), dtype=np.bool_)
    for series in log.series:
        rows = series[usable[series]]
        for value in np.unique([0, *log.y[rows[is_long[rows]]]]):
            if 0 < np.sum(log.y[rows] == value) < len(rows):
                stands, rests = _at_value(log, rows, value, sketch.take(rows), is_long[rows])
                standing[rows] |= stands
                resting[rows] |= rests
    return standing, resting


def _at_value(log: Sample, rows: Indices, value: float, sketch: Sketch, is_long: Mask) -> tuple[Mask, Mask]:
    heights = np.abs(log.y[rows] - value)
    own, stands = heights == 0, np.zeros(len(rows), dtype=np.bool_)
    is_common = own.mean() > _RESTING_SHARE
    least = _MUCH * heights[~own].mean() if is_common else _SOMETHING * np.median(heights[~own])
    for run in (slice(*ends) for ends in runs(own)):
        is_doubted = is_long[run.start] or sketch.flagged[run].any()
        is_gross = not is_long[run.start] and np.quantile(np.abs(sketch.scores[run]), 0.75) > _GROSS_SCORE
        stands[run] = is_doubted and (is_gross or abs(np.mean(sketch.predictions[run]) - value) > least)
    if is_habit(log, rows, stands, log.y[rows] - sketch.expected, STANDSTILL_SHARE):
        stands[:] = False
    return stands, own & ~stands & is_common
