"""Where one sequence of rows can be laid along another, as two exports of one table can."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rsvr.core.common.arrays import Indices

_BASE = np.uint64(0x9E3779B97F4A7C15)


class Overlap(NamedTuple):
    """The new rows from `start` until just before `end`."""

    start: int
    end: int


def longest_overlap(earlier: Indices, new: Indices) -> Overlap:
    """The two agree in every row that lies side by side. Equal rows have equal numbers."""
    shifts = np.arange(1 - len(new), len(earlier))
    starts = np.maximum(-shifts, 0)
    ends = np.minimum(len(earlier) - shifts, len(new))
    # Karp and Rabin's polynomial hashes, modulo 2⁶⁴, compare all the shifts at once.
    powers = np.cumprod(np.full(max(len(earlier), len(new)), _BASE), dtype=np.uint64)
    in_earlier = _hashes(earlier, powers, starts + shifts, ends + shifts) * powers[starts]
    in_new = _hashes(new, powers, starts, ends) * powers[starts + shifts]
    agreeing = np.flatnonzero(in_earlier == in_new)
    for at in agreeing[np.argsort((starts - ends)[agreeing], kind="stable")]:
        if np.array_equal(
            new[starts[at] : ends[at]], earlier[starts[at] + shifts[at] : ends[at] + shifts[at]]
        ):
            return Overlap(int(starts[at]), int(ends[at]))
    return Overlap(0, 0)


def _hashes(rows: Indices, powers: NDArray[np.uint64], starts: Indices, ends: Indices) -> NDArray[np.uint64]:
    sums = np.cumulative_sum(rows.astype(np.uint64) * powers[: len(rows)], include_initial=True)
    return np.asarray(sums[ends] - sums[starts])
