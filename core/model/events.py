"""Runs of judged rows that are wrong as a whole: outages, stuck or capped spells, and shifts."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from rsvr.core.common.arrays import Floats, Indices, Mask, runs
from rsvr.core.model.cells import SHORTEST_SPELL, held_spells
from rsvr.core.model.curve import Curve
from rsvr.core.model.reasons import CAPPED, SENTINEL, SHIFTED, run_reason
from rsvr.core.model.scan import FEWEST_IN_A_RUN, long_runs, scan, scattered

LARGEST_SCORE = 6.0
"""That one row adds to the mean of a window, in noise levels."""

_SHORTEST_WINDOW = 5
_USUAL_WINDOWS = 500
_WINDOW_RATIO = 1.5
_MOST_WINDOWS = 200  # that are found in one series
_WITH_JUMPS = 0.6
_IDLE = 0.02  # of the usual size of a prediction


@dataclass(frozen=True)
class Persistence:
    """How errors go together. For the logarithm of a number of rows, each curve gives that of the root mean
    square of their mean error, in noise levels.
    """

    within_series: Curve
    across_series: Curve
    degrees: float
    """Of the Student-t law of such a mean."""
    threshold: float
    """How many times the usual size makes a mean an event."""

    def __post_init__(self) -> None:
        if min(self.degrees, self.threshold) <= 0:
            raise ValueError("the persistence of the errors must be positive")

    def margin_of_total(self, levels: Floats, coverage: float) -> float:
        usual = np.exp(self.across_series(np.log([max(len(levels), 1)])))[0]
        size = np.sqrt(len(levels)) * np.hypot.reduce(np.r_[0, levels])
        return float(stdtrit(self.degrees, (1 + coverage) / 2) * usual * size)


class Series(NamedTuple):
    """One machine's rows that have a target, in order."""

    y: Floats
    predictions: Floats
    levels: Floats
    flagged: Mask
    reasons: Indices
    known: Indices
    """For rows that a fit set aside, their episode's number, counted from 1. Otherwise 0."""


class Found(NamedTuple):
    first: int
    end: int
    reason: int


def find_events(series: Series, persistence: Persistence, is_scanned: bool = False) -> list[Found]:
    """`is_scanned` says that a fit has already looked for held values and for jumps."""
    with np.errstate(over="ignore"):
        scores = np.clip((series.y - series.predictions) / series.levels, -LARGEST_SCORE, LARGEST_SCORE)
    spans = [] if is_scanned else _spells(series, scores)
    for first, end in runs(series.known > 0):
        edges = first + np.flatnonzero(np.diff(series.known[first:end], prepend=0, append=0))
        spans += pairwise(edges.tolist())
    spans = [(first, end) for first, end in spans if end - first >= FEWEST_IN_A_RUN]
    taken = np.zeros(len(scores), dtype=np.bool_)
    for first, end in spans:
        taken[first:end] = True

    # A solar plant's nights say nothing about its days, so they neither end an event nor water it down.
    near = _IDLE * np.quantile(np.abs(series.predictions), 0.9)
    awake = np.flatnonzero(~taken & ((np.abs(series.y) > near) | (np.abs(series.predictions) > near)))
    sides = _sides(Series._make(values[awake] for values in series), scores[awake], persistence, is_scanned)
    for sign in (-1, 1):
        for first, end in runs(sides == sign):
            start = int(awake[first])
            pieces = runs(~taken[start : awake[end - 1] + 1])
            spans += [(start + low, start + high) for low, high in pieces if high - low >= FEWEST_IN_A_RUN]
    move = float(np.median(np.abs(np.diff(series.y[~taken])))) if spans and np.sum(~taken) > 1 else 0.0
    return [Found(first, end, _reason(series, slice(first, end), move)) for first, end in sorted(spans)]


def _spells(series: Series, scores: Floats) -> list[tuple[int, int]]:
    """Of one value: those that the model disagrees with, and those that no live sensor would hold."""
    y, spells = series.y, []
    held = {first for first, _ in held_spells(y) if y[first] not in (0, y.min(), y.max())}
    repeats = y[1:] == y[:-1]
    usually_moves = 2 * repeats.sum() < len(repeats)
    for first, last in runs(repeats):
        rows = slice(first, last + 1)
        if first in held:
            spells.append((first, last + 1))
        elif last + 1 - first >= SHORTEST_SPELL and np.mean(scores[rows] ** 2) > 1:
            should_move = usually_moves and np.std(series.predictions[rows]) > np.median(series.levels[rows])
            if series.flagged[rows].sum() >= FEWEST_IN_A_RUN or (should_move and y[first]):
                spells.append((first, last + 1))
    return spells


