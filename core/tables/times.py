"""Dates and times, as seconds since 1970 in UTC; a time of day alone, as seconds since midnight."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from rsvr.core.common.arrays import Floats, Mask
from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import quote
from rsvr.core.tables.cells import Cells, as_series, is_missing, sample_text
from rsvr.core.tables.read_options import DateOrder
from rsvr.core.tables.table import Source

HOUR = 3600.0
DAY = 24 * HOUR
# In place of an offset: the time is what the local clock showed; or it is in UTC, and silent on that clock.
NO_ZONE, IN_UTC = math.nan, math.inf
FIRST_YEAR = 1969
Scale = Literal["years", "yyyymm", "yyyymmdd", "serial_days", "seconds", "milliseconds"]

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CLOCK = r"(?P<hour>\d{1,2})(?P<mark>[:.])\d\d(?P<second>[:.]\d\d(?P<part>\.\d+)?)?(?P<half> ?[ap]m)?"
_MOMENT = re.compile(
    r"(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<date>\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?"
    rf"|\d\d?\.?[- /]?{_MONTH}[- /]?\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}}|\d{{4}}-{_MONTH}-\d\d?|\d{{8}}(?=[ T]))"
    rf"(?:(?P<gap>T|,? |_){_CLOCK}"
    r"(?P<zone> ?(?:(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?|Z|UTC|[A-Z]{1,3}T))?)?",
    re.IGNORECASE | re.ASCII,
)
_TIME_OF_DAY = r"^([0-9]{1,3})(?::([0-5][0-9])(?::([0-5][0-9](?:[.,][0-9]+)?))?|\.([0-5][0-9])\.([0-5][0-9]))"
_TIME_OF_DAY += r" ?([AaPp][Mm])?$"
_DOTTED_DATE = re.compile(r"(?!00)[0-3]?[0-9]\.(?:0[1-9]|1[0-2])\.[0-9]{2}")  # 10.03.04, not 18.00.00
_DAY_AND_MONTH = re.compile("([0-9]{1,2})[-/]([0-9]{1,2})[-/][0-9]{4}")
# A month or a quarter stands for its first day.
_YEAR = "((?:1[6-9]|2[01])[0-9]{2})"
_PERIODS = [
    (rf"^{_YEAR}(?:[-/]|-?M)(0[1-9]|1[0-2])$", "${1}-${2}-01"),
    (rf"^(0?[1-9]|1[0-2])[-/]{_YEAR}$", "${2}-${1}-01"),
    (rf"(?i)^({_MONTH})[- ]{_YEAR}$", "1 ${1} ${2}"),
    (rf"(?i)^({_MONTH})-([0-9]{{2}})$", "1-${1}-${2}"),
    *((rf"^{_YEAR}[- ]?Q{q}$|^Q{q}[- ]{_YEAR}$", f"${{1}}${{2}}-{3 * q - 2:02}-01") for q in range(1, 5)),
]
_PERIOD = "|".join(f"(?:{pattern.removeprefix('(?i)')})" for pattern, _ in _PERIODS)
_SHAPES = [_MOMENT, re.compile(_TIME_OF_DAY), re.compile(_PERIOD, re.IGNORECASE)]
_ISO_MOMENT = re.compile(
    r"(?:19|20)\d\d-\d\d-\d\d"
    r"(?:[T ](?:[01]\d|2[0-3]):\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|[-+][01]\d:[0-5]\d)?)?",
    re.ASCII,
).fullmatch
_ZONE = r"(?i)[ T_][0-9]{1,2}[:.][0-9:.]+(?: ?[ap]m)? ?(?:UTC|GMT)?([-+][0-9]{2}(?::?[0-9]{2})?|Z|UTC|GMT)$"
_MOST_FORMATS = 24
_SCALES: dict[Scale, tuple[float, float]] = {
    "years": (1600, 2200),
    "serial_days": (20_000, 80_000),  # a spreadsheet's, from 1954 on
    "yyyymm": (160_001, 220_012),
    "yyyymmdd": (16_000_101, 22_001_231),
    "milliseconds": (1e11, 1e14),
}
# What makes the digits of a full date out of each, and how many days a fraction is a fraction of.
_DIGIT_SCALES = {"years": (10_000, 101, 365), "yyyymm": (100, 1, 30), "yyyymmdd": (1, 0, 1)}
_SERIAL_DAY_OF_1970 = 25_569
_YEAR_1000 = -30_610_224_000.0


class Style(NamedTuple):
    """How a column writes its times."""

    clock: bool = False  # times of day, without a date
    order: DateOrder | None = None  # set if the cells needed one
    scale: Scale | None = None  # set if the cells were numbers
    first_year: int = FIRST_YEAR  # a year of two digits is among the hundred from this one on


class Times(NamedTuple):
    """`seconds` is NaN where a cell is missing or unreadable."""

    seconds: Floats  # in UTC, unless the cell has no zone
    offsets: Floats  # of the local clock from UTC, in seconds; or NO_ZONE, or IN_UTC
    unreadable: Mask
    style: Style


def looks_like_time(cell: str) -> bool:
    return len(cell) < 60 and any(shape.fullmatch(cell) for shape in _SHAPES)


def evident_date_order(cells: Iterable[str]) -> DateOrder | None:
    """The order of the dates that can be read in only one way, if they agree."""
    pairs = [(int(match[1]), int(match[2])) for cell in cells if (match := _DAY_AND_MONTH.match(cell))]
    day_first, month_first = (any(pair[side] > 12 for pair in pairs) for side in (0, 1))
    return None if day_first == month_first else "dmy" if day_first else "mdy"


def read_times(name: str, cells: Cells, source: Source, trained: Style | None = None) -> Times:
    """The style that the column had in training is the last resort for a cell such as 03/04/2024."""
    series, trained = as_series(cells), trained or Style()
    if series.dtype == pl.String:
        return _read_text(name, series, source, trained)
    if series.dtype == pl.Time:
        seconds, style = series.cast(pl.Int64).to_numpy() / 1e9, Style(clock=True)
    elif series.dtype == pl.Duration:
        seconds, style = series.dt.total_microseconds().to_numpy() / 1e6, Style(clock=True)
    elif series.dtype.is_temporal():
        seconds, style = _epoch(series), Style()
    elif series.dtype == pl.Boolean:
        seconds, style = np.full(len(series), np.nan), Style()
    else:
        series = series.cast(pl.Float64).fill_nan(None)
        seconds, style = _from_numbers(series.to_numpy(), trained)
    zone = getattr(series.dtype, "time_zone", None)
    if zone in (None, "UTC"):
        offsets = np.full(len(series), IN_UTC if zone else _zone_of(style))
    else:
        offsets = np.round(_epoch(series.dt.replace_time_zone(None)) - seconds)
    return Times(seconds, offsets, np.isnan(seconds) & series.is_not_null().to_numpy(), style)


def read_plain_times(cells: Sequence[Any]) -> list[tuple[float, float]] | None:
    """The seconds and offsets that `read_times` would give, or None unless all are in ISO's usual form."""
    times = []
    for cell in cells:
        if type(cell) is not str or not _ISO_MOMENT(cell):
            return None
        try:
            moment = datetime.fromisoformat(cell)
        except ValueError:
            return None
        if (offset := moment.utcoffset()) is None:
            times.append((moment.replace(tzinfo=UTC).timestamp(), NO_ZONE))
        else:
            times.append((moment.timestamp(), IN_UTC if cell[-1] == "Z" else offset.total_seconds()))
    return times


