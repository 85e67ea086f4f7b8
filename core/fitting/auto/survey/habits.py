"""What comes and goes all through a log is the process, and no fault: a pump's cycles, a car's charging."""

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask, runs
from rsvr.core.fitting.auto.survey.pilot import Sketch
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.findings import Episode, rows_of

STANDSTILL_SHARE = 1 / 3
"""Of the rows, or of those at some hours of the day, from which runs at zero are a habit."""

_SHIFT_SHARE = 0.17  # likewise of other runs, for which a machine that is down is no explanation
_FEWEST_RUNS = 5
_PARTS = 4  # of the log, of which all but one must have some
_MANY_RUNS = 50  # past so many, a smaller share will do
_ORDINARY, _SHORT = 0.995, 27  # a share of the errors, and rows
_ALIKE = 0.25  # the interquartile range of their errors, over the median


def habitual_shifts(sample: Sample, sketch: Sketch, rows: Indices, shifts: list[Episode]) -> Mask:
    """Among a series' rows. In a log the flagged ones count too, however short their runs."""
    errors = sample.y[rows] - sketch.predictions[rows]
    flagged = sketch.flagged[rows] & (sample.plan.time is not None)
    habitual = np.zeros(len(rows), dtype=np.bool_)
    for side in (-1, 1):
        own = [shift for shift in shifts if side * shift.jump > 0]
        marked = rows_of(own, len(sample))[rows] | (flagged & (side * errors > 0))
        are_zeros = 2 * np.sum(sample.y[rows[marked]] == 0) > marked.sum()
        if is_habit(sample, rows, marked, errors, STANDSTILL_SHARE if are_zeros else _SHIFT_SHARE):
            habitual |= marked & (np.abs(errors) < 3 * np.quantile(np.abs(errors[marked]), 0.75))
        # Short runs that recur are also the process if rows that have no jump often lie as far off.
        usual = np.quantile(side * errors[~rows_of(own, len(sample))[rows]], _ORDINARY)
        mild = [each for each in own if len(each.rows) < _SHORT and abs(each.jump) < usual]
        if len(mild) >= _FEWEST_RUNS:
            habitual |= rows_of(mild, len(sample))[rows]
    return habitual


def is_habit(sample: Sample, rows: Indices, marked: Mask, errors: Floats, least_share: float) -> bool:
    """Of a series' rows. Scattered faults are no habit: they make no runs, and they differ in size."""
    places = np.flatnonzero(marked)
    count = len(runs(marked))
    if count < _FEWEST_RUNS or len(np.unique(places * _PARTS // len(marked))) < _PARTS - 1:
        return False
    low, middle, high = np.quantile(np.abs(errors[places]), [0.25, 0.5, 0.75])
    are_long = len(places) / count > 1.5 / (1 - marked.mean())
    if are_long and least_share < STANDSTILL_SHARE:
        least_share *= min(_MANY_RUNS / count, 1)
    return bool(are_long or high - low < _ALIKE * middle) and _recurrence(sample, rows, marked) >= least_share


def _recurrence(sample: Sample, rows: Indices, marked: Mask) -> float:
    """The chance that the hour of a marked row is marked on another day too."""
    if sample.plan.time is None or not any(cycle.days == 1 for cycle in sample.plan.cycles):
        return float(marked.mean())
    hours = np.floor(sample.X[rows, sample.plan.time] * 24 + 1e-6).astype(np.int64) % 24
    hits, chances = np.bincount(hours, marked), np.bincount(hours)
    return float(hits @ (hits - 1) / max(float(hits @ (chances - 1)), 1))
