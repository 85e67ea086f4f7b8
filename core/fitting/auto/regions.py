"""A row is wrong only if sound rows like it say so.

So a box in the features that holds hardly any but distrusted rows, all on one side of the curve and beyond
chance, is real: a closed day, an evening peak, a step, a separate cluster.
"""

from dataclasses import replace
from math import log
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from rsvr.core.common.arrays import LARGEST, Floats, Indices, Mask, unbroken
from rsvr.core.common.jit import jit
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.inputs import Region

_PURITY, _LAST_PRICE = 0.8, 0.6
_FEWEST_PARTED = 20
_MOST_REGIONS, _MOST_EDGES = 6, 4
_SURROUNDINGS = 3  # times the rows in the box
_LEAST_ODDS = 4.0  # in log likelihood, beyond the price of choosing the box
_RETURNS = 3  # in a log, neighbours share their faults, so a region must fill up this many separate times


class Found(NamedTuple):
    region: Region
    rows: Mask
    """The suspects inside it."""


def find_regions(sample: Sample, columns: Indices, suspects: Mask, trusted: Mask) -> list[Found]:
    """`suspects` are the distrusted rows on one side. Rows that are neither have no say."""
    X, task, found = sample.X, sample.task, list[Found]()
    if suspects.sum() < 2 or not len(columns):
        return found
    values = settings(sample, columns)
    orders, suspects = np.argsort(values), suspects.copy()
    for _ in range(_MOST_REGIONS):
        low, high = _densest_box(values, orders, suspects, trusted)
        edged = np.flatnonzero((low > -LARGEST) | (high < LARGEST))
        region = Region(columns[edged], low[edged], high[edged])
        inside = region.contains(X)
        if not len(edged) or not _is_beyond_chance(values, edged, inside, suspects, trusted):
            break
        is_setting = all(columns[k] not in task.calendar and len(np.unique(values[k])) <= 2 for k in edged)
        if task.time is None or is_setting or _returns(sample, inside & suspects, trusted) >= _RETURNS:
            found.append(Found(region, inside & suspects))
        suspects &= ~inside
    return found


def settings(sample: Sample, columns: Indices) -> Floats:
    """Those columns as rows. The calendar is rounded, so that no edge parts the rows of one phase."""
    values, is_cycle = np.ascontiguousarray(sample.X.T[columns]), np.isin(columns, sample.task.calendar)
    values[is_cycle] = values[is_cycle].round(6)
    return values


def distinct(regions: list[Region], X: Floats) -> tuple[Region, ...]:
    """The first of those that hold the same rows."""
    by_rows: dict[bytes, Region] = {}
    for region in regions:
        by_rows.setdefault(region.contains(X).tobytes(), region)
    return tuple(by_rows.values())


def _densest_box(values: Floats, orders: Indices, suspects: Mask, trusted: Mask) -> tuple[Floats, Floats]:
    """Coordinate ascent on the suspects that a box holds, less a price for each row, which then rises."""
    low, high = np.full(len(values), -LARGEST), np.full(len(values), LARGEST)
    share = suspects.sum() / (suspects.sum() + trusted.sum())
    for price in (min(2 * share, 0.5), min(0.25 + share, 0.5)):
        _ascend(values, orders, suspects - price * (suspects | trusted), low, high)
    gains = suspects - _LAST_PRICE * (suspects | trusted)
    wide = Region(np.arange(len(low)), low.copy(), high.copy())
    _ascend(values, orders, gains, low, high)
    held = values[:, wide.contains(values.T) & suspects]
    if held.shape[1] >= _FEWEST_PARTED and not (replace(wide, low=low, high=high).contains(held.T)).any():
        # It held clusters far apart, as noon and midnight are, which no one move could part.
        low, high, k = wide.low, wide.high, np.argmax(held.std(axis=1) / (values.std(axis=1) + 1e-300))
        low[k] = held[k].mean()
        _ascend(values, orders, gains, low, high)
    return low, high