def _zone_of(style: Style) -> float:
    return IN_UTC if style.scale in ("seconds", "milliseconds") else NO_ZONE


def _offsets(text: pl.Series) -> Floats:
    if not text.str.contains(_ZONE).any():
        return np.full(len(text), NO_ZONE)
    zones = text.str.tail(6).str.extract("(?i)([-+][0-9:]+|[a-z])$").set(~text.str.contains(_ZONE), None)
    seconds = {zone: _offset(zone) for zone in zones.drop_nulls().unique()}
    return zones.replace_strict(seconds, default=NO_ZONE, return_dtype=pl.Float64).to_numpy()


def _offset(zone: str) -> float:
    if zone.isalpha():
        return IN_UTC
    hours, minutes = int(zone[1:3]), int(zone[3:].lstrip(":") or 0)
    return float((hours * 60 + minutes) * (-60 if zone[0] == "-" else 60))


def _epoch(moments: pl.Series) -> Floats:
    return np.asarray(moments.dt.epoch("us").to_numpy() / 1e6)


def scale_of(values: Floats) -> Scale:
    fitting = (name for name, (low, high) in _SCALES.items() if not ((values < low) | (values > high)).any())
    return next(fitting, "seconds")


def _from_numbers(values: Floats, trained: Style) -> tuple[Floats, Style]:
    values = np.where(np.abs(values) < 1e14, values, np.nan)
    if trained.clock:
        return values, trained
    scale = trained.scale or scale_of(values)
    if scale == "serial_days":
        seconds = np.round((values - _SERIAL_DAY_OF_1970) * DAY, 3)
    elif scale in ("seconds", "milliseconds"):
        seconds = values / (1 if scale == "seconds" else 1e3)
    else:
        factor, first_day, length = _DIGIT_SCALES[scale]
        digits = as_series(np.floor(values) * factor + first_day).cast(pl.Int64).cast(pl.String)
        seconds = _epoch(digits.str.to_date("%Y%m%d", strict=False)) + values % 1 * length * DAY
    return seconds, Style(scale=scale)


