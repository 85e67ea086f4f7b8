"""A stretch of rows that jumps away from the curve and back is a fault.

Its rows vouch for each other, so none stands out alone, and a flexible model would learn them. They give
themselves away by how they begin and end. A jump that lasts is the new state.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import median_filter
from scipy.spatial import KDTree

from rsvr.core.common.arrays import Floats, Indices, Mask, runs, spread_rows
from rsvr.core.common.scales import error_scale, feature_scales
from rsvr.core.fitting.contract import Stretch

_WINDOWS = (3, 9, 27, 81)
_LEAST_JUMP = 6.0  # in deviations of the difference between two windows' medians
LARGEST_SHARE = 0.4
_MOST_STRETCHES = 6
_SHORTEST_STATE = 12
_SWITCH, _LEAST_SWITCH = 8.0, 0.2  # of a feature's usual move from row to row, and of its spread


class Jump(NamedTuple):
    first: int
    """The row after it."""
    size: float


def rows_of(stretches: list[Stretch], count: int) -> Mask:
    inside = np.zeros(count, dtype=bool)
    for stretch in stretches:
        inside[stretch.rows] = True
    return inside


def find_stretches(X: Floats, errors: Floats, jumps: list[Jump]) -> tuple[list[Stretch], list[Jump]]:
    """Pairs one series' jumps into stretches. Those that last are its new states."""
    stretches, states, count, shortest = [], [], len(errors), min(_SHORTEST_STATE, len(errors) / 4)
    while jumps:
        (first, size), *jumps = jumps
        end, back = jumps[0] if jumps else (count, 0.0)
        if 1 / 3 < -back / size < 3 and end - first <= LARGEST_SHARE * count:
            stretches.append(Stretch(np.arange(first, end), min(size, -back, key=abs)))
            jumps = jumps[1:]
        elif count - first < shortest:
            stretches.append(Stretch(np.arange(first, count), size))
        elif first < shortest:
            stretches.append(Stretch(np.arange(first), -size))
        elif _lasts(errors, first, size):
            states.append(Jump(first, size))
    stretches = [
        Stretch(rows, jump)
        for rows, jump in stretches
        # Rows that climb on, far past their jump, are a peak.
        if len(rows) >= 3 and np.median(errors[rows]) / jump < 2 and not _is_a_setting(X, rows)
    ]
    if len(stretches + states) > _MOST_STRETCHES or rows_of(stretches, count).mean() > LARGEST_SHARE:
        return [], []  # they are a pattern of the process
    return stretches, states


def is_refuted(stretch: Stretch, errors: Floats, within_reach: Mask) -> bool:
    """Whether a fit without these rows foresees most of them, or an end, or could well get to an end."""
    if not stretch.jump:
        return False
    rows, count = stretch.rows, max(len(stretch.rows) // 8, 3)
    for end, has_neighbour in ((rows, rows[0] > 0), (rows[::-1], rows[-1] + 1 < len(errors))):
        is_foreseen = np.median(errors[end[:count]]) / stretch.jump < 1 / 3
        if is_foreseen or (has_neighbour and within_reach[end[:3]].sum() > 1):
            return True
    return bool(np.median(errors[rows]) / stretch.jump < 1 / 3)


def _lasts(errors: Floats, first: int, size: float) -> bool:
    """Whether a jump stands out among the errors' slow wander too, and not only among their quick moves."""
    window = int(np.clip(len(errors) // 40, 5, _WINDOWS[-1] // 2)) * 2 + 1
    step, usual = step_across(errors, first, window), median_steps(errors, window)[1]
    return 0.5 < step / size < 1.5 and abs(step) > _LEAST_JUMP * usual


def step_across(values: Floats, place: int, rows: int) -> float:
    """Between the medians of so many rows on each side."""
    return float(np.median(values[place : place + rows]) - np.median(values[max(place - rows, 0) : place]))


def median_steps(values: Floats, window: int) -> tuple[Floats, float]:
    """The step between two windows' medians, at each row from `window` on; and its usual size."""
    medians = median_filter(values, window)[window // 2 : -(window // 2)]
    steps = medians[window:] - medians[:-window]
    is_long = len(values) >= 10 * window  # in fewer rows, jumps would set the usual size
    return steps, error_scale(steps) if is_long else 0.0


def find_jumps(values: Floats, spread: float, step: float) -> list[Jump]:
    """The rows at which the values move at once from one level to another, and by how much."""
    jumps: dict[int, float] = {}
    for window in _WINDOWS:
        if len(values) >= (4 if window == _WINDOWS[0] else 10) * window:
            for place, size in _jumps_at(values, window, spread, step):
                if all(abs(place - other) > window / 2 or size * jumps[other] < 0 for other in jumps):
                    jumps.setdefault(place, size)
    # A smooth fit rings beside a large jump, so the small ones wait for a fit without it.
    least = max(map(abs, jumps.values()), default=0) / 3
    return [Jump(place, size) for place, size in sorted(jumps.items()) if abs(size) >= least]


def _jumps_at(values: Floats, window: int, spread: float, step: float) -> Iterator[tuple[int, float]]:
    steps, wander = median_steps(values, window)
    noise = max(float(np.median(np.abs(np.diff(values)))), step / 2)
    least = _LEAST_JUMP * max(wander, 2 * noise / np.sqrt(window), spread / 200)
    pairs = sliding_window_view(values, 2 * window)
    for sign in (-1, 1):
        for first, end in runs(sign * steps > least):
            near = pairs[first:end].reshape(-1, 2, window)
            strays = np.abs(near - np.median(near, axis=2, keepdims=True)).reshape(-1, 2 * window)
            best = int(np.argmin(np.minimum(strays, np.abs(steps[first:end]).max()).sum(axis=1)))
            if _is_a_step(near[best], strays[best], float(steps[first + best]), noise):
                yield first + best + window, float(steps[first + best])


def _is_a_step(sides: Floats, strays: Floats, size: float, noise: float) -> bool:
    """Whether two windows each keep to a level, and the values pass between them at once."""
    window, values, near = sides.shape[1], sides.ravel(), sides.shape[1] // 3
    slope = values - size * np.arange(2 * window) / window
    moves = np.abs(np.diff(values[window - 3 : window + 3]))[[0, 1, 3, 4]]
    return bool(
        np.sort(strays)[3 * window // 2] < max(abs(size) / 3.5, 2 * noise)
        and np.median(moves) < max(abs(size) / 3.5, 3 * noise)
        and abs(np.median(sides[1, :near]) - np.median(sides[0, -near:]) - size) < abs(size) / 2.5
        and strays.sum() < np.abs(slope - np.median(slope)).sum()
    )


def _is_a_setting(X: Floats, rows: Indices) -> bool:
    """Whether the features switch at an end of these rows, to values that other rows do not have."""
    if not X.shape[1]:
        return False
    points = np.clip(X / feature_scales(X)[1], -1e100, 1e100)
    moves = np.abs(np.diff(points, axis=0))
    at_ends = moves[[max(rows[0] - 1, 0), min(rows[-1], len(moves) - 1)]].max(axis=0)
    if not (at_ends > np.maximum(_SWITCH * np.median(moves, axis=0), _LEAST_SWITCH)).any():
        return False
    asked, inside = points[rows[spread_rows(len(rows), 100)]], np.isin(np.arange(len(X)), rows)
    own, other = KDTree(points[inside]).query(asked, [2])[0][:, 0], KDTree(points[~inside]).query(asked)[0]
    return bool(np.mean(other > own) >= 0.75)
