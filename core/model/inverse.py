"""Reads a model of one number feature backwards: from a target to the feature's value."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.common.errors import InputError
from rsvr.core.common.parallel import blocks, parallel_map
from rsvr.core.common.wording import listing
from rsvr.core.model.scoring import Scorer

# Past the training range, as shares of its width.
_VALUE_REACH, _BOUND_REACH = 0.25, 4.0
_DECADES = 100  # a range of this ratio is one of dilutions, which never come to zero
_STEPS, _STEPS_OUTSIDE = 1000, 100
_BLOCK_TARGETS = 20_000  # the search holds dozens of arrays of this length
_ROUNDING = 1e-5  # of the curve's rise: single precision blurs it by less


class Inverse(NamedTuple):
    values: Floats
    """NaN where the curve never takes the target, and then so are the bounds."""
    lower: Floats
    """NaN also where the interval is open on that side, as it is near a plateau."""
    upper: Floats


def invert(scorer: Scorer, targets: Floats, interval: float = 0.9) -> Inverse:
    """The bounds are the values around each answer whose prediction interval still holds the target."""
    encoding = scorer.encoding
    if [column.kind for column in encoding.columns] != ["number"]:
        raise InputError(
            "Only a model of one number feature can be read backwards, "
            f"but this one takes {listing([f'{each.name} ({each.kind})' for each in encoding.columns])}."
        )
    if np.isinf(targets).any():
        raise InputError("Each 'target' must be a finite number.")

    def curve(x: Floats) -> Floats:
        return scorer.function.predict(encoding.encode_values([x]).X)

    def band(x: Floats) -> tuple[Floats, Floats]:
        prediction = scorer.predict(encoding.encode_values([x]), interval)
        return np.asarray(prediction.lower), np.asarray(prediction.upper)

    def miss(x: Floats, target: Floats) -> Floats:
        lower, upper = band(x)
        return np.maximum(lower - target, target - upper)

    low, high = _training_range(scorer)
    distinct, positions = np.unique(targets, return_inverse=True)
    grid = _grid(low, high)
    heights, (floors, ceilings) = curve(grid), band(grid)
    outside = np.maximum(low - grid, grid - high) / (high - low or 1.0)
    are_dilutions = high >= _DECADES * low > 0
    near = (outside <= _VALUE_REACH) & (grid >= (low / 10 if are_dilutions else -np.inf))
    brackets = np.full((2, len(distinct)), np.nan)
    for reach in (outside <= 0, near):  # A place past the data counts only if there is none among them.
        left = np.isnan(brackets[0])
        brackets[:, left] = _locate(grid[reach], heights[reach], distinct[left])
    values = _solve(lambda x, target: curve(x) - target, brackets, distinct)
    lower = _solve(miss, -_edge(-grid[::-1], floors[::-1], ceilings[::-1], -values, distinct), distinct)
    upper = _solve(miss, _edge(grid, floors, ceilings, values, distinct), distinct)
    if are_dilutions:
        lower = np.where(np.isnan(values), np.nan, np.fmax(lower, 0))
    return Inverse(values[positions], lower[positions], upper[positions])


def _training_range(scorer: Scorer) -> tuple[float, float]:
    domain, forecast = scorer.judge.domain, scorer.judge.forecast
    if len(place := np.flatnonzero(domain.columns == 0)):
        return float(domain.low[place[0]]), float(domain.high[place[0]])
    if forecast is None or forecast.clock is None:
        raise InputError("The model does not hold its feature's range, so it cannot be read backwards.")
    # The feature is the log's time too, and the horizon is 0 among the training rows.
    times = forecast.horizon.knots[forecast.horizon.values == 0]
    return float(times.min()), float(times.max())


def _grid(low: float, high: float) -> Floats:
    """Even steps, and steps of even ratio on each side of zero, so that no decade is passed over."""
    width, largest = high - low, max(abs(low), abs(high)) or 1.0
    ratios = np.geomspace(low / 10 if low > 0 else largest * 1e-12, largest, _STEPS)
    ratios = np.r_[-ratios, 0, ratios]
    outside = width * np.r_[np.geomspace(1e-4, _BOUND_REACH, _STEPS_OUTSIDE), 0.999 * _VALUE_REACH]
    within = ratios[(ratios > low - width) & (ratios < high)]
    return np.unique(np.r_[low - outside, np.linspace(low, high, _STEPS), within, high + outside])


def _locate(grid: Floats, heights: Floats, targets: Floats) -> Floats:
    """The grid points on either side of each target's one place."""
    # Each point, and each step between two, takes the targets in an open range.
    lows, highs = np.empty((2, 2 * len(grid) - 1))
    lows[::2], highs[::2] = np.nextafter(heights, -np.inf), np.nextafter(heights, np.inf)
    lows[1::2], highs[1::2] = np.minimum(heights[:-1], heights[1:]), np.maximum(heights[:-1], heights[1:])
    places = np.flatnonzero(lows < highs)

    def passed(ends: Floats, side: Literal["left", "right"]) -> Indices:
        """For each target, how many of these ends lie below it, and the sum of their places."""
        order = places[np.argsort(ends[places])]
        count = np.searchsorted(ends[order], targets, side)
        return np.array([count, np.r_[0, np.cumsum(order)][count]])

    counts, found = passed(lows, "left") - passed(highs, "right")
    for each in np.flatnonzero(counts > 1):
        own = np.flatnonzero((lows < targets[each]) & (targets[each] < highs))
        _require_one_place(grid, heights, slice(own[0] // 2, (own[-1] + 3) // 2), targets[each])
        found[each] = own[0]
    return np.where(counts > 0, grid[np.array([found // 2, (found + 1) // 2])], np.nan)


def _require_one_place(grid: Floats, heights: Floats, span: slice, target: float) -> None:
    """Crossings that rounding alone sets apart are one."""
    first, last, between = grid[span][0], grid[span][-1], heights[span][1:-1]
    are_apart = last - first > 3 * np.ptp(grid) / _STEPS
    if are_apart or (abs(between - target) > _ROUNDING * np.ptp(heights)).any():
        raise InputError(
            f"The model takes the target {target:.6g} in several places, from about {first:.3g} to about "
            f"{last:.3g}. The curve is level there, or turns back; the option monotone rules out the latter."
        )


def _edge(grid: Floats, floors: Floats, ceilings: Floats, values: Floats, targets: Floats) -> Floats:
    """Above each value, two points between which the band first lets go of its target."""
    starts, ends = np.searchsorted(grid, values, "right"), np.empty(len(values), dtype=np.int64)
    order = np.argsort(starts)
    distinct, firsts = np.unique(starts[order], return_index=True)
    for start, own in zip(distinct, np.split(order, firsts)[1:], strict=True):
        under = np.searchsorted(np.maximum.accumulate(floors[start:]), targets[own], "right")
        over = np.searchsorted(-np.minimum.accumulate(ceilings[start:]), -targets[own], "right")
        ends[own] = start + np.minimum(under, over)
    brackets = [np.maximum(grid[ends - 1], values), grid.take(ends, mode="clip")]
    return np.where(ends < len(grid), brackets, np.nan)


def _solve(gap: Callable[[Floats, Floats], Floats], brackets: Floats, targets: Floats) -> Floats:
    """The root in each bracket. Where rounding leaves it with no change of sign, the end that is nearer."""
    from scipy.optimize.elementwise import find_root  # slow to import, and most programs never need it

    (roots, _), brackets = brackets.copy(), np.sort(brackets, axis=0)
    unsolved = np.flatnonzero(brackets[0] < brackets[1])

    def solve(block: slice) -> None:
        wide = unsolved[block]
        found = find_root(gap, tuple(brackets[:, wide]), args=(targets[wide],), tolerances={"xrtol": 1e-9})
        nearer = np.where(np.abs(found.f_bracket[0]) <= np.abs(found.f_bracket[1]), *found.bracket)
        roots[wide] = np.where(found.success, found.x, nearer)

    parallel_map(solve, blocks(len(unsolved), _BLOCK_TARGETS))
    return np.asarray(roots)
