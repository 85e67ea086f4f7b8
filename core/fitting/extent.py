"""Finds where the training rows lie."""

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, spread_rows
from rsvr.core.model.domain import Domain

_LANDMARKS = 64
_SAMPLE = 4000
_WIDEST_STEP = 12.0  # over its neighbour: standards may be a decade apart, and a wider gap is a hole


def domain_of(X: Floats, columns: Indices) -> Domain:
    low, high = X.min(axis=0)[columns], X.max(axis=0)[columns]
    sample = X[spread_rows(len(X), _SAMPLE)][:, columns]
    ordered = np.sort(sample, axis=0)
    bulk = ordered[-1 - len(ordered) // 100] - ordered[len(ordered) // 100]
    width = np.where(bulk > 0, bulk, np.where(high > low, high - low, 1.0))
    points = (sample - low) / width
    chosen, gaps = farthest_first(points, _LANDMARKS)
    # When every row is a landmark, their usual spacing still counts as covered, as do the steps of a design.
    steps = [_widest_step(values) for values in (ordered / width).T]
    radius = gaps[-1 - len(gaps) // 4] * (len(gaps) > 2) + float(np.hypot.reduce([0, *steps])) / 2
    return Domain(columns, low, high, width, np.ascontiguousarray(points[chosen].T), radius)


def farthest_first(points: Floats, most: int) -> tuple[list[int], list[float]]:
    """Each point the farthest from those before it, and how far that was (Gonzalez, 1985)."""
    chosen, gaps, points = [0], [0.0], np.clip(points, -1e100, 1e100)
    nearest = np.full(len(points), np.inf)
    while len(chosen) < most:
        offsets = points - points[chosen[-1]]
        np.minimum(nearest, np.einsum("ij,ij->i", offsets, offsets), out=nearest)
        farthest = int(nearest.argmax())
        if nearest[farthest] == 0:
            break
        chosen.append(farthest)
        gaps.append(float(np.sqrt(nearest[farthest])))
    return chosen, gaps


def _widest_step(ordered: Floats) -> float:
    steps = np.diff(ordered)
    steps = np.r_[0, steps[steps > 0], 0]
    regular = steps[1:-1] <= _WIDEST_STEP * np.maximum(steps[:-2], steps[2:])
    return min(float(steps[1:-1][regular].max(initial=0)), 1.0)
