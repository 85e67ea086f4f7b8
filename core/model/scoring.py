"""Judges a table that carries its targets: each row, the events among them, and the totals."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask, unbroken
from rsvr.core.common.errors import InputError
from rsvr.core.common.parallel import blocks
from rsvr.core.common.progress import Progress, silent
from rsvr.core.features.encoding import Encoded, Encoding
from rsvr.core.features.timeline import Order
from rsvr.core.model.events import Series, find_events
from rsvr.core.model.findings import Findings
from rsvr.core.model.function import Function
from rsvr.core.model.judge import Judge, Weighed
from rsvr.core.model.reasons import SENTINEL, SHIFTED, SPIKE, row_reasons
from rsvr.core.model.summary import Event, ScoreOptions, Totals
from rsvr.core.model.totals import describe_event, totals_of
from rsvr.core.model.verdicts import Verdicts
from rsvr.core.tables import Table

_BLOCK_ROWS = 50_000
_SUSPECT_SCORE = 2.0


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
        self,
        table: Table,
        options: ScoreOptions,
        findings: Findings | None = None,
        progress: Progress = silent,
    ) -> JudgedRows:
        """`findings` are given for the training table alone, by the numbers of its rows."""
        as_trained = findings is not None
        findings = findings or Findings()
        y, predictions, weighed = self._weigh(table, options, as_trained, progress)
        known = np.zeros(len(y), dtype=np.int64)
        for number, episode in enumerate(findings.episodes, 1):
            known[episode.rows] = number
        originals = findings.originals
        as_original = slice(None) if originals is None else originals
        sound = np.zeros(len(y), dtype=np.bool_)
        sound[[] if findings.sound is None else findings.sound] = True
        if as_trained:
            _agree_with_the_fit(weighed, known[as_original] > 0, sound[as_original])
        lower, upper = self.function.bounded(weighed.lower), self.function.bounded(weighed.upper)
        flagged, reasons = weighed.outlier > 0, np.full(len(y), SPIKE)
        shown = y[flagged], predictions[flagged], lower[flagged], upper[flagged]
        reasons[flagged] = row_reasons(*shown, self.judge.usual)

        counted = y if originals is None else np.where(originals == np.arange(len(y)), y, np.nan)
        everything = Series(counted, np.where(sound, y, predictions), weighed.level, flagged, reasons, known)
        order = self.encoding.order(table, lenient=as_trained)
        found = list(self._events(everything, order, findings.is_scanned))  # before any reason is changed
        order = order.filled(self.encoding.column(self.encoding.timeline.time))
        events = []
        for row, excess in findings.changes:
            event = describe_event(self.encoding, order, np.array([row]), excess, SHIFTED)
            events.append((row, event.model_copy(update={"step": float(excess.mean())})))
        for rows, reason in found:
            event = describe_event(self.encoding, order, rows, y[rows] - predictions[rows], reason)
            if options.side in (None, "low" if event.excess < 0 else "high"):
                events.append((rows[0], event))
                reasons[rows] = np.where((reasons[rows] == SENTINEL) & (y[rows] != 0), SENTINEL, reason)
        return JudgedRows(
            summary=totals_of(y, predictions, weighed, self.judge.persistence, options.interval),
            target=y,
            prediction=predictions,
            score=np.abs(weighed.score),
            outlier=flagged,
            probability=weighed.probability,
            lower=lower,
            upper=upper,
            reason_code=reasons[as_original],
            events=_in_order_of_time(events, order),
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

    def _events(self, everything: Series, order: Order, is_scanned: bool) -> Iterator[tuple[Indices, int]]:
        if not self.encoding.timeline.is_ordered:
            return
        rows = order.sorting(len(everything.y))
        rows = rows[~np.isnan(everything.y + (0 if order.times is None else order.times))[rows]]
        if not len(rows):
            return
        for own in [rows] if order.series is None else unbroken(order.series[rows], rows):
            is_whole = len(own) == len(everything.y) and (own[:-1] < own[1:]).all()  # it needs no copy
            series = everything if is_whole else Series._make(values[own] for values in everything)
            for first, end, reason in find_events(series, self.judge.persistence, is_scanned):
                yield own[first:end], reason


def _in_order_of_time(events: list[tuple[int, Event]], order: Order) -> list[Event]:
    """Each comes with its earliest row."""

    def place(earliest: int, event: Event) -> tuple[float, int]:
        return 0.0 if order.times is None else order.times[earliest], event.first_row

    return [event for _, event in sorted(events, key=lambda pair: place(*pair))]


def _agree_with_the_fit(weighed: Weighed, set_aside: Mask, sound: Mask) -> None:
    """What an episode shows as a whole makes a fault likely in each of its rows, even a mild one."""
    odds = np.minimum(np.abs(weighed.score[set_aside]) / _SUSPECT_SCORE, 1e3) ** 4
    weighed.probability[set_aside] = np.maximum(weighed.probability[set_aside], odds / (1 + odds))
    weighed.probability[sound] /= 2
    weighed.outlier[:] = weighed.probability > 0.5
