"""Judges a table that carries its targets: each row, the events among them, and the totals."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.common.errors import InputError
from rsvr.core.common.parallel import blocks
from rsvr.core.common.progress import Progress, silent
from rsvr.core.features.encoding import Encoded, Encoding
from rsvr.core.features.timeline import Order
from rsvr.core.model.events import Persistence, Series, find_events
from rsvr.core.model.function import Function
from rsvr.core.model.judge import Judge, Weighed
from rsvr.core.model.reasons import REASONS, SENTINEL, SPIKE, row_reasons
from rsvr.core.model.summary import Event, ScoreOptions, Totals
from rsvr.core.model.verdicts import Verdicts
from rsvr.core.tables import Table

_BLOCK_ROWS = 50_000
_SUSPECT_SCORE = 2.0
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DATES = (-6e10, 2.5e11)  # in seconds: the years that a datetime holds


class Prediction(NamedTuple):
    values: Floats
    out_of_range: Mask
    lower: Floats | None = None
    upper: Floats | None = None


@dataclass(frozen=True)
class JudgedRows(Verdicts):
    summary: Totals | None = None


@dataclass(frozen=True)
class Scorer:
    encoding: Encoding
    function: Function
    judge: Judge

    def predict(self, rows: Encoded, interval: float | None = None) -> Prediction:
        """`interval` is the share of sound targets that the bounds should hold."""
        values, remoteness = self.function.predict(rows.X), self.judge.domain.remoteness(rows.X)
        out_of_range = (remoteness > self.judge.domain.tolerance) | rows.unseen
        if interval is None:
            return Prediction(values, out_of_range)
        if not 0 < interval < 1:
            raise InputError(f"'interval' must lie between 0 and 1, such as 0.9, but is {interval}.")
        lower, upper = self.function.bounded(self.judge.interval(rows, values, remoteness, interval))
        return Prediction(values, out_of_range, lower, upper)

    def score(
        self, table: Table, options: ScoreOptions, set_aside: Mask | None = None, progress: Progress = silent
    ) -> JudgedRows:
        """`set_aside` is for the training table alone, and marks the stretches that the fit left out."""
        encoding, function, judge = self.encoding, self.function, self.judge
        as_trained = set_aside is not None
        y, predictions, weighed = self._weigh(table, options, as_trained, progress)
        if set_aside is not None:
            # What a stretch shows as a whole makes a fault likely in each of its rows, even a mild one.
            odds = np.minimum(np.abs(weighed.score[set_aside]) / _SUSPECT_SCORE, 1e3) ** 4
            weighed.probability[set_aside] = np.maximum(weighed.probability[set_aside], odds / (1 + odds))
            weighed.outlier[:] = weighed.probability > 0.5
        lower, upper = function.bounded(weighed.lower), function.bounded(weighed.upper)
        flagged, reasons = weighed.outlier > 0, np.full(len(y), SPIKE)
        reasons[flagged] = row_reasons(
            y[flagged], predictions[flagged], lower[flagged], upper[flagged], judge.usual
        )

        known = np.zeros(len(y), dtype=np.bool_) if set_aside is None else set_aside
        everything, events = Series(y, predictions, weighed.level, flagged, reasons, known), []
        order = encoding.order(table, lenient=as_trained)
        for numbers, reason in list(self._events(everything, order)):  # before any reason is changed
            event = describe_event(encoding, order, numbers, y[numbers] - predictions[numbers], reason)
            if options.side in (None, "low" if event.excess < 0 else "high"):
                events.append(event)
                reasons[numbers] = np.where(
                    (reasons[numbers] == SENTINEL) & (y[numbers] != 0), SENTINEL, reason
                )
        totals = _totals(y, predictions, weighed, judge.persistence, options.interval)
        score, events = np.abs(weighed.score), sorted(events, key=Event.sort_key)
        return JudgedRows(
            y, predictions, score, flagged, weighed.probability, lower, upper, reasons, events, None, totals
        )

    def _weigh(
        self, table: Table, options: ScoreOptions, as_trained: bool, progress: Progress
    ) -> tuple[Floats, Floats, Weighed]:
        """Also gives the targets and the predictions. Only a block of X is in memory at a time."""
        encoding = self.encoding
        values = [encoding.read(column, table, lenient=as_trained) for column in encoding.columns]
        y = encoding.targets(table, lenient=as_trained)
        predictions, results = np.empty(len(y)), np.empty((len(Weighed._fields), len(y)))
        for block in blocks(len(y), _BLOCK_ROWS):
            progress("judge", block.start / len(y))
            rows = encoding.encode_values([each[block] for each in values])
            predictions[block] = self.function.predict(rows.X)
            results[:, block] = self.judge.weigh(rows, y[block], predictions[block], options, as_trained)
        return y, predictions, Weighed(*results)

    def _events(self, everything: Series, order: Order) -> Iterator[tuple[Indices, int]]:
        if not self.encoding.timeline.is_ordered:
            return
        rows = order.sorting(len(everything.y))
        rows = rows[~np.isnan(everything.y + (0 if order.times is None else order.times))[rows]]
        for own in np.split(
            rows, [] if order.series is None else np.flatnonzero(np.diff(order.series[rows])) + 1
        ):
            is_whole = len(own) == len(everything.y) and (own[:-1] < own[1:]).all()
            series = everything if is_whole else Series._make(values[own] for values in everything)
            for first, end, reason in find_events(series, self.judge.persistence) if len(own) else ():
                yield own[first:end], reason


def describe_event(encoding: Encoding, order: Order, rows: Indices, residuals: Floats, reason: int) -> Event:
    """`rows` are in the order of time."""
    time, series = (encoding.column(name) for name in (encoding.timeline.time, encoding.timeline.series))
    start = end = group = None
    if order.times is not None and time and time.kind == "time" and not time.clock:
        start, end = (
            _EPOCH + timedelta(seconds=each) for each in np.clip(order.times[rows[[0, -1]]], *_DATES)
        )
    if order.series is not None and series and series.kind == "category":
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


def _totals(
    y: Floats, predictions: Floats, weighed: Weighed, persistence: Persistence, coverage: float
) -> Totals:
    known = ~np.isnan(y)
    count, expected = int(known.sum()), _finite_sum(predictions[known])
    residuals, margin = (y - predictions)[known], persistence.margin_of_total(weighed.level[known], coverage)
    return Totals(
        rows=count,
        flagged=int(weighed.outlier.sum()),
        median_error=float(np.median(np.abs(residuals))) if count else None,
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
