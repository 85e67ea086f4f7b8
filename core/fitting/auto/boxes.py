"""The search for boxes in the features that are full of suspects, with one gain and one price."""

from collections.abc import Iterator
from dataclasses import replace
from math import log

import numpy as np
from scipy.special import gammaln

from rsvr.core.common.arrays import LARGEST, Floats, Indices, Mask
from rsvr.core.common.jit import jit
from rsvr.core.model.inputs import Region

_PURITY, _LAST_PRICE = 0.8, 0.6
_FEWEST_PARTED = 20
_MOST_BOXES, _MOST_EDGES = 20, 4
_SURROUNDINGS = 3  # times the rows in the box
_LEAST_ODDS = 4.0  # in log likelihood, beyond the price of choosing the box
_CROWDED_ODDS = 15.0  # times the share of suspects elsewhere: where faults abound, a crowd is likelier theirs
_MOST_SETTINGS = 3  # of a design's factor; along one of more, the curve speaks for or against a cell
_CLOSEST_AGREEMENT = 10.0


def real_boxes(
    values: Floats, errors: Floats, suspects: Mask, sound: Mask, may_be_a_design: bool
) -> Iterator[tuple[Region, Mask]]:
    """Each with the suspects inside it. `values` has a row for each feature. Other rows have no say."""
    suspects = suspects.copy()
    orders = np.argsort(values) if suspects.sum() >= 2 else None
    for _ in range(_MOST_BOXES if len(values) else 0):
        if orders is None or suspects.sum() < 2:
            return
        low, high = _densest_box(values, orders, suspects, sound)
        edged = np.flatnonzero((low > -LARGEST) | (high < LARGEST))
        box = Region(edged, low[edged], high[edged])
        inside = box.contains(values.T)
        is_a_cell = may_be_a_design and _is_a_cell(values, edged, inside)
        agreement = _agreement(errors[inside & suspects], errors[~inside & suspects]) if is_a_cell else 0.0
        if not len(edged) or not _is_beyond_chance(values, edged, inside, suspects, sound, agreement):
            return
        yield box, inside & suspects
        suspects &= ~inside


def _is_a_cell(values: Floats, edged: Indices, inside: Mask) -> bool:
    """Of a design. A standard that was badly made has replicates too, so cells amid a series do not count."""
    for factor in values[edged]:
        settings = np.unique(factor)
        if len(settings) > _MOST_SETTINGS or not np.isin(factor[inside], settings[[0, -1]]).any():
            return False
    return True


def _agreement(errors: Floats, others: Floats) -> float:
    """The gain in log likelihood if a cell's rows all miss by one amount, which other suspects do not."""
    if len(errors) < 2:
        return 0.0
    size, scatter = np.abs(errors).min(), np.ptp(errors) + 1e-300
    rarity = (len(others) + _CLOSEST_AGREEMENT) / (np.sum(np.abs(others) > size / 2) + 1)
    return (len(errors) - 1) * log(np.clip(min(size / scatter, rarity), 1, _CLOSEST_AGREEMENT))


def _densest_box(values: Floats, orders: Indices, suspects: Mask, sound: Mask) -> tuple[Floats, Floats]:
    """Coordinate ascent on the suspects that a box holds, less a price for each row, which then rises."""
    low, high = np.full(len(values), -LARGEST), np.full(len(values), LARGEST)
    share = suspects.sum() / (suspects.sum() + sound.sum())
    for price in (min(2 * share, 0.5), min(0.25 + share, 0.5)):
        _ascend(values, orders, suspects - price * (suspects | sound), low, high)
    gains = suspects - _LAST_PRICE * (suspects | sound)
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


def _is_beyond_chance(
    values: Floats, edged: Indices, inside: Mask, suspects: Mask, sound: Mask, agreement: float
) -> bool:
    """Chance must not explain the box, though it is the best of all that could have been drawn."""
    hits, misses = int((inside & suspects).sum()), int((inside & sound).sum())
    if hits < max(_PURITY * (hits + misses), 2):
        return False
    others = np.flatnonzero(~inside & (suspects | sound))
    distances = np.zeros(len(others))
    price = _LEAST_ODDS + _CROWDED_ODDS * suspects[others].sum() / max(len(others), 1)
    for k in edged:
        distinct, ranks = np.unique(values[k], return_inverse=True)
        beyond = np.maximum(ranks[inside].min() - ranks[others], ranks[others] - ranks[inside].max())
        distances = np.maximum(distances, beyond / len(distinct))
        is_two_sided = ranks[inside].min() > 0 and ranks[inside].max() < len(distinct) - 1
        price += log(2 * len(values) * len(distinct) * (min(len(distinct), hits) if is_two_sided else 1))
    around = others[np.argsort(distances, kind="stable")[: max(_SURROUNDINGS * hits, 30)]]
    overall, nearby = (_fisher_log_chance(hits, misses, suspects[rows]) for rows in (others, around))
    return bool(agreement - overall > price and agreement - nearby > price / 2)


def _fisher_log_chance(hits: int, misses: int, outside: Mask) -> float:
    """Fisher's exact test: that a box of this many rows holds so many of the suspects, or more."""
    drawn, suspects = hits + misses, hits + int(outside.sum())
    rows, counts = drawn + len(outside), np.arange(hits, min(drawn, suspects) + 1)
    ways = _log_choose(suspects, counts) + _log_choose(rows - suspects, drawn - counts)
    return float(np.logaddexp.reduce(ways) - _log_choose(rows, drawn))


def _log_choose(count: int, chosen: Indices | int) -> Floats:
    return np.asarray(gammaln(count + 1) - gammaln(chosen + 1) - gammaln(count - chosen + 1))
