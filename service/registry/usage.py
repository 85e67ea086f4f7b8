"""What each model has been asked to do in this process, as Prometheus series."""

import math
import threading
from collections import deque
from collections.abc import Callable

import numpy as np
from prometheus_client import Counter, Gauge

from rsvr.core.model.reasons import SENTINEL, UNIT_SLIP
from rsvr.core.model.verdicts import Verdicts

RECENT_ROWS = 500

_PREDICTED_ROWS = Counter("rsvr_predicted_rows", "Rows predicted.", ["model"])
_SCORED_ROWS = Counter("rsvr_scored_rows", "Rows with a target that /score judged.", ["model"])
_FLAGGED_ROWS = Counter("rsvr_flagged_rows", "Rows that /score flagged.", ["model"])
_RECENT_BIAS = Gauge(
    "rsvr_recent_bias", "Mean of target minus prediction, over the live version's latest rows.", ["model"]
)
_METRICS = (_PREDICTED_ROWS, _SCORED_ROWS, _FLAGGED_ROWS, _RECENT_BIAS)
_named: set[str] = set()


class Usage:
    """Of one version. All versions of a name share its counters."""

    def __init__(self, name: str, live_bias: Callable[[], float]) -> None:
        _named.add(name)
        self.predicted_rows = _PREDICTED_ROWS.labels(name)
        self._scored_rows, self._flagged_rows = _SCORED_ROWS.labels(name), _FLAGGED_ROWS.labels(name)
        _RECENT_BIAS.labels(name).set_function(live_bias)
        self.recent_bias = math.nan
        self._batches: deque[tuple[int, float]] = deque()
        self._lock = threading.Lock()

    def record(self, verdicts: Verdicts) -> None:
        known = ~np.isnan(verdicts.target)
        self._scored_rows.inc(int(known.sum()))
        self._flagged_rows.inc(int(verdicts.outlier.sum()))
        # These are no readings at all. Other flagged rows count, since a large drift flags every row.
        garbled = verdicts.outlier & np.isin(verdicts.reason_code, (SENTINEL, UNIT_SLIP))
        if not len(residuals := verdicts.residual[known & ~garbled]):
            return
        with self._lock:
            self._batches.append((len(residuals), float(residuals.sum())))
            rows = sum(size for size, _ in self._batches)
            while rows - self._batches[0][0] >= RECENT_ROWS:
                rows -= self._batches.popleft()[0]
            self.recent_bias = sum(total for _, total in self._batches) / rows


def keep_series(names: set[str]) -> None:
    """From now on these models have series, and no others, so their number is bounded."""
    for name in _named - names:
        for metric in _METRICS:
            metric.remove(name)
    for name in names - _named:
        for metric in _METRICS:
            metric.labels(name)
        _RECENT_BIAS.labels(name).set(math.nan)
    _named.clear()
    _named.update(names)
