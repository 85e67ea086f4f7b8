"""Judged rows as a log: where each stands in time, and which machine it is from."""

from dataclasses import dataclass
from datetime import UTC
from functools import cached_property

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.features.columns import CategoryColumn, Column, TimeColumn
from rsvr.core.features.encoding import Encoding
from rsvr.core.features.timeline import has_dates
from rsvr.core.model.summary import Event
from rsvr.core.model.verdicts import Verdicts
from rsvr.core.tables import Table
from rsvr.core.tables.times import DAY
from rsvr.service.report.axes import Axis

_SLACK = 1e-5  # in seconds: an event's ends are rounded to the microsecond


@dataclass(frozen=True)
class Logbook:
    verdicts: Verdicts
    time: Column | None
    places: Floats
    """Each row's time, as the local clock shows it; or with no time, its number."""
    series: Indices
    names: list[str | None]
    """Of the series, as events give them. The last is for rows of no known machine."""

    @classmethod
    def of(cls, encoding: Encoding, table: Table, verdicts: Verdicts) -> "Logbook":
        order, timeline = encoding.order(table, lenient=True), encoding.timeline
        time, machine = encoding.column(timeline.time), encoding.column(timeline.series)
        if order.times is None or np.isnan(order.times + verdicts.target).all():
            time, places = None, np.arange(len(table), dtype=np.float64)
        else:
            places = time.local_times(order.times) if isinstance(time, TimeColumn) else order.times
        if order.series is None or not isinstance(machine, CategoryColumn):
            return cls(verdicts, time, places, np.zeros(len(table), dtype=np.int64), [None])
        return cls(verdicts, time, places, order.series, [*machine.levels, None])

    @property
    def has_dates(self) -> bool:
        return has_dates(self.time)

    @cached_property
    def drawable(self) -> Mask:
        return np.asarray(np.isfinite(self.places) & np.isfinite(self.verdicts.residual))

    def axis(self, low: float, high: float) -> Axis:
        if self.time is None:
            return Axis.of_numbers("Row", low, high, whole=True)
        if self.has_dates:
            return Axis.of_times(self.time.name, low, high)
        if isinstance(self.time, TimeColumn) and high <= DAY:
            return Axis.of_clock(self.time.name)
        return Axis.of_numbers(self.time.name, low, high)

    def span(self, event: Event) -> Floats:
        """The places of its start and its end."""
        if event.start and event.end and isinstance(self.time, TimeColumn):
            # A time with no zone would otherwise be taken for one of this machine's clock.
            seconds = [
                each.replace(tzinfo=each.tzinfo or UTC).timestamp() for each in (event.start, event.end)
            ]
            return self.time.local_times(np.array(seconds))
        return np.sort(self.places[[event.first_row, event.last_row]])

    def rows_of(self, event: Event) -> Indices:
        rows, series, places = self._in_order
        own = self.series[event.first_row]
        first, end = np.searchsorted(series, [own, own + 1])
        start, stop = self.span(event) + self.has_dates * np.array([-_SLACK, _SLACK])
        places = places[first:end]
        rows = rows[first:end][np.searchsorted(places, start) : np.searchsorted(places, stop, "right")]
        return rows[(event.first_row <= rows) & (rows <= event.last_row)]

    @cached_property
    def _in_order(self) -> tuple[Indices, Indices, Floats]:
        """The drawable rows by series and then by time, with their series and their places."""
        rows = np.flatnonzero(self.drawable)
        rows = rows[np.lexsort([self.places[rows], self.series[rows]])]
        return rows, self.series[rows], self.places[rows]
