"""Where the target steps along a feature, as at a thermostat's set point, the function may step too.

A smooth fit rounds such a step off, so that the rows beside it would look wrong.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rsvr.core.common.arrays import LARGEST, Floats, Indices, runs
from rsvr.core.common.scales import error_scale
from rsvr.core.fitting.auto.regions import settings
from rsvr.core.fitting.auto.stretches import median_steps, step_across
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.inputs import Region

_WINDOW, _MOST_STRAYS = 11, 3  # in rows, on each side and on both
_LEAST_STEP = 4.0  # in deviations of the difference between two windows' medians
_FAINT_PARTS, _LEAST_FAINT = (40, 120), 5.0
_MOST_EDGES = 4  # more are a fit that is too stiff
_PERIODS = 3  # rows that follow each other share their faults, so a side must be seen this many times


class Edge(NamedTuple):
    region: Region
    """The rows past it."""
    jump: float


def find_edges(sample: Sample, rows: Indices, errors: Floats, targets: Floats) -> list[Edge]:
    """Among these rows, by the errors of a smooth fit; or by the targets, since a large step warps it."""
    edges = []
    for column, order, values in _along_features(sample, rows) if len(rows) > 4 * _WINDOW else ():
        # Half a window will do at either end.
        padded = np.pad(np.arange(len(order)), _WINDOW // 2, "symmetric")
        order, values = order[padded], values[padded]
        if np.count_nonzero(np.diff(values)) < 4 * _WINDOW:
            continue
        steps = dict(_steps(values, targets[order]))
        for place, jump in _steps(values, errors[order]):
            if all(abs(place - other) > _WINDOW / 2 for other in steps):
                steps[place] = jump
        edges += [Edge(_past(column, values, at), steps[at]) for at in steps if _recurs(sample, order, at)]
    return edges if len(edges) <= _MOST_EDGES else []


def faint_edges(sample: Sample, rows: Indices, scores: Floats) -> list[Region]:
    """Steps that only many rows show, by the scores of a fit that has taken all that is smooth."""
    windows, found = [len(rows) // parts for parts in _FAINT_PARTS if len(rows) >= _WINDOW * parts], []
    for column, order, values in _along_features(sample, rows) if windows else ():
        if np.count_nonzero(np.diff(values)) > _FAINT_PARTS[-1]:
            sums = np.r_[0, np.cumsum(np.clip(scores[order], -4, 4))]
            size, place = max(_largest_step(values, sums, window) for window in windows)
            if size > _LEAST_FAINT and _recurs(sample, order, place):
                found.append(_past(column, values, place))
    return found[:_MOST_EDGES]


def _along_features(sample: Sample, rows: Indices) -> Iterator[tuple[int, Indices, Floats]]:
    """Each feature's column, the rows in its order, and its values in that order."""
    for column, values in zip(sample.features, settings(sample.take(rows), sample.features), strict=True):
        order = np.argsort(values, kind="stable")
        yield column, rows[order], values[order]


def _largest_step(values: Floats, sums: Floats, window: int) -> tuple[float, int]:
    """Between two windows' means, in deviations of such a step; and the place after it."""
    steps = (sums[2 * window :] - 2 * sums[window:-window] + sums[: -2 * window]) / np.sqrt(2 * window)
    sizes = np.abs(steps) * (np.diff(values)[window - 1 : len(values) - window] > 0)
    return float(sizes.max() / max(error_scale(steps), 1)), int(sizes.argmax()) + window


def _recurs(sample: Sample, order: Indices, place: int) -> bool:
    near, task = order[place - _WINDOW : place + _WINDOW], sample.task
    if task.time is not None and task.series is not None:  # machines share their outages too
        times = sample.X[:, task.time]
        near = np.unique(times).searchsorted(times[near])
    sides = np.sort(near.reshape(2, -1))
    return not sample.task.is_ordered or bool((np.diff(sides) > _WINDOW).sum(axis=1).min() + 1 >= _PERIODS)


def _past(column: int, values: Floats, place: int) -> Region:
    edge = values[place - 1] / 2 + values[place] / 2
    return Region(np.array([column]), np.array([edge]), np.array([LARGEST]))


def _steps(values: Floats, errors: Floats) -> list[tuple[int, float]]:
    (steps, usual), found = median_steps(errors, _WINDOW), []
    least = _LEAST_STEP * max(usual, np.median(np.abs(np.diff(errors))) / 2)
    for first, end in runs(np.abs(steps) > least):
        pairs = sliding_window_view(errors, 2 * _WINDOW)[first:end].reshape(-1, 2, _WINDOW)
        levels = np.median(pairs, axis=2, keepdims=True)
        strays = np.abs((pairs - levels) / steps[first:end, None, None])
        is_tied = np.diff(values[first + _WINDOW - 1 : end + _WINDOW]) == 0
        best = int(np.argmin(np.minimum(strays, 1).sum(axis=(1, 2)) + 2 * _WINDOW * is_tied))
        place, step = first + best + _WINDOW, float(steps[first + best])
        # Over a few rows a steep slope shows less of it, and over many a chance cluster of faults does.
        near, far = (step_across(errors, place, rows) / step for rows in (3, 3 * _WINDOW))
        if not is_tied[best] and np.sum(strays[best] > 1 / 3) <= _MOST_STRAYS and near > 0.8 and far > 0.25:
            found.append((place, step))
    return found
