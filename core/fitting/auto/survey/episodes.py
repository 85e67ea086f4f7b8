"""Reads the scan of one series: which runs hold no reading, which are shifted, and which changes last."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.common.scales import robust_scale
from rsvr.core.fitting.auto.survey.pilot import Sketch
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.cells import SHORTEST_SPELL
from rsvr.core.model.findings import Episode
from rsvr.core.model.jumps import Jump
from rsvr.core.model.reasons import SHIFTED, UNIT_SLIP, run_reason
from rsvr.core.model.scan import FEWEST_IN_A_RUN, scan, scattered

_SEASON = 60.0  # days
_A_STATE = 1000  # so many rows that follow the model but for a modest offset, as between two calibrations
_NEAR_ROWS = 243
_OTHER_RANGE = 3.0  # the least ratio between a slip's values and the others


class Reading(NamedTuple):
    dead: list[Episode]
    shifts: list[Episode]
    rows: Indices
    """Those that were scanned. The changes are at places among them."""
    changes: list[Jump]


def read_series(sample: Sample, sketch: Sketch, series: Indices, may_change: bool) -> Reading:
    time = sample.plan.time
    places = np.flatnonzero(~scattered(sketch.flagged[series], sample.y[series] - sketch.predictions[series]))
    rows = series[places]
    y, expected = sample.y[rows], sketch.expected[rows]
    excursions, changes = scan(y, expected, sketch.levels[rows], may_bend=time is None)
    # What lasts for months of a log's only year, and then ends, is a season as far as anyone can tell.
    may_be_seasonal = sample.has_seasons and not sample.shows_a_trend
    ends = [0, *(change.first for change in changes), len(rows)]
    # Inside a slip, the errors have changes of their own. So whole tails and heads come first.
    spans = sorted(
        {*pairwise(ends), *((0, end) for end in ends), *((first, len(rows)) for first in ends)}, key=_length
    )
    minorities = [(first, end, 0.0) for first, end in spans[::-1] if 0 < 2 * (end - first) < len(rows)]
    dead, shifts, is_taken = [], [], np.zeros(len(rows), dtype=np.bool_)
    move = float(np.median(np.abs(np.diff(y)))) if len(y) > 1 else 0.0
    for first, end, jump in [*minorities, *excursions]:
        is_too_short = (
            time is None and end - first < FEWEST_IN_A_RUN
        )  # in a table, those are judged one by one
        if is_too_short or is_taken[first:end].mean() > 0.5:
            continue
        reason = _reason(y, expected, first, end, move)
        own = series[places[first] : places[end - 1] + 1]  # with the scattered faults amid them
        if reason == UNIT_SLIP or (reason != SHIFTED and not jump and time is not None):
            dead.append(Episode(own))
            is_taken[first:end] = True
        elif may_be_seasonal and np.ptp(sample.X[own, time]) > _SEASON:
            continue
        elif may_change and reason == SHIFTED and len(own) > _A_STATE and 0 < abs(jump) < robust_scale(y):
            changes = _merged([*changes, Jump(first, jump), Jump(end, -jump)], len(rows))
        elif (jump or reason != SHIFTED) and (time is not None or not _may_be_a_setting(sample.X, own)):
            shifts.append(Episode(own, jump or float(np.median(y[first:end] - expected[first:end]))))
            is_taken[first:end] |= not jump
    if may_be_seasonal and changes:
        changes = _beyond_the_seasons(changes, y - expected, sample.X[rows, time])
    return Reading(dead, shifts, rows, changes)


def _merged(jumps: list[Jump], count: int) -> list[Jump]:
    """One for each place that has rows on both sides, in order."""
    sizes = np.bincount([jump.first for jump in jumps], [jump.size for jump in jumps])[1:count]
    return [Jump(int(place) + 1, float(sizes[place])) for place in np.flatnonzero(sizes)]


def _length(span: tuple[int, int]) -> int:
    return span[1] - span[0]


def _reason(y: Floats, expected: Floats, first: int, end: int, move: float) -> int:
    """The pilot may be far off for a season, so a slip must also show at the run's edge, and in its range."""
    if end - first < SHORTEST_SPELL:
        return SHIFTED
    reason = run_reason(y[first:end], expected[first:end], move)
    if reason != UNIT_SLIP:
        return reason
    near = min(end - first, _NEAR_ROWS)
    inside = slice(first, first + near) if first else slice(end - near, end)
    outside = slice(max(first - near, 0), first) if first else slice(end, end + near)
    level = np.median((y - expected)[outside])
    own, others = (np.quantile(np.abs(each), 0.9) for each in (y[first:end], np.r_[y[:first], y[end:]]))
    is_apart = max(own, others) > _OTHER_RANGE * min(own, others)
    return reason if is_apart and run_reason(y[inside], expected[inside] + level, move) == reason else SHIFTED


def _may_be_a_setting(X: Floats, rows: Indices) -> bool:
    """A table may be laid out by a factor. A run of levels that no other row has may be their effect."""
    for own, others in zip(X[rows].T, np.delete(X, rows, axis=0).T, strict=True):
        levels, counts = np.unique(own, return_counts=True)
        if 2 * counts[(counts > 1) & np.isin(levels, others, invert=True)].sum() > len(rows):
            return True
    return False


def _beyond_the_seasons(changes: list[Jump], errors: Floats, times: Floats) -> list[Jump]:
    """A real change is still there at the year's end, and parts that from the year's start."""
    months = len(errors) // 6 + 1
    start, end = np.median(errors[:months]), np.median(errors[-months:])

    def is_real(change: Jump) -> bool:
        before = np.median(errors[max(change.first - months, 0) : change.first])
        lasts = min((end - start) / change.size, (end - before) / change.size) > 0.5
        return bool(lasts or times[-1] - times[change.first] < _SEASON)

    return list(filter(is_real, changes))
