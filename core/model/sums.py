"""Σⱼ wⱼ K(point, centreⱼ), with no matrix in memory.

Each point is summed alone and in a fixed order, so its bits do not depend on the batch that it came in.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from rsvr.core.common.arrays import Floats
from rsvr.core.common.jit import INLINED, jit
from rsvr.core.common.parallel import parallel_map
from rsvr.core.model.kernels import (
    EXPONENTIAL,
    GAUSSIAN,
    LINEAR,
    MATERN,
    TILE,
    Kernel,
    Reals,
    fill_row,
    profile,
    squared_distances,
    tasks,
)

_LANES = 8
_ALIGNMENT = 64  # bytes: a load across two cache lines counts twice
_REACH = {"gaussian": 7.8, "matern": 19.4, "exponential": 30.0}  # past these, a kernel is under 1e-13
_FARTHEST_SINGLE = 1e6


class KernelSum(NamedTuple):
    """The centres are sorted along one axis, so that a point visits only those within its reach."""

    code: int
    offset: float
    columns: Reals
    weights: Reals
    sharpness: Reals
    axis: int
    reach: float

    @classmethod
    def of(
        cls,
        kernel: Kernel,
        columns: Floats,
        weights: Floats,
        sharpness: Floats | None = None,
        precision: type[np.floating] = np.float64,
    ) -> "KernelSum":
        """`columns` holds one centre a column. `sharpness` multiplies each centre's r²."""
        sharpness = np.empty(0) if sharpness is None else sharpness
        if kernel.code == LINEAR or not len(weights):  # then the centres add up to one
            slopes = (columns @ weights).astype(precision)
            return cls(LINEAR, 0.0, slopes[None], slopes, slopes[:0], 0, np.inf)
        axis = int(spans_of(columns).argmax())
        # With further centres of no weight, no loop has a scalar tail.
        order = np.pad(np.argsort(columns[axis], kind="stable"), (0, -len(weights) % _LANES), "edge")
        weights = np.where(np.arange(len(order)) < len(weights), weights[order], 0)
        reach = _REACH.get(kernel.name, np.inf) / np.sqrt(np.clip(sharpness.min(initial=1), 1e-300, None))
        sharpness = sharpness[order] if len(sharpness) else sharpness
        arrays = [_aligned(each, precision) for each in (columns[:, order], weights, sharpness)]
        return cls(kernel.code, float(kernel.offset), arrays[0], arrays[1], arrays[2], axis, float(reach))

    def __call__(self, points: Floats) -> Floats:
        out, parts = np.zeros(len(points)), tasks(len(points), len(self.weights))
        if len(parts) == 1:
            _add_sums(*self, points, out)
        else:
            parallel_map(lambda rows: _add_sums(*self, points[rows], out[rows]), parts)
        return out


def spans_of(columns: Floats) -> Floats:
    """Of most of the centres along each axis, in widths."""
    return np.asarray(np.ptp(np.quantile(columns, [0.1, 0.9], axis=1), axis=0))


def _aligned(values: Floats, precision: type[np.floating]) -> Reals:
    buffer = np.empty(values.size + _ALIGNMENT, precision)
    first = -buffer.ctypes.data % _ALIGNMENT // buffer.itemsize
    aligned = buffer[first : first + values.size].reshape(values.shape)
    aligned[:] = values
    return aligned


@jit
def _add_sums(
    code: int,
    offset: float,
    columns: Reals,
    weights: Reals,
    sharpness: Reals,
    axis: int,
    reach: float,
    points: Floats,
    out: Floats,
) -> None:
    if code == LINEAR:
        for i in range(len(points)):
            for k in range(len(weights)):
                out[i] += points[i, k] * weights[k]
        return
    limit = _FARTHEST_SINGLE if weights.itemsize == 4 else np.inf
    rounded, windows = np.empty(points.shape, weights.dtype), np.empty((len(points), 2), np.int64)
    for i in range(len(points)):
        for k in range(points.shape[1]):
            rounded[i, k] = min(max(points[i, k], -limit), limit)
        windows[i, 0] = max(_lanes_below(columns, axis, points[i, axis] - reach) - _LANES, 0)
        windows[i, 1] = _lanes_below(columns, axis, points[i, axis] + reach)
    scratch = np.empty(min(len(weights), TILE), weights.dtype)
    for tile in range(0, len(weights), TILE):
        for i in range(len(points)):
            first, end = max(windows[i, 0], tile), min(windows[i, 1], tile + TILE)
            if first < end:
                out[i] += _sum(
                    code, offset, columns, weights, sharpness, rounded[i], first, scratch[: end - first]
                )


@register_jitable(**INLINED)  # type: ignore[untyped-decorator]
def _lanes_below(columns: Reals, axis: int, place: float) -> int:
    """The number of centres in the groups of `_LANES` that begin below this place, by bisection."""
    low, high = 0, len(columns[axis]) // _LANES
    if place > columns[axis, -1] or place < columns[axis, 0]:
        return 0 if place < columns[axis, 0] else len(columns[axis])
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if columns[axis, middle * _LANES] <= place else (low, middle)
    return low * _LANES


@register_jitable(**INLINED)  # type: ignore[untyped-decorator]
def _sum(
    code: int,
    offset: float,
    columns: Reals,
    weights: Reals,
    sharpness: Reals,
    point: Reals,
    first: int,
    values: Reals,
) -> float:
    """Over as many centres from `first` on as `values` has room for."""
    weights, sharpness, total = weights[first:], sharpness[first:], values.dtype.type(0)
    if code > EXPONENTIAL:
        fill_row(code, offset, point, columns, first, values)
        for j in range(len(values)):
            total += weights[j] * values[j]
        return float(total)
    squared_distances(point, columns, first, values)
    for j in range(len(values) if len(sharpness) else 0):
        values[j] *= sharpness[j]
    # Each loop vectorises only if its kernel is a constant.
    if code == GAUSSIAN:
        for j in range(len(values)):
            total += weights[j] * profile(GAUSSIAN, values[j])
    elif code == MATERN:
        for j in range(len(values)):
            total += weights[j] * profile(MATERN, values[j])
    else:
        for j in range(len(values)):
            total += weights[j] * profile(EXPONENTIAL, values[j])
    return float(total)
