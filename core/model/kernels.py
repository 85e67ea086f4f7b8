"""The kernels, and the compiled loops that evaluate them.

Points arrive centred and divided by their widths. With r the distance between two points, and s their
inner product:

    gaussian      exp(-r² / 2)
    matern        (1 + √3 r) exp(-√3 r)
    exponential   exp(-r)
    bspline       the product over features of B₃(uⱼ) / B₃(0), with u the difference
    tanh          tanh(s + offset)
    linear        s
"""

from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from rsvr.core.common.arrays import Floats
from rsvr.core.common.elementary import decay
from rsvr.core.common.jit import INLINED, jit
from rsvr.core.common.parallel import blocks, parallel_map
from rsvr.core.model.kinds import KernelName

Reals = NDArray[np.floating[Any]]

_NAMES: tuple[KernelName, ...] = get_args(KernelName)
# In the order of KernelName, which begins with the kernels that are functions of distance.
GAUSSIAN, MATERN, EXPONENTIAL, BSPLINE, TANH, LINEAR = range(len(_NAMES))

TILE = 512  # centres at a time: their values stay in the first-level cache
_ENTRIES_PER_TASK = 400_000  # less than this is done before a second thread wakes


@dataclass(frozen=True)
class Kernel:
    name: KernelName
    offset: float = 0.0

    @property
    def code(self) -> int:
        """How the compiled loops know this kernel."""
        return _NAMES.index(self.name)

    def matrix(self, points: Floats, centres: Floats) -> Floats:
        """K(pointᵢ, centreⱼ), points by centres."""
        points, columns = np.ascontiguousarray(points), np.ascontiguousarray(centres.T)
        out = np.empty((len(points), len(centres)))
        parallel_map(
            lambda rows: _fill_matrix(self.code, self.offset, points[rows], columns, out[rows]),
            tasks(len(points), len(centres)),
        )
        return out

    def diagonal(self, points: Floats) -> Floats:
        """K(point, point), for the linear kernel and those of distance."""
        return np.einsum("ij,ij->i", points, points) if self.name == "linear" else np.ones(len(points))


def tasks(points: int, centres: int) -> list[slice]:
    return blocks(points, max(_ENTRIES_PER_TASK // max(centres, 1), points // 16, 1))


@register_jitable(**INLINED)  # type: ignore[untyped-decorator]
def squared_distances(point: Reals, columns: Reals, first: int, out: Reals) -> None:
    features, last = len(point), first + len(out)
    out[:] = 0
    for k in range(0, features - 3, 4):  # four features a pass spare loads and stores of `out`
        p0, p1, p2, p3 = point[k], point[k + 1], point[k + 2], point[k + 3]
        c0, c1 = columns[k, first:last], columns[k + 1, first:last]
        c2, c3 = columns[k + 2, first:last], columns[k + 3, first:last]
        for j in range(len(out)):
            u0, u1, u2, u3 = p0 - c0[j], p1 - c1[j], p2 - c2[j], p3 - c3[j]
            out[j] += u0 * u0 + u1 * u1 + u2 * u2 + u3 * u3
    if features % 4 >= 2:
        k = features - features % 4
        p0, p1, c0, c1 = point[k], point[k + 1], columns[k, first:last], columns[k + 1, first:last]
        for j in range(len(out)):
            u0, u1 = p0 - c0[j], p1 - c1[j]
            out[j] += u0 * u0 + u1 * u1
    if features % 2:
        p0, c0 = point[-1], columns[features - 1, first:last]
        for j in range(len(out)):
            out[j] += (p0 - c0[j]) * (p0 - c0[j])


@register_jitable(**INLINED)  # type: ignore[untyped-decorator]
def profile(code: int, squared: Any) -> Any:
    """A radial kernel's value at a squared distance, in the same precision."""
    real = type(squared)
    if code == GAUSSIAN:
        return decay(real(0.5) * squared)
    if code == EXPONENTIAL:
        return decay(np.sqrt(squared))
    distance = np.sqrt(real(3) * squared)
    return (real(1) + distance) * decay(distance)


@register_jitable(**INLINED)  # type: ignore[untyped-decorator]
def _apply_profile(code: int, values: Reals) -> None:
    # Each loop vectorises only if its kernel is a constant.
    if code == GAUSSIAN:
        for j in range(len(values)):
            values[j] = profile(GAUSSIAN, values[j])
    elif code == MATERN:
        for j in range(len(values)):
            values[j] = profile(MATERN, values[j])
    else:
        for j in range(len(values)):
            values[j] = profile(EXPONENTIAL, values[j])


@jit
def fill_row(code: int, offset: float, point: Reals, columns: Reals, first: int, out: Reals) -> None:
    """out[j] = K(point, columns[:, first + j]), in the precision of the arrays."""
    if code <= EXPONENTIAL:
        squared_distances(point, columns, first, out)
        _apply_profile(code, out)
        return
    out[:] = 1 if code == BSPLINE else 0
    for k in range(len(point)):
        coordinate, column = point[k], columns[k, first : first + len(out)]
        if code == BSPLINE:
            for j in range(len(out)):
                gap = abs(coordinate - column[j])
                outer, inner = max(2 - gap, 0.0), max(1 - gap, 0.0)
                out[j] *= 0.25 * outer * outer * outer - inner * inner * inner
        else:
            for j in range(len(out)):
                out[j] += coordinate * column[j]
    if code == TANH:
        for j in range(len(out)):
            falloff = decay(2 * abs(out[j] + offset))
            out[j] = np.copysign((1 - falloff) / (1 + falloff), out[j] + offset)


@jit
def _fill_matrix(code: int, offset: float, points: Floats, columns: Floats, out: Floats) -> None:
    for first in range(0, columns.shape[1], TILE):
        for i in range(len(points)):
            fill_row(code, offset, points[i], columns, first, out[i, first : first + TILE])
