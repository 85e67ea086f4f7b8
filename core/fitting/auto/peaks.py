"""Tells real detail that the model has not learned yet, such as a narrow peak, from rows that are wrong."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from rsvr.core.common.arrays import Floats, Mask

_CHANCE = 0.02  # how often scattered faults may look like a peak
_MOST_FEATURES = 4
_LARGEST_RISE = 3.0


def find_peaks(points: Floats, errors: Floats, levels: Floats, distrusted: Mask, heights: Floats) -> Mask:
    """The distrusted rows that lie closer together than chance allows, and leave the curve gradually.

    `heights` is the size of the curve itself at each row, beside which a small error is no leap.
    """
    rows = np.flatnonzero(distrusted)
    peaks = np.zeros(len(errors), dtype=bool)
    if not 3 <= len(rows) <= len(errors) / 2:
        return peaks
    needed = max(int(np.ceil(np.log(_CHANCE / len(rows)) / np.log(distrusted.mean()))), 2)
    # Neighbours are found along the features that matter most: others only blur a peak.
    points = points[:, np.argsort(-points.std(axis=0))[:_MOST_FEATURES]]
    near = KDTree(points).query(points[rows], min(needed + 1, len(errors)))[1]
    alike = distrusted[near]
    cores = alike.all(axis=1)
    if not cores.any():
        return peaks
    joined = alike & (alike.mean(axis=1) >= 0.5)[:, None]
    edges = np.broadcast_to(rows[:, None], near.shape)[joined], near[joined]
    graph = coo_array((np.ones(len(edges[0])), edges), (len(errors), len(errors)))
    groups = connected_components(graph, directed=False)[1]
    for group in np.unique(groups[rows[cores]]):
        members = np.flatnonzero(groups == group)
        members = members[np.argsort(np.abs(errors[members]))]
        # Climb from the foot through ever larger errors, up to the first leap.
        sizes = np.abs(errors[members])
        foot = np.maximum(
            3 * np.median(levels[members]), 0.15 * np.maximum(heights[members], np.median(sizes))
        )
        below = np.maximum(np.r_[0, sizes[:-1]], foot)
        peaks[members[np.logical_and.accumulate(sizes <= _LARGEST_RISE * below)]] = True
    return peaks
