"""A look at the cells, a pilot, and a scan of the pilot's errors.

What one pass finds is kept from the next one's pilot, whose errors are then cleaner.
"""

from dataclasses import dataclass, replace

import numpy as np

from rsvr.core.common.arrays import Mask, runs
from rsvr.core.fitting.auto.survey.changes import States
from rsvr.core.fitting.auto.survey.episodes import read_series
from rsvr.core.fitting.auto.survey.habits import habitual_shifts
from rsvr.core.fitting.auto.survey.pilot import Sketch, first_pilot
from rsvr.core.fitting.auto.survey.readings import Cells, look_at_cells
from rsvr.core.fitting.auto.survey.standstills import standstills
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.findings import Episode, rows_of
from rsvr.core.model.jumps import Jump

_MOST_PASSES = 4
_SETTLED = 0.002  # the share of the pilot's rows that may still change
_RINGING = 1 / 3  # of the largest jump that the pilot has seen: smaller changes may be only its echo
_MOVING = 0.5  # in noise levels, the least that the pilot varies along a table's frozen run


@dataclass(frozen=True)
class Survey:
    cells: Cells
    sketch: Sketch
    """Of the steadied targets."""
    states: States
    dead: list[Episode]
    """Their rows hold no reading."""
    standstills: list[Episode]
    """A feature may yet explain these, and the shifts."""
    shifts: list[Episode]
    resting: Mask
    habitual: Mask
    """The rows whose large errors are the process's own, and those at rest."""

    @property
    def usable(self) -> Mask:
        """The rows that hold a reading, and whose features do."""
        return ~(self.cells.coded | self.cells.blind | rows_of(self.dead, len(self.habitual)))


def surveyed(sample: Sample, is_plain: bool) -> Survey:
    cells = look_at_cells(sample)
    is_log = sample.plan.time is not None and not is_plain
    # Only a log's pilot can say what it would have expected of a long rest that it has not seen.
    fitted = ~(cells.coded | cells.frozen | cells.blind | cells.apart | (cells.at_an_end & is_log))
    pilot, sketch = first_pilot(sample, fitted, is_plain)
    dead = _runs_of(sample, cells.frozen)
    if sample.plan.time is None:  # a sorted table has runs of one value too
        dead = [each for each in dead if np.std(sketch.scores[each.rows]) > _MOVING]
    none = np.zeros(len(sample), dtype=np.bool_)
    survey = Survey(cells, sketch, States.one(len(sample)), dead, [], [], none, none)
    for passes_left in reversed(range(_MOST_PASSES if is_log else 2)):
        if is_log:
            standing, resting = standstills(sample, survey.sketch, survey.usable, cells.at_an_end)
            survey = replace(survey, standstills=_runs_of(sample, standing), resting=resting)
        states, was_fitted = survey.states, fitted
        survey, has_waiting = _scanned(survey, states.steadied(sample), is_log and passes_left > 0)
        fitted = survey.usable & ~rows_of(survey.standstills + survey.shifts, len(sample))
        is_settled = survey.states is states and np.mean(fitted != was_fitted) < _SETTLED
        if not passes_left or (is_settled and not has_waiting):
            break
        survey = replace(survey, sketch=pilot(survey.states.steadied(sample), fitted))
    return survey


def _runs_of(sample: Sample, marked: Mask) -> list[Episode]:
    return [Episode(rows[slice(*run)]) for rows in sample.series for run in runs(marked[rows])]


def _scanned(survey: Survey, steady: Sample, may_change: bool) -> tuple[Survey, bool]:
    """The shifts are found afresh. The dead rows and the changes add to those that are known.

    Also whether some change waits for the next pass.
    """
    sketch, states, habitual = survey.sketch, survey.states, survey.resting.copy()
    # Rows at rest have no noise, and would make every other row's look large.
    is_open = survey.usable & ~survey.resting & ~rows_of(survey.standstills, len(steady))
    was_shifted = rows_of(survey.shifts, len(steady))
    dead, shifts, has_waiting = list(survey.dead), list[Episode](), False
    for series in steady.series:
        if len(rows := series[is_open[series]]) < 2:
            continue
        reading = read_series(steady, sketch, rows, may_change)
        habitual[rows] |= habitual_shifts(steady, sketch, rows, reading.shifts)
        own_shifts = [each for each in reading.shifts if habitual[each.rows].mean() < 0.5]
        changes: list[Jump] = []
        if may_change and not reading.dead:  # or they may be the ends of the dead part
            fresh = [each.jump for each in own_shifts if was_shifted[each.rows].mean() < 0.5]
            largest = np.abs([0, *fresh, *(change.size for change in reading.changes)]).max()
            changes = [change for change in reading.changes if abs(change.size) > _RINGING * largest]
            rest = steady.y[series[survey.resting[series]]]
            states = states.with_changes(series, reading.rows, changes, steady.y, sketch.expected, rest)
        has_waiting |= may_change and len(changes) < len(reading.changes)
        dead += reading.dead
        shifts += own_shifts
    is_dead = rows_of(dead, len(steady))
    shifts = [
        each._replace(rows=each.rows[~is_dead[each.rows]]) for each in shifts if not is_dead[each.rows].all()
    ]
    return replace(survey, states=states, dead=dead, shifts=shifts, habitual=habitual), has_waiting
