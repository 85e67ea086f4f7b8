"""The tables of events and of the worst rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Indices
from rsvr.core.features.encoding import Encoding
from rsvr.core.features.usefulness import FREE_TEXT, IDENTIFIER
from rsvr.core.model.model import Model
from rsvr.core.model.summary import Event
from rsvr.core.tables import Table
from rsvr.service.report import phrases
from rsvr.service.report.logbook import Logbook

_MOST_EVENTS = 300
_MOST_FLAGGED, _MOST_UNFLAGGED, _MOST_OF_AN_EVENT = 12, 8, 3
_MOST_NAMING, _FEWEST_COLUMNS = 4, 3


class ListedEvent(NamedTuple):
    event: Event
    when: str
    flagged: int


class WorstRow(NamedTuple):
    row: int
    cells: tuple[object, ...]
    target: float
    prediction: float
    lower: float
    upper: float
    reason: str
    """Empty unless it is flagged."""


@dataclass(frozen=True)
class WorstRows:
    columns: list[str]
    rows: list[WorstRow]

    @classmethod
    def of(cls, model: Model, table: Table, log: Logbook) -> "WorstRows":
        verdicts, rows = log.verdicts, _worst(log)
        few, said = table.take(rows).frame, verdicts.details(rows)
        filled = [name for name in table.columns if few.get_column(name).null_count() < len(rows)]
        naming = _naming_columns(model.encoding, filled)[:_MOST_NAMING]
        main = [name for name, _ in phrases.by_relevance(model.summary) if name in filled]
        columns = [*dict.fromkeys(naming + main)][: max(len(naming), _FEWEST_COLUMNS)]
        cells = [tuple(few.get_column(name)[place] for name in columns) for place in range(len(rows))]
        figures = (said[key].tolist() for key in ("prediction", "lower", "upper", "reason"))
        return cls(columns, [*map(WorstRow, rows.tolist(), cells, verdicts.target[rows].tolist(), *figures)])


def _worst(log: Logbook) -> Indices:
    """Of the flagged rows if there are any. One long event must not crowd out all the others."""
    score, listed = log.verdicts.score, log.verdicts.outlier.copy()

    def worst_first(rows: Indices) -> Indices:
        return rows[np.argsort(-score[rows], kind="stable")]

    if not listed.any():
        return worst_first(np.flatnonzero(~np.isnan(score)))[:_MOST_UNFLAGGED]
    for event in log.verdicts.events if listed.sum() > _MOST_FLAGGED else ():
        rows = log.rows_of(event)
        listed[worst_first(rows[listed[rows]])[_MOST_OF_AN_EVENT:]] = False
    return worst_first(np.flatnonzero(listed))[:_MOST_FLAGGED]


def _naming_columns(encoding: Encoding, names: list[str]) -> list[str]:
    """Those that tell a person which row is meant, the most telling first."""
    timeline, notes = encoding.timeline, encoding.notes

    def left_out_as(reason: str) -> list[str]:
        return [name for name in names if reason in notes.get(name, "")]

    roles = [timeline.time, timeline.time_of_day, timeline.series, timeline.group]
    dates = [column.name for column in encoding.columns if column.kind == "time"]
    ranked = [*roles, *encoding.ignored, *left_out_as(IDENTIFIER), *dates, *left_out_as(FREE_TEXT)]
    return [name for name in dict.fromkeys(ranked) if name is not None and name in names]


def largest_events(log: Logbook) -> list[ListedEvent]:
    """By the size of their amounts. A logger's code for "no reading" is no amount, so those come last."""
    events = sorted(log.verdicts.events, key=lambda each: (each.reason == "sentinel", -abs(each.excess)))
    return [
        ListedEvent(event, _when(log, event), int(log.verdicts.outlier[log.rows_of(event)].sum()))
        for event in events[:_MOST_EVENTS]
    ]


def _when(log: Logbook, event: Event) -> str:
    if log.has_dates and event.start:
        return phrases.period(*log.span(event))
    if log.time is not None and log.time.kind == "number":
        start, end = log.span(event)
        return f"{phrases.shorten(log.time.name, 40)} {start:.10g} to {end:.10g}"
    return f"Rows {event.first_row:,} to {event.last_row:,}"