def _read_text(name: str, text: pl.Series, source: Source, trained: Style) -> Times:
    sample = sample_text(text, 100)
    # Most long columns have the year first and one format throughout, and need no other pass.
    if sample and re.match("[0-9]{4}-", sample[0]) and (shape := _MOMENT.fullmatch(sample[0])):
        seconds = _parse(text, _format_of(shape, "ymd"))
        if np.count_nonzero(seconds >= _YEAR_1000) == text.count():
            offsets = _offsets(text.str.strip_chars()) if shape["zone"] else np.full(len(text), NO_ZONE)
            return Times(seconds, offsets, np.zeros(len(text), dtype=np.bool_), Style())
    text = text.str.strip_chars()
    clocks = [cell for cell in sample if re.match(_TIME_OF_DAY, cell)]
    if 2 * len(clocks) > len(sample) and (trained.clock or not all(map(_DOTTED_DATE.fullmatch, clocks))):
        seconds, style = _times_of_day(text), Style(clock=True)
    elif 2 * pl.Series(sample, dtype=pl.String).cast(pl.Float64, strict=False).count() > len(sample):
        seconds, style = _from_numbers(text.cast(pl.Float64, strict=False).to_numpy(), trained)
    else:
        seconds, style = _moments_in_best_order(
            name, text, source.options.date_order, source.date_order or trained.order
        )
    unreadable = np.isnan(seconds)
    unreadable[unreadable] = ~is_missing(text.filter(unreadable))
    offsets = np.full(len(text), _zone_of(style)) if style.clock or style.scale else _offsets(text)
    return Times(seconds, offsets, unreadable, style)


def _times_of_day(text: pl.Series) -> Floats:
    *fields, half = text.str.extract_groups(_TIME_OF_DAY).struct.unnest().get_columns()
    hour, *rest = (field.str.replace(",", ".", literal=True).cast(pl.Float64) for field in fields)
    minute, second, dotted_minute, dotted_second = (field.fill_null(0) for field in rest)
    hour = (hour % 12 + 12 * (half.str.to_lowercase() == "pm").cast(pl.Float64)).fill_null(hour)
    return (3600 * hour + 60 * (minute + dotted_minute) + second + dotted_second).to_numpy(writable=True)


def _moments_in_best_order(
    name: str, text: pl.Series, given: DateOrder | None, likely: DateOrder | None
) -> tuple[Floats, Style]:
    if text.head(1000).str.contains(f"(?i){_PERIOD}").any():
        for pattern, replacement in _PERIODS:
            text = text.str.replace(pattern, replacement)
    dates = text.filter(text.str.contains(r"^(?:[A-Za-z]+,? )?[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}"))
    order = None if dates.is_empty() else given or _best_order(name, dates, likely)
    seconds = _moments(text, order or "dmy")
    if len(unread := np.flatnonzero(np.isnan(seconds))):  # meters end a day at 24:00
        midnights = text.gather(unread).str.replace("([ T])24:00", "${1}00:00")
        seconds[unread] = _moments(midnights, order or "dmy") + DAY
    return seconds, Style(order=order)


