"""SMO's compiled inner loop, on one working set.

A row's residual r is its target less the current fit. Raising its coefficient pays at the rate r - rise, and
lowering it at the rate fall - r, where `rise` and `fall` are ±ε, or infinite at a bound. A step moves weight
from one row to another: the first has the highest rate, and the second gives the largest gain with it (Fan,
Chen and Lin, 2005).

A search for the best row does not vectorise, but a maximum of integers does. So each search ranks tickets: a
score's leading bits, followed by the row's index.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from rsvr.core.arrays import Floats, Mask
from rsvr.core.jit import OPTIONS, jit
from rsvr.core.kernels import Reals, fill_row

MAX_ROWS = 1 << 13
_INDEX_BITS = MAX_ROWS - 1
_LEAST_CURVATURE = 1e-12  # for repeated rows, and for kernels that are not positive definite

inlined = register_jitable(**OPTIONS)


@inlined  # type: ignore[untyped-decorator]
def _ticket(score: Any, index: int) -> np.int32:
    """Ordered as the scores are, where they are positive."""
    return np.int32((np.float32(score).view(np.int32) & ~_INDEX_BITS) | index)


@inlined  # type: ignore[untyped-decorator]
def _thresholds(coefficient: float, bound: float, epsilon: float) -> tuple[float, float]:
    rise = np.inf if coefficient >= bound else epsilon if coefficient >= 0 else -epsilon
    fall = -np.inf if coefficient <= -bound else -epsilon if coefficient <= 0 else epsilon
    return rise, fall


@jit
def thresholds(coefficients: Floats, bounds: Floats, epsilon: float) -> tuple[Floats, Floats]:
    """Each row's `rise` and `fall`."""
    rise, fall = np.empty(len(bounds)), np.empty(len(bounds))
    for k in range(len(bounds)):
        rise[k], fall[k] = _thresholds(coefficients[k], bounds[k], epsilon)
    return rise, fall


@jit
def take_steps(
    code: int,
    offset: float,
    points: Reals,
    columns: Reals,
    cache: Reals,
    cached: Mask,
    diagonal: Reals,
    residuals: Reals,
    rise: Reals,
    fall: Reals,
    coefficients: Floats,
    bounds: Floats,
    epsilon: float,
    tolerance: float,
    limit: int,
    omega: float,
) -> tuple[int, float]:
    """Step until the gap is under `tolerance`, or `limit` times. Gives the steps taken and the gap."""
    real = residuals.dtype.type
    size, least = len(residuals), real(_LEAST_CURVATURE)
    i, gap = 0, np.inf
    for k in range(size):
        if residuals[k] - rise[k] > residuals[i] - rise[i]:
            i = k
    for steps in range(limit):
        if not cached[i]:
            fill_row(code, offset, points[i], columns, 0, cache[i, : len(points)])
            cache[i, i], cached[i] = diagonal[i], True
        rate, own = residuals[i] - rise[i], diagonal[i]
        best, widest = np.int32(0), np.int32(0)
        for k in range(size):
            lead = rate - (residuals[k] - fall[k])
            curvature = max(own + diagonal[k] - real(2) * cache[i, k], least)
            best = max(best, _ticket(lead * abs(lead) / curvature, k))
            widest = max(widest, np.float32(lead).view(np.int32))
        j, gap = best & _INDEX_BITS, float(np.int32(widest).view(np.float32))
        if not gap >= tolerance:
            return steps, gap
        if not cached[j]:
            fill_row(code, offset, points[j], columns, 0, cache[j, : len(points)])
            cache[j, j], cached[j] = diagonal[j], True

        ceiling = 0.0 if coefficients[i] < 0 < epsilon else bounds[i]
        floor = 0.0 if coefficients[j] > 0 < epsilon else -bounds[j]
        room_i, room_j = ceiling - coefficients[i], coefficients[j] - floor
        curvature = max(own + diagonal[j] - real(2) * cache[i, j], least)
        step = min(omega * (rate - (residuals[j] - fall[j])) / curvature, room_i, room_j)
        coefficients[i] = ceiling if step == room_i else coefficients[i] + step
        coefficients[j] = floor if step == room_j else coefficients[j] - step
        rise[i], fall[i] = _thresholds(coefficients[i], bounds[i], epsilon)
        rise[j], fall[j] = _thresholds(coefficients[j], bounds[j], epsilon)

        # Row j can rise again, so rates measured from its own have a positive maximum.
        moved = real(step)
        level = residuals[j] - moved * (cache[i, j] - cache[j, j]) - rise[j]
        best = np.int32(j)
        for k in range(size):
            residuals[k] -= moved * (cache[i, k] - cache[j, k])
            best = max(best, _ticket(residuals[k] - rise[k] - level, k))
        i = best & _INDEX_BITS
    return limit, gap


@jit
def subtract_rows(
    code: int, offset: float, sources: Reals, amounts: Floats, columns: Reals, first: int, residuals: Floats
) -> None:
    """residuals[j] -= Σᵢ amountᵢ K(sourceᵢ, columns[:, first + j]), summed in double precision."""
    values = np.empty(512, columns.dtype)
    for start in range(0, len(residuals), len(values)):
        tile = residuals[start : start + len(values)]
        for i in range(len(sources)):
            fill_row(code, offset, sources[i], columns, first + start, values[: len(tile)])
            amount = amounts[i]
            for j in range(len(tile)):
                tile[j] -= amount * values[j]


@jit
def self_similarity(code: int, offset: float, points: Reals) -> Reals:
    """K(x, x) for each point."""
    out = np.empty(len(points), points.dtype)
    for i in range(len(points)):
        fill_row(code, offset, points[i], points[i].reshape(-1, 1), 0, out[i : i + 1])
    return out