def _sides(series: Series, scores: Floats, persistence: Persistence, is_scanned: bool) -> NDArray[np.int8]:
    """The side of the shift that each row lies in, or 0."""
    lasting = long_runs(series.flagged, scores)
    sides = _windows(np.where(series.flagged & ~lasting, 0, scores), persistence)
    sides = np.where(sides, sides, np.sign(scores) * lasting).astype(np.int8)
    rows = np.flatnonzero(~scattered(series.flagged, series.y - series.predictions))
    if is_scanned or not len(rows):
        return sides
    y, predictions = series.y[rows], series.predictions[rows]
    for first, end, jump in scan(y, predictions, series.levels[rows]).excursions:
        is_off = np.median(y[first:end] - predictions[first:end]) / jump > 0.5
        # With jumps for its ends, a window need not stand out as far.
        usual = np.exp(persistence.within_series(np.log([end - first])))[0]
        if is_off and abs(scores[rows[first:end]].mean()) > _WITH_JUMPS * persistence.threshold * usual:
            sides[rows[first] : rows[end - 1] + 1] = np.sign(jump)
    return sides


def _windows(scores: Floats, persistence: Persistence) -> NDArray[np.int8]:
    """The sides of the windows that stand out, by the scan statistic (Glaz, Naus and Wallenstein, 2001).

    The scores of each shift that it finds are set to 0 in place.
    """
    count = len(scores)
    sides, sums = np.zeros(count, np.int8), np.zeros(count + 1)
    if count < _SHORTEST_WINDOW:
        return sides
    steps = np.arange(np.log(count / _SHORTEST_WINDOW) / np.log(_WINDOW_RATIO) + 1)
    lengths = np.unique(np.minimum(_SHORTEST_WINDOW * _WINDOW_RATIO**steps, count).astype(np.int64))
    # Among very many windows, chance alone goes further.
    surplus = np.log(np.maximum(count / lengths / _USUAL_WINDOWS, 1))
    thresholds = np.sqrt(persistence.threshold**2 + 4 * surplus)
    limits = thresholds * lengths * np.exp(persistence.within_series(np.log(lengths)))
    for _ in range(_MOST_WINDOWS):
        np.cumsum(scores, out=sums[1:])
        best, window = 1.0, None
        for length, limit in zip(lengths.tolist(), limits, strict=True):
            stride = max(length // 8, 1)
            sizes = np.abs(sums[length::stride] - sums[:-length:stride]) / limit
            if sizes.max() > best:
                best, window = sizes.max(), (int(sizes.argmax()) * stride, length)
        if window is None:
            break
        first, end = _edges(sums, *window)
        sides[first:end] = np.where(sides[first:end], sides[first:end], np.sign(sums[end] - sums[first]))
        scores[min(first, window[0]) : max(end, sum(window))] = 0
    return sides


def _edges(sums: Floats, first: int, length: int) -> tuple[int, int]:
    """The most likely ends of a shift that this window lies on, by Page's (1954) cumulative sum."""
    end = first + length
    for _ in range(2):
        mean, middle = (sums[end] - sums[first]) / (end - first), (first + end) // 2
        gains = np.sign(mean) * (sums - mean / 2 * np.arange(len(sums)))
        first, end = int(gains[: middle + 1].argmin()), middle + 1 + int(gains[middle + 1 :].argmax())
    return first, end


def _reason(series: Series, rows: slice, usual_move: float) -> int:
    y, flagged = series.y[rows], series.flagged[rows]
    is_shared = np.bincount(series.reasons[rows][flagged], minlength=SHIFTED + 1) > flagged.sum() / 2
    if is_shared[SENTINEL] and np.median(y):
        return SENTINEL
    reason = run_reason(y, series.predictions[rows], usual_move)
    # A frozen value does not come back, as a cap does.
    comes_back = np.ptp(y) > 0 or np.sum((series.y == y[0]) & series.flagged) > len(y)
    return CAPPED if is_shared[CAPPED] and comes_back else reason
