"""Carries changes of coefficients to every row's residual, on all cores, with a bounded cache."""

import math
from functools import partial

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.common.jit import jit
from rsvr.core.common.parallel import blocks, parallel_map, thread_count
from rsvr.core.fitting.solvers.pair_steps import START
from rsvr.core.model.kernels import Kernel, Reals, fill_row

_CACHE_BYTES = 400_000_000
_ENTRIES_PER_TASK = 200_000
_TILE = 1024  # residuals at a time: they and their points stay in the processor's cache
_NO_SLOT = -1


class KernelRows:
    """Most coefficients go to a bound and stay there. Only the others' kernel rows are worth keeping."""

    def __init__(self, kernel: Kernel, points: Reals) -> None:
        count = len(points)
        self._kernel, self._points, self._columns = kernel, points, np.ascontiguousarray(points.T)
        self._cache = np.empty((min(_CACHE_BYTES // (count * points.itemsize), count), count), points.dtype)
        self._slots = np.full(count, _NO_SLOT)

    def subtract(self, rows: Indices, amounts: Floats, residuals: Floats, keep: Mask) -> None:
        """residuals -= Σᵢ amountᵢ K(rowᵢ, ·). `keep` marks, among all rows, those that may come again."""
        known = self._slots[rows] != _NO_SLOT
        vacant = np.delete(np.arange(len(self._cache)), self._slots[self._slots != _NO_SLOT])
        admitted = rows[~known & keep[rows]][: len(vacant)]
        self._slots[admitted] = vacant[: len(admitted)]

        carry = partial(
            _subtract,
            self._kernel.code,
            self._kernel.offset,
            self._points[rows],
            amounts,
            self._slots[rows],
            known,
            self._columns,
            self._cache,
        )
        tasks = min(1 + len(rows) * len(residuals) // _ENTRIES_PER_TASK, thread_count())
        parts = blocks(len(residuals), math.ceil(len(residuals) / tasks / 64) * 64)
        parallel_map(lambda part: carry(part.start, residuals[part]), parts)
        self._slots[~keep] = _NO_SLOT


@jit
def _subtract(
    code: int,
    offset: float,
    sources: Reals,
    amounts: Floats,
    slots: Indices,
    known: Mask,
    columns: Reals,
    cache: Reals,
    first: int,
    residuals: Floats,
) -> None:
    """The sums are in double precision, whatever the kernel's."""
    scratch = np.empty(_TILE, columns.dtype)
    for start in range(first, first + len(residuals), _TILE):
        tile = residuals[start - first : start - first + _TILE]
        for i in range(len(sources)):
            values = (
                scratch[: len(tile)] if slots[i] == _NO_SLOT else cache[slots[i], start : start + len(tile)]
            )
            if not known[i]:
                fill_row(code, offset, sources[i], columns, start, values)
            amount = amounts[i]
            for j in range(len(tile)):
                tile[j] -= amount * values[j]


@jit
def self_similarity(code: int, offset: float, points: Floats) -> Floats:
    """K(x, x) for each point."""
    out = np.empty(len(points))
    for i in range(len(points)):
        fill_row(code, offset, points[i], points[i].reshape(-1, 1), START, out[i : i + 1])
    return out
