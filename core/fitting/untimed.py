"""Tells whether a table with no time column is a log all the same."""

from collections.abc import Iterable

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, rises_and_falls
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.network import Network

_SHORTEST_LOG, _MOST_ROWS = 200, 5000
_NEARER = 0.75
_PLAINLY_WORSE = 1.2


def runs_in_order(sample: Sample, start: Network, levels: Iterable[Indices]) -> bool:
    """Whether its features, or the errors of the SVR start, go on from row to row.

    A column that is sorted, or held at one setting after another, says only how the table was laid out.
    `levels` are each row's in the categories whose columns of X do not show that.
    """
    is_grouped = any(np.count_nonzero(np.diff(each)) < len(np.unique(each)) for each in levels)
    if len(sample) < _SHORTEST_LOG or is_grouped:
        return False
    X, y = sample.X[:_MOST_ROWS], sample.y[:_MOST_ROWS]
    rising, falling = np.divide(rises_and_falls(X), len(X) - 1)
    moving, turning = rising + falling, np.minimum(rising, falling)
    free = X[:, (moving > 0.5) & (turning > 0.1)]
    if not free.shape[1]:
        return False
    is_sorted = bool((turning[moving > 0] == 0).any())
    return _goes_on(free) or (not is_sorted and _goes_on((y - start.predict(X))[:, None]))


def order_matters(later_errors: Floats, shuffled_errors: Floats) -> bool:
    """Whether later rows are plainly harder to predict, or their errors persist."""
    usual = np.median(np.abs(later_errors))
    persists = np.median(np.abs(np.diff(later_errors))) < usual  # independent ones change by √2 times that
    return bool(persists or usual > _PLAINLY_WORSE * np.median(np.abs(shuffled_errors)))


def _goes_on(columns: Floats) -> bool:
    """Whether most columns change less from one row to the next than over a twentieth of the table."""
    near, far = (np.median(np.abs(columns[lag:] - columns[:-lag]), axis=0) for lag in (1, len(columns) // 20))
    return bool(np.mean(near < _NEARER * far) >= 0.5)