def _best_order(name: str, cells: pl.Series, likely: DateOrder | None) -> DateOrder:
    # Hourly rows repeat each date, and dropping the repeats first spares the pattern most of its work.
    starts = (
        cells if cells.str.contains("^[A-Za-z]").any() else cells.str.head(10).unique(maintain_order=True)
    )
    dates = starts.str.extract("([0-9]+[-/.][0-9]+[-/.][0-9]+)").unique(maintain_order=True)
    orders: list[DateOrder] = ["dmy", "mdy", "ymd"]
    readings = {order: _moments(dates, order) for order in orders}
    valid = {order: np.isfinite(seconds).sum() for order, seconds in readings.items()}
    best = [order for order in orders if valid[order] == max(valid.values())]
    if likely in best:
        return likely
    if best[:2] != ["dmy", "mdy"] or "." in dates[0]:  # nobody writes the month first with points
        return best[0]
    differs = np.flatnonzero(np.abs(readings["dmy"] - readings["mdy"]) > 0)
    if len(differs) == 0:
        return "dmy"
    raise InputError(
        f"Column {quote(name)} is ambiguous: {quote(dates[int(differs[0])])} may have the day or the month "
        "first. Set the option date_order to 'dmy' or 'mdy'."
    )


def _moments(text: pl.Series, order: DateOrder) -> Floats:
    """Applies the format of the first cells to the column, then that of the cells left over, and so on."""
    seconds = np.full(len(text), np.nan)
    left, tried = np.arange(len(text)), set[str]()
    while len(tried) < _MOST_FORMATS:
        shapes = (_MOMENT.fullmatch(cell) for cell in text.drop_nulls().head(200))
        formats = (_format_of(shape, order) for shape in shapes if shape)
        if (form := next((form for form in formats if form not in tried), None)) is None:
            break
        tried.add(form)
        found = _parse(text, form)
        read = found >= _YEAR_1000  # %Y would take the 24 of 3/4/24 for the year 24
        seconds[left[read]] = found[read]
        still = ~read & text.str.contains("[0-9]").fill_null(False).to_numpy() if not read.all() else ~read
        left, text = left[still], text.filter(still)
    return seconds


def _parse(text: pl.Series, form: str) -> Floats:
    """As a streaming query, which uses all the cores."""
    moments = pl.first().str.to_datetime(form, time_unit="us", strict=False, cache=False)
    return _epoch(text.to_frame().lazy().select(moments).collect(engine="streaming").to_series())


def _format_of(shape: re.Match[str], order: DateOrder) -> str:
    form = re.sub("[A-Za-z]+", "%A", shape["weekday"] or "") + _date_format(shape["date"], order)
    if shape["gap"]:
        form += shape["gap"] + ("%I" if shape["half"] else "%H") + shape["mark"] + "%M"
        form += f"{shape['second'][0]}%S" if shape["second"] else ""
        form += "%.f" if shape["part"] else ""
        form += re.sub("[A-Za-z]+", "%p", shape["half"] or "")
        form += re.sub("[-+].*", "%#z", shape["zone"] or "")
    return form


def _date_format(date: str, order: DateOrder) -> str:
    if date.isdigit():
        return "%Y%m%d"
    field = re.compile("[0-9]+|[A-Za-z]+")
    parts = field.findall(date)
    if parts[0].isalpha():
        roles = "mdy"
    elif len(parts[0]) == 4:
        roles = "ymd"
    else:
        roles = "dmy" if parts[1].isalpha() else order
    codes = (
        "%B" if part.isalpha() else "%Y" if role == "y" and len(part) > 2 else f"%{role}"
        for part, role in zip(parts, roles, strict=True)
    )
    return field.sub(lambda _: next(codes), date)
