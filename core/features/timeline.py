"""Which columns put a table's rows in order, and tell its machines or patients apart."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from rsvr.core.common.arrays import Floats, Indices, rises_and_falls
from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import quote
from rsvr.core.features.column_options import NO_TIME, ColumnOptions, ColumnType
from rsvr.core.features.columns import CategoryColumn, Column, TimeColumn
from rsvr.core.features.examining import Finding
from rsvr.core.tables.times import DAY

_MACHINE = re.compile(
    r"(.*[\W_])?(machine|unit|device|sensor|meter|turbine|inverter|pump|station|site|asset|building|store)"
    r"[\W_]?(?P<label>id|no|nr|number|name|key)?",
    re.IGNORECASE,
)
_FEWEST_STAMPS = 8  # of a log, and of each of its machines
_NEARLY_ALL = 0.95
_MOST_UNLABELLED = 10
_STATES = {"", "on", "off", "true", "false", "yes", "no", "open", "closed", "0", "1"}


class Timeline(BaseModel):
    """Each role holds a column's name, or None."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    is_ordered: bool = True  # with no time, the rows are in the order in which they were sent
    time: str | None = None
    time_of_day: str | None = None  # completes a `time` that holds only dates
    series: str | None = None  # the log's machines
    group: str | None = None  # held out whole when errors are measured
    aside: list[Column] = []  # those of the above that are no features


class Order(NamedTuple):
    """Of some rows. What the table does not have is None."""

    times: Floats | None
    series: Indices | None
    is_in_utc: bool = False  # otherwise the times have no zone, and are as they were written

    @classmethod
    def of(cls, timeline: Timeline, read: Mapping[str, tuple[Column, Floats]]) -> "Order":
        def moments(name: str | None) -> Floats | None:
            if name not in read or name is None:
                return None
            column, values = read[name]
            return column.instants(values) if isinstance(column, TimeColumn) else values

        times, of_day, series = map(moments, (timeline.time, timeline.time_of_day, timeline.series))
        if times is not None and of_day is not None:
            times = times + np.nan_to_num(of_day)
        time, values = read.get(timeline.time or "", (None, np.empty(0)))
        is_in_utc = isinstance(time, TimeColumn) and time.has_zone(values)
        return cls(times, None if series is None else series.astype(np.int64), is_in_utc)

    def filled(self, time: Column | None) -> "Order":
        """With the time that X has for a row whose stamp is missing."""
        if self.times is None or time is None or time.kind == "category":
            return self
        return self._replace(times=np.where(np.isnan(self.times), time.fill, self.times))

    def sorting(self, count: int) -> Indices:
        """By series, then by time. Rows of one stamp keep their order, unless the newest came first."""
        if self.times is None:
            return np.arange(count) if self.series is None else np.argsort(self.series, kind="stable")
        rises, falls = rises_and_falls(self.times)
        sent = np.arange(count) * (-1 if falls > rises else 1)
        return np.lexsort([sent, self.times, *([] if self.series is None else [self.series])])


def find_timeline(
    features: Mapping[str, Finding],
    options: ColumnOptions,
    examine: Callable[[str, ColumnType | None], Finding],
) -> tuple[Timeline, dict[str, Finding]]:
    """Also gives what was found of each column that has a role. A machine's number becomes a category."""
    roles, group = {}, options.group
    if group is not None:
        roles[group] = examine(group, "category")
        if np.ptp(roles[group].values) == 0:
            raise InputError(f"The group {quote(group)} has only one level, so there is none to hold out.")
    time = None if options.time == NO_TIME else options.time or _find_time(features)
    time_of_day, series = None, group
    if time is not None:
        roles[time] = features.get(time) or examine(time, None)
        if roles[time].column.kind == "category" or np.isnan(roles[time].values.reshape(-1, 1)).all():
            raise InputError(
                f"The time {quote(time)} must hold dates, times or numbers. Or set time to {NO_TIME!r}."
            )
        roles[time] = _with_weekend(roles[time])
        if time_of_day := _find_time_of_day(roles[time], features):
            roles[time_of_day] = features[time_of_day]
        read = {name: (finding.column, finding.values) for name, finding in roles.items()}
        times = Order.of(Timeline(time=time, time_of_day=time_of_day), read).times
        assert times is not None
        others = {
            name: each
            for name, each in features.items()
            if name != time and options.types.get(name) != "number"
        }
        if series := group or _find_series(times, others):
            roles[series] = roles.get(series) or examine(series, "category")
            if series in features and time in features:
                roles[series] = _numbered(roles[series])
    aside = [finding.column for name, finding in roles.items() if name not in features]
    timeline = Timeline(
        is_ordered=options.time != NO_TIME,
        time=time,
        time_of_day=time_of_day,
        series=series,
        group=group,
        aside=aside,
    )
    return timeline, roles