@jit
def _ascend(values: Floats, orders: Indices, gains: Floats, low: Floats, high: Floats) -> None:
    width, count = values.shape
    for _ in range(2 * _MOST_EDGES):
        barriers, edges, total = np.zeros(count, np.int64), 0, 0.0
        for k in range(width):
            if low[k] > -LARGEST or high[k] < LARGEST:
                edges += 1
                for i in range(count):
                    barriers[i] += not low[k] < values[k, i] <= high[k]
        for i in range(count):
            total += gains[i] * (barriers[i] == 0)
        best, chosen, ends = 1e-9, -1, (0.0, 0.0)
        for k in range(width):
            is_edged = low[k] > -LARGEST or high[k] < LARGEST
            if is_edged or edges < _MOST_EDGES:
                gain, bottom, top = _best_interval(values[k], orders[k], gains, barriers, low[k], high[k])
                gain += _edge_price(low[k], high[k]) - total
                if gain > best:
                    best, chosen, ends = gain, k, (bottom, top)
        if chosen < 0:
            return
        low[chosen], high[chosen] = ends


@jit
def _edge_price(low: float, high: float) -> float:
    return 0.45 * (low > -LARGEST) + 0.45 * (high < LARGEST)


@jit
def _best_interval(
    values: Floats, order: Indices, gains: Floats, barriers: Indices, low: float, high: float
) -> tuple[float, float, float]:
    """Kadane's algorithm, over the rows that no other feature keeps out. Edges lie midway between values."""
    best, ends = -np.inf, (-LARGEST, LARGEST)
    running, bottom, previous = 0.0, -LARGEST, np.nan
    for i in order:
        if barriers[i] > (not low < values[i] <= high):
            continue
        if values[i] > previous:
            edge = previous / 2 + values[i] / 2
            if running - _edge_price(-LARGEST, edge) > best:
                best, ends = running - _edge_price(-LARGEST, edge), (bottom, edge)
            if running < -_edge_price(edge, LARGEST):
                running, bottom = -_edge_price(edge, LARGEST), edge
        running, previous = running + gains[i], values[i]
    return (running, bottom, LARGEST) if running >= best else (best, ends[0], ends[1])


def _is_beyond_chance(values: Floats, edged: Indices, inside: Mask, suspects: Mask, trusted: Mask) -> bool:
    """Chance must not explain the box, though it is the best of all that could have been drawn."""
    hits, misses = int((inside & suspects).sum()), int((inside & trusted).sum())
    if hits < max(_PURITY * (hits + misses), 2):
        return False
    others = np.flatnonzero(~inside & (suspects | trusted))
    distances, price = np.zeros(len(others)), _LEAST_ODDS
    for k in edged:
        distinct, ranks = np.unique(values[k], return_inverse=True)
        beyond = np.maximum(ranks[inside].min() - ranks[others], ranks[others] - ranks[inside].max())
        distances = np.maximum(distances, beyond / len(distinct))
        is_two_sided = ranks[inside].min() > 0 and ranks[inside].max() < len(distinct) - 1
        price += log(2 * len(values) * len(distinct) * (min(len(distinct), hits) if is_two_sided else 1))
    around = others[np.argsort(distances, kind="stable")[: max(_SURROUNDINGS * hits, 30)]]
    overall, nearby = (_fisher_log_chance(hits, misses, suspects[rows]) for rows in (others, around))
    return bool(-overall > price and -nearby > price / 2)


def _fisher_log_chance(hits: int, misses: int, outside: Mask) -> float:
    """Fisher's exact test: that a box of this many rows holds so many of the suspects, or more."""
    drawn, suspects = hits + misses, hits + int(outside.sum())
    rows, counts = drawn + len(outside), np.arange(hits, min(drawn, suspects) + 1)
    ways = _log_choose(suspects, counts) + _log_choose(rows - suspects, drawn - counts)
    return float(np.logaddexp.reduce(ways) - _log_choose(rows, drawn))


def _log_choose(count: int, chosen: Indices | int) -> Floats:
    return np.asarray(gammaln(count + 1) - gammaln(chosen + 1) - gammaln(count - chosen + 1))


def _returns(sample: Sample, rows: Mask, trusted: Mask) -> int:
    """How many runs the rows form, between trusted ones. Those of several machines at one time are one."""
    runs = unbroken(np.cumsum(trusted)[rows], np.flatnonzero(rows))
    if sample.task.series is None:
        return len(runs)
    own = (each for run in runs for each in unbroken(sample.X[run, sample.task.series], run))
    starts, ends = np.array(sorted(tuple(sample.X[run[[0, -1]], sample.task.time]) for run in own)).T
    return 1 + int(np.sum(starts[1:] > np.maximum.accumulate(ends)[:-1]))
