"""Sums judged rows up: those of one event, or of a whole table."""

from datetime import UTC, datetime, timedelta

import numpy as np

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.features.encoding import Encoding
from rsvr.core.features.timeline import Order, has_dates
from rsvr.core.model.events import Persistence
from rsvr.core.model.judge import Weighed
from rsvr.core.model.reasons import REASONS
from rsvr.core.model.summary import Event, Totals

_EPOCH = datetime(1970, 1, 1)
_DATES = (-6e10, 2.5e11)  # in seconds: the years that a datetime holds


def describe_event(encoding: Encoding, order: Order, rows: Indices, residuals: Floats, reason: int) -> Event:
    """`rows` are in the order of time."""
    time, series = (encoding.column(name) for name in (encoding.timeline.time, encoding.timeline.series))
    start = end = group = None
    if order.times is not None and has_dates(time):
        seconds = np.clip(order.times[rows[[0, -1]]], *_DATES)
        epoch = _EPOCH.replace(tzinfo=UTC if order.is_in_utc else None)
        start, end = (epoch + timedelta(seconds=each) for each in seconds)
    if order.series is not None and series and series.kind == "category" and not np.ptp(order.series[rows]):
        group = [*series.levels, None][order.series[rows[0]]]
    return Event(
        first_row=int(rows.min()),
        last_row=int(rows.max()),
        start=start,
        end=end,
        group=group,
        reason=REASONS[reason],
        rows=len(rows),
        excess=_finite_sum(residuals),
    )


def totals_of(
    y: Floats, predictions: Floats, weighed: Weighed, persistence: Persistence, coverage: float
) -> Totals:
    known = ~np.isnan(y)
    count, expected = int(known.sum()), _finite_sum(predictions[known])
    residuals, margin = (y - predictions)[known], persistence.margin_of_total(weighed.level[known], coverage)
    return Totals(
        rows=count,
        flagged=int(weighed.outlier.sum()),
        # Halved, since the mean of the two middle ones could overflow.
        median_error=2 * float(np.median(np.abs(residuals) / 2)) if count else None,
        mae=_finite_sum(np.abs(residuals)) / count if count else None,
        bias=_finite_sum(residuals) / count if count else None,
        coverage=float(weighed.covered[known].mean()) if count else None,
        actual_total=_finite_sum(y[known]),
        expected_total=expected,
        expected_lower=expected - margin,
        expected_upper=expected + margin,
    )


def _finite_sum(values: Floats) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        return float(np.nan_to_num(values.sum()))