def _with_weekend(finding: Finding) -> Finding:
    column = finding.column
    if not isinstance(column, TimeColumn) or 7 * DAY not in column.cycles:
        return finding
    return replace(finding, column=column.model_copy(update={"weekend": True}))


def _find_time(findings: Mapping[str, Finding]) -> str | None:
    """The column of dates that the rows are sorted by, or else that with the most distinct moments."""

    def merit(finding: Finding) -> int:
        moments = _moments(finding, findings.get(_find_time_of_day(finding, findings) or ""))
        (rises, falls), distinct = rises_and_falls(moments), len(np.unique(moments))
        is_sorted = abs(rises - falls) > _NEARLY_ALL * (rises + falls)
        return distinct + len(finding.values) * bool(is_sorted) if distinct >= _FEWEST_STAMPS else 0

    dates = {name: merit(each) for name, each in findings.items() if has_dates(each.column)}
    return max(dates, key=dates.__getitem__) if any(dates.values()) else None


def _find_time_of_day(time: Finding, findings: Mapping[str, Finding]) -> str | None:
    """For a column of bare dates: the times of day that tell most of its rows apart, if any do."""
    clocks = [name for name, each in findings.items() if each.column.kind == "time" and each.column.clock]
    if not clocks or not has_dates(time.column) or np.nan_to_num(time.values[:, 0] % DAY).any():
        return None
    return max([None, *clocks], key=lambda name: len(np.unique(_moments(time, findings.get(name or "")))))


def _moments(dates: Finding, clock: Finding | None) -> Floats:
    """As they are written, for the rows that have one."""
    moments = dates.values[:, 0] + (clock.values[:, 0] if clock else 0)
    return np.asarray(moments[~np.isnan(moments)])


def _find_series(times: Floats, findings: Mapping[str, Finding]) -> str | None:
    """A category that tells apart the rows of each stamp, or else a column that is named for machines."""
    stamps, at_stamp = np.unique(times, return_counts=True)
    are_shared = _NEARLY_ALL * len(times) > 1.25 * len(stamps)
    named, telling = [], []
    for name, finding in findings.items():
        match, is_number = _MACHINE.fullmatch(name), finding.column.kind == "number"
        if not (finding.column.kind == "category" or (match and is_number)):
            continue
        levels = np.unique(finding.values)
        if not 1 < len(levels) <= len(times) / _FEWEST_STAMPS or (levels % 1 > 0).any():
            continue
        is_named = bool(match and (match["label"] or not _are_readings(finding.column, levels)))
        named += [name] * is_named
        # Readings of many values tell the rows of a stamp apart too, by chance.
        if are_shared and (is_named or not is_number or len(levels) <= 2 * at_stamp.max()):
            # As floats, since numpy hashes whole numbers, which is far slower than its sort.
            pairs = stamps.searchsorted(times) * float(len(levels)) + levels.searchsorted(finding.values)
            if len(np.unique(pairs)) > _NEARLY_ALL * len(times):
                telling.append((not is_named, len(levels), name))
    return min(telling)[-1] if telling else next(iter(named), None)


def _are_readings(column: Column, values: Floats) -> bool:
    """As under the name temp_sensor or heat_pump: many numbers, or the states of a switch."""
    if column.kind == "category":
        return _STATES.issuperset(level.lower() for level in column.levels)
    return len(values) > _MOST_UNLABELLED or values.max() <= 1


def _numbered(finding: Finding) -> Finding:
    """A category whose last column of X holds the number of its level."""
    column = finding.column
    assert isinstance(column, CategoryColumn)
    vectors = [[*vector, number] for number, vector in enumerate(column.vectors)]
    return replace(finding, column=CategoryColumn(name=column.name, levels=column.levels, vectors=vectors))


def has_dates(column: Column | None) -> bool:
    return isinstance(column, TimeColumn) and not column.clock
