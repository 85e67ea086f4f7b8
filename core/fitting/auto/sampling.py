"""The rows of a large table that `auto` examines, and what so few would miss."""

from dataclasses import replace

import numpy as np

from rsvr.core.common.arrays import Indices, spread_rows
from rsvr.core.fitting.contract import Sample, Stretch
from rsvr.core.model.function import Function
from rsvr.core.model.inputs import Region

_MOST_EXAMINED = 8000
_FEWEST_RARE, _MOST_ADDED = 30, 3000
_AROUND_A_BREAK = 6  # examined rows on each side


def examined_rows(sample: Sample) -> Indices:
    """A fair draw, and some rows of each indicator that is too rare to show in one."""
    drawn = spread_rows(len(sample), _MOST_EXAMINED)
    if len(drawn) == len(sample):
        return drawn
    few = sample.X[drawn]
    usual = np.median(few[: 2 * _FEWEST_RARE + 1], axis=0)  # of a nearly constant column, that constant
    columns, added = np.flatnonzero(np.sum(few != usual, axis=0) < _FEWEST_RARE), []
    for column in columns:
        rows = np.flatnonzero(sample.X[:, column] != usual[column])
        added.append(rows[spread_rows(len(rows), min(_FEWEST_RARE, _MOST_ADDED // len(columns)))])
    return np.unique(np.concatenate([drawn, *added]))


def with_the_rest(stretch: Stretch, function: Function, sample: Sample) -> Stretch:
    """Scattered rows on a cap stand for all those of like targets that fall as far from the function."""
    own, rows = sample.take(stretch.rows), stretch.rows
    if np.ptp(rows) < len(rows):
        return stretch
    errors = own.y - function.predict(own.X)
    side = np.sign(np.median(errors))
    like = np.flatnonzero((own.y.min() <= sample.y) & (sample.y <= own.y.max()))
    are_far = side * (sample.y[like] - function.predict(sample.X[like])) >= np.quantile(side * errors, 0.01)
    return stretch._replace(rows=np.union1d(rows, like[are_far]))


def with_exact_breaks(
    function: Function, states: list[Region], sample: Sample, examined: Indices
) -> tuple[Function, list[int]]:
    """Each new state was found between two examined rows. Also gives the row at which each begins."""
    time, firsts = sample.task.time, set()
    for state in states:
        if time is not None and len(examined) < len(sample):
            found, state = state, _placed(function, state, sample, examined, time)
            regions = tuple(state if each is found else each for each in function.inputs.regions)
            function = replace(function, inputs=replace(function.inputs, regions=regions))
        firsts.add(int(state.contains(sample.X).argmax()))
    return function, sorted(firsts)


def _placed(function: Function, state: Region, sample: Sample, examined: Indices, time: int) -> Region:
    """With its edge where the absolute errors of the rows around it are least."""
    first = state.contains(sample.X).argmax()
    ends = np.clip(examined.searchsorted(first) + _AROUND_A_BREAK * np.array([-1, 1]), 0, len(examined) - 1)
    near = sample.take(slice(examined[ends[0]], examined[ends[1]] + 1))
    if (series := sample.task.series) is not None:
        near = near.take(near.X[:, series] == sample.X[first, series])
    times, misses = near.X[:, time], []
    for moment in times[0], times[-1]:
        X = near.X.copy()
        X[:, time] = moment
        misses.append(np.abs(near.y - function.predict(X)))
    losses = np.where(np.diff(times) > 0, np.cumsum(misses[0] - misses[1])[:-1], np.inf)
    last = losses.argmin()
    return replace(state, low=np.r_[times[last] / 2 + times[last + 1] / 2, state.low[1:]])
