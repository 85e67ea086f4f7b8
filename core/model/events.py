"""Stretches of rows that are wrong as a whole: outages, stuck or capped spells, and lasting shifts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from rsvr.core.common.arrays import Floats, Indices, Mask, runs
from rsvr.core.model.curve import Curve
from rsvr.core.model.reasons import CAPPED, SENTINEL, SHIFTED, STUCK, UNIT_SLIP

LARGEST_PULL = 6.0
"""In noise levels: of one row on the mean of a window."""

_FEWEST_FLAGGED = 3
_SHORTEST = 5
_USUAL_WINDOWS = 500
_WINDOW_RATIO = 1.5
_MOST_EVENTS = 200  # from the scan of one series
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
    known: Mask
    """Rows that are known to lie in an event."""


Found = tuple[int, int, int]
"""An event's first place, the place after its last, and its reason."""


def find_events(series: Series, persistence: Persistence) -> list[Found]:
    with np.errstate(over="ignore"):
        pulls = np.clip((series.y - series.predictions) / series.levels, -LARGEST_PULL, LARGEST_PULL)
    spells = _spells(series, pulls)

    # A solar plant's nights say nothing about its days, so they neither end an event nor water it down.
    near = _IDLE * np.quantile(np.abs(series.predictions), 0.9)
    awake = np.flatnonzero(~spells & ((np.abs(series.y) > near) | (np.abs(series.predictions) > near)))
    pulls, flagged = pulls[awake], series.flagged[awake]
    lasting = flagged & ~scattered(flagged, pulls)
    found = runs(spells)
    scanned = _scan(np.where(flagged & ~lasting, 0, pulls), persistence)
    for sign in (-1, 1):
        for first, end in runs((sign * scanned > 0) | (lasting & (scanned == 0) & (sign * pulls > 0))):
            start = int(awake[first])
            pieces = runs(~spells[start : awake[end - 1] + 1])
            found += [(start + low, start + high) for low, high in pieces if high - low >= _FEWEST_FLAGGED]
    ordered = np.sort(series.y) if found else series.y
    return _joined([(*ends, _reason(series, slice(*ends), ordered)) for ends in sorted(found)], series)


def scattered(flagged: Mask, errors: Floats) -> Mask:
    """The flagged rows whose runs, on one side of the curve, are no longer than chance would make them."""
    firsts = np.sum(flagged & ~np.r_[False, flagged[:-1]])
    share = min((firsts + 0.5) / (np.sum(~flagged) + 10), 0.5)
    shortest, alone = max(_FEWEST_FLAGGED, np.log(0.05 / (len(flagged) + 1)) / np.log(share)), flagged.copy()
    for side in (errors < 0, errors > 0):
        for first, end in runs(flagged & side):
            if end - first >= shortest:
                alone[first:end] = False
    return alone


def _joined(events: list[Found], series: Series) -> list[Found]:
    """Shifts to one side that touch are one. Of a long log's shift, the fit may know only some pieces."""
    joined: list[Found] = []
    shift_before = None
    for first, end, reason in events:
        is_high = np.mean(series.y[first:end] > series.predictions[first:end]) > 0.5
        if reason == SHIFTED and shift_before == (first, is_high):
            first = joined.pop()[0]
        joined.append((first, end, reason))
        shift_before = (end, is_high) if reason == SHIFTED else None
    return joined


def _spells(series: Series, pulls: Floats) -> Mask:
    """The rows of the known stretches, and of each spell of one value that the model disagrees with."""
    inside = np.zeros(len(pulls), dtype=np.bool_)
    for first, end in runs(series.known):
        inside[first:end] = end - first >= _SHORTEST
    repeats = series.y[1:] == series.y[:-1]
    usually_moves = 2 * repeats.sum() < len(repeats)
    for first, last in runs(repeats):
        rows = slice(first, last + 1)
        if last + 1 - first >= _SHORTEST and np.mean(pulls[rows] ** 2) > 1:
            is_flagged = series.flagged[rows].sum() >= _FEWEST_FLAGGED
            inside[rows] |= is_flagged or (usually_moves and _is_frozen(series, rows))
    return inside


def _scan(pulls: Floats, persistence: Persistence) -> NDArray[np.int8]:
    """The side of each row's shift, or 0, by the scan statistic (Glaz, Naus and Wallenstein, 2001).

    The pulls of each shift that it finds are set to 0 in place.
    """
    count = len(pulls)
    sides, sums = np.zeros(count, np.int8), np.zeros(count + 1)
    if count < _SHORTEST:
        return sides
    steps = np.arange(np.log(count / _SHORTEST) / np.log(_WINDOW_RATIO) + 1)
    lengths = np.unique(np.minimum(_SHORTEST * _WINDOW_RATIO**steps, count).astype(np.int64))
    # Among very many windows, chance alone goes further.
    surplus = np.log(np.maximum(count / lengths / _USUAL_WINDOWS, 1))
    thresholds = np.sqrt(persistence.threshold**2 + 4 * surplus)
    limits = thresholds * lengths * np.exp(persistence.within_series(np.log(lengths)))
    for _ in range(_MOST_EVENTS):
        np.cumsum(pulls, out=sums[1:])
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
        pulls[min(first, window[0]) : max(end, sum(window))] = 0
    return sides


def _edges(sums: Floats, first: int, length: int) -> tuple[int, int]:
    """The most likely ends of a shift that this window lies on, by Page's (1954) cumulative sum."""
    end = first + length
    for _ in range(2):
        mean, middle = (sums[end] - sums[first]) / (end - first), (first + end) // 2
        gains = np.sign(mean) * (sums - mean / 2 * np.arange(len(sums)))
        first, end = int(gains[: middle + 1].argmin()), middle + 1 + int(gains[middle + 1 :].argmax())
    return first, end


def _is_frozen(series: Series, rows: slice) -> bool:
    """Whether the prediction moved by far more than the noise while the target did not move at all."""
    moved = np.std(series.predictions[rows]) > np.median(series.levels[rows])
    return bool(moved and series.y[rows][0] != 0)


def _reason(series: Series, rows: slice, ordered: Floats) -> int:
    """`ordered` holds all the targets of the series."""
    y, predictions, flagged = series.y[rows], series.predictions[rows], series.flagged[rows]
    own = np.bincount(series.reasons[rows][flagged], minlength=SHIFTED + 1) > flagged.sum() / 2
    value = np.median(y)
    if own[SENTINEL] and value:
        return SENTINEL
    if own[UNIT_SLIP]:
        return UNIT_SLIP
    if np.mean(y == value) > 0.5:
        # A cap holds the target only while more was expected; a stuck sensor holds it whatever comes.
        scores = (y - predictions) / series.levels[rows]
        comes_back = ordered.searchsorted(value, "right") - ordered.searchsorted(value) > len(y)
        is_capped = value > 0 and scores.max() < 2 and ((own[CAPPED] and comes_back) or scores[-1] > -3)
        # A frozen value is an ordinary reading, where a cap is a round number or one that comes back.
        return CAPPED if is_capped and (comes_back or float(f"{value:.2g}") == value) else STUCK
    is_flat = np.median(np.abs(y - value)) < np.median(np.abs(predictions - np.median(predictions))) / 5
    if own[CAPPED] or (is_flat and value < np.median(predictions)):
        return CAPPED if value > np.median(series.levels[rows]) else STUCK
    return SHIFTED
