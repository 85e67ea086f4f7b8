"""SMO's compiled inner loop, on one working set.

A row's residual r is its target less the current fit. Raising its coefficient pays at the rate r - rise, and
lowering it at the rate fall - r, where `rise` and `fall` are ±ε, or infinite at a bound. A step moves weight
from one row to another: the first has the highest rate, and the second gives the largest gain with it (Fan,
Chen and Lin, 2005).

A search for the best row does not vectorise, but a maximum of integers does. So each search ranks tickets: a
score's leading bits, followed by the row's index.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from rsvr.core.common.arrays import Floats, Mask
from rsvr.core.common.jit import OPTIONS, jit
from rsvr.core.model.kernels import Reals, fill_row

MAX_ROWS = 1 << 13
_INDEX_BITS = MAX_ROWS - 1
START: Any = np.int64(0)  # for a plain 0, numba would compile `fill_row` once more
_LEAST_CURVATURE = 1e-12  # for repeated rows, and for kernels that are not positive definite
_OVERSHOOT = 1.4  # any factor under 2 descends; this one saves up to a third of the steps


class WorkingSet(NamedTuple):
    """The vectors may be longer than `points`; the kernel is 0 in the further slots."""

    code: int
    offset: float
    points: Reals
    columns: Reals
    cache: Reals
    """The kernel matrix, whose rows are filled when they are first needed."""
    cached: Mask
    diagonal: Reals
    residuals: Reals
    rise: Reals
    fall: Reals
    coefficients: Floats
    bounds: Floats
    epsilon: float


@register_jitable(**OPTIONS)  # type: ignore[untyped-decorator]
def _ticket(score: Any, index: int) -> np.int32:
    """Ordered as the scores are, where they are positive."""
    return np.int32((np.float32(score).view(np.int32) & ~_INDEX_BITS) | index)


@register_jitable(**OPTIONS)  # type: ignore[untyped-decorator]
def _thresholds(coefficient: float, bound: float, epsilon: float) -> tuple[float, float]:
    rise = np.inf if coefficient >= bound else epsilon if coefficient >= 0 else -epsilon
    fall = -np.inf if coefficient <= -bound else -epsilon if coefficient <= 0 else epsilon
    return rise, fall


@register_jitable(**OPTIONS)  # type: ignore[untyped-decorator]
def _cache_row(rows: WorkingSet, i: int) -> None:
    row, count = rows.cache[i], len(rows.points)
    row[count if i < count else 0 :] = 0
    if i < count:
        fill_row(rows.code, rows.offset, rows.points[i], rows.columns, START, row[:count])
    row[i], rows.cached[i] = rows.diagonal[i], True


@jit
def thresholds(coefficients: Floats, bounds: Floats, epsilon: float) -> tuple[Floats, Floats]:
    """Each row's `rise` and `fall`."""
    rise, fall = np.empty(len(bounds)), np.empty(len(bounds))
    for k in range(len(bounds)):
        rise[k], fall[k] = _thresholds(coefficients[k], bounds[k], epsilon)
    return rise, fall


@jit
def take_steps(rows: WorkingSet, tolerance: float, limit: int) -> int:
    """Step until the gap is under `tolerance`, or `limit` times, and give the number of steps."""
    residuals, rise, fall, diagonal, cache = rows.residuals, rows.rise, rows.fall, rows.diagonal, rows.cache
    coefficients, bounds, epsilon = rows.coefficients, rows.bounds, rows.epsilon
    real, size = residuals.dtype.type, len(residuals)
    least = real(_LEAST_CURVATURE)
    i = 0
    for k in range(size):
        if residuals[k] - rise[k] > residuals[i] - rise[i]:
            i = k
    for steps in range(limit):
        if not rows.cached[i]:
            _cache_row(rows, i)
        rate, own = residuals[i] - rise[i], diagonal[i]
        best, widest = np.int32(0), np.int32(0)
        for k in range(size):
            lead = rate - (residuals[k] - fall[k])
            curvature = max(own + diagonal[k] - real(2) * cache[i, k], least)
            best = max(best, _ticket(lead * abs(lead) / curvature, k))
            widest = max(widest, np.float32(lead).view(np.int32))
        if not np.int32(widest).view(np.float32) >= tolerance:
            return steps
        j = int(best & _INDEX_BITS)
        if not rows.cached[j]:
            _cache_row(rows, j)

        # A step ends at a bound, and at zero, where the rates jump by 2ε.
        ceiling = 0.0 if coefficients[i] < 0 < epsilon else bounds[i]
        floor = 0.0 if coefficients[j] > 0 < epsilon else -bounds[j]
        room_i, room_j = ceiling - coefficients[i], coefficients[j] - floor
        curvature = max(own + diagonal[j] - real(2) * cache[i, j], least)
        step = min(_OVERSHOOT * (rate - (residuals[j] - fall[j])) / curvature, room_i, room_j)
        coefficients[i] = ceiling if step == room_i else coefficients[i] + step
        coefficients[j] = floor if step == room_j else coefficients[j] - step
        rise[i], fall[i] = _thresholds(coefficients[i], bounds[i], epsilon)
        rise[j], fall[j] = _thresholds(coefficients[j], bounds[j], epsilon)

        # Row j can rise again, so the best rate, measured from its own, is not negative.
        moved = real(step)
        level = residuals[j] - moved * (cache[i, j] - cache[j, j]) - rise[j]
        best = np.int32(j)
        for k in range(size):
            residuals[k] -= moved * (cache[i, k] - cache[j, k])
            best = max(best, _ticket(residuals[k] - rise[k] - level, k))
        i = int(best & _INDEX_BITS)
    return limit
