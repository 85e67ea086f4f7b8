"""A log's chart: actual and expected over time, with its events and flagged rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, Mask, spread_rows
from rsvr.core.common.wording import count
from rsvr.core.tables.times import DAY
from rsvr.service.report.axes import Axis, extent, round_step
from rsvr.service.report.chart import Chart
from rsvr.service.report.logbook import Logbook

_MOST_PANELS = 12
_MOST_POINTS, _MOST_PANEL_POINTS = 450, 250
_MOST_FLAGGED = 3000
_MOST_EVENTS = 300
_MOST_SILENT = 0.8  # of the log's length, in its three longest gaps
_GAP = 5  # usual steps: a line breaks where the log is silent for longer
# None lies between three hours and a day, where a daily cycle would show as a zigzag.
_PERIODS = {
    "a second": 1,
    "10 seconds": 10,
    "a minute": 60,
    "5 minutes": 300,
    "15 minutes": 900,
    "an hour": 3600,
    "2 hours": 7200,
    "3 hours": 10_800,
    "a day": DAY,
    "a week": 7 * DAY,
    "4 weeks": 28 * DAY,
    "13 weeks": 91 * DAY,
    "a year": 365.2425 * DAY,
}


class Means(NamedTuple):
    periods: Floats
    places: Floats
    values: Floats


@dataclass(frozen=True)
class OverTime:
    charts: list[Chart]
    """One; or in a log of several machines, one for each, with the most troubled first."""
    period: str | None
    """What the lines take means over, unless they pass through single rows."""

    @classmethod
    def of(cls, log: Logbook, target: str) -> "OverTime | None":
        """None for rows with no events that come in a few bursts, as those of field seasons do."""
        if not log.drawable.any():
            return None
        places = log.places[log.drawable]
        (low, high), moments = extent(places), np.unique(places)
        gaps = np.diff(moments[(low <= moments) & (moments <= high)])
        is_in_bursts = len(gaps) > 20 and np.sort(gaps)[-3:].sum() > _MOST_SILENT * (high - low)
        if is_in_bursts and not log.verdicts.events:
            return None
        panels = _panels(log)
        most = _MOST_POINTS if len(panels) == 1 else _MOST_PANEL_POINTS
        period, step = _period(log, high - low, most) if len(moments) > most else (None, 0.0)
        if not step and len(places) > len(moments) * len(panels):
            period = "the rows of each moment"
        x, steady = log.axis(low, high), _steady(log)
        charts = [_chart(log, rows, steady, x, step, target, title, len(panels)) for title, rows in panels]
        return cls(charts, period)


def _panels(log: Logbook) -> list[tuple[str, Mask]]:
    """Machines that get no panel of their own share the last, so that no flagged row is hidden."""
    drawable = log.drawable
    present = np.unique(log.series[drawable])
    if len(present) == 1:
        return [("", drawable)]
    trouble = np.bincount(log.series, log.verdicts.outlier, len(log.names))
    for event in log.verdicts.events:
        trouble[log.series[event.first_row]] += event.rows
    ranked = present[np.argsort(-trouble[present], kind="stable")]
    own = ranked if len(ranked) <= _MOST_PANELS else ranked[: _MOST_PANELS - 1]
    panels = [(log.names[each] or "(unknown)", drawable & (log.series == each)) for each in own]
    if others := len(ranked) - len(own):
        panels.append((f"The mean of {count(others, 'other')}", drawable & ~np.isin(log.series, own)))
    return panels


def _period(log: Logbook, length: float, most: int) -> tuple[str, float]:
    for name, step in _PERIODS.items():
        if log.has_dates and length <= most * step:
            return name, step
    step = round_step(length / most)
    return (count(round(step), "row") if log.time is None else "a short stretch"), step


def _steady(log: Logbook) -> Mask:
    """The rows that the lines pass through. One wild value would throw a mean, so it is only a dot."""
    verdicts = log.verdicts
    steady = ~verdicts.outlier
    for event in verdicts.events:
        if event.reason not in ("sentinel", "unit_slip"):
            steady[log.rows_of(event)] = True
    is_code = (verdicts.reason == "sentinel") & (verdicts.target != 0)
    return np.asarray(steady & ~is_code)


def _chart(
    log: Logbook, rows: Mask, steady: Mask, x: Axis, step: float, target: str, title: str, panels: int
) -> Chart:
    verdicts, places = log.verdicts, log.places
    expected = _means(places[rows], verdicts.prediction[rows], step)
    on_line = rows & steady
    actual = _means(places[on_line], verdicts.target[on_line], step)
    # Both lines are of the same rows, wherever a period has any that are steady.
    alike = _means(places[on_line], verdicts.prediction[on_line], step)
    expected.values[np.isin(expected.periods, alike.periods)] = alike.values
    flagged = np.flatnonzero(rows & verdicts.outlier)
    worst = flagged[np.argsort(-verdicts.score[flagged])[: _MOST_FLAGGED // panels // 10]]
    flagged = np.union1d(flagged[spread_rows(len(flagged), _MOST_FLAGGED // panels)], worst)

    heights = np.r_[expected.values, actual.values, verdicts.target[flagged]]
    low, high = extent(np.r_[expected.values, verdicts.target[rows & ~verdicts.outlier]], heights)
    near = heights[(low <= heights) & (heights <= high)]
    shown = np.r_[near, expected.values]
    y = Axis.of_numbers(target, float(shown.min()), float(shown.max()), short=panels > 1)
    chart = Chart(x, y, f"Actual and expected {target} by {x.title}{title and f', for {title}'}", title=title)
    events = [event for event in verdicts.events if rows[event.first_row]]
    for event in sorted(events, key=lambda event: -event.rows)[:_MOST_EVENTS]:
        start, end = log.span(event)
        chart.stretch(start, end, "Events")
    chart.trace("actual", actual.places, actual.values, _GAP, "Actual")
    chart.trace("expected", expected.places, expected.values, _GAP, "Expected")
    chart.scatter(places[flagged], verdicts.target[flagged], verdicts.outlier[flagged])
    return chart


def _means(places: Floats, values: Floats, step: float) -> Means:
    """For each period that has rows, or with no step for each moment."""
    periods, own, counts = np.unique(
        np.floor(places / step) if step else places, return_inverse=True, return_counts=True
    )
    middles, means = (np.bincount(own, each / counts[own]).astype(np.float64) for each in (places, values))
    return Means(periods, middles, means)
