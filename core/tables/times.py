"""Dates and times, as seconds since 1970 in UTC; a time of day alone, as seconds since midnight."""

import math
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from rsvr.core.common.arrays import Floats, Mask
from rsvr.core.tables.cells import Cells, as_series, is_missing, sample_text, spread
from rsvr.core.tables.date_orders import find_order, first_year_of_past
from rsvr.core.tables.moments import (
    epoch_seconds,
    has_short_year,
    is_moment,
    read_if_uniform,
    read_moments,
    respell,
)
from rsvr.core.tables.read_options import DateOrder
from rsvr.core.tables.table import Source

HOUR = 3600.0
DAY = 24 * HOUR
# In place of an offset: the time is what the local clock showed; or it is in UTC, and silent on that clock.
NO_ZONE, IN_UTC = math.nan, math.inf
FIRST_YEAR = 1970
Scale = Literal[
    "years",
    "yyyymm",
    "yyyymmdd",
    "yyyymmddhh",
    "yyyymmddhhmm",
    "yyyymmddhhmmss",
    "serial_days",
    "seconds",
    "milliseconds",
]

_TIME_OF_DAY = r"^([0-9]{1,3})(?::([0-5][0-9])(?::([0-5][0-9](?:[.,][0-9]+)?))?|\.([0-5][0-9])\.([0-5][0-9]))"
_TIME_OF_DAY += r" ?(?:([AaPp])[Mm]?)?$"
_IS_TIME_OF_DAY = re.compile(_TIME_OF_DAY).match
_DOTTED_DATE = re.compile(r"(?!00)[0-3]?[0-9]\.(?:0[1-9]|1[0-2])\.[0-9]{2}")  # 10.03.04, not 18.00.00
_ISO_MOMENT = re.compile(
    r"(?:19|20)\d\d-\d\d-\d\d"
    r"(?:[T ](?:[01]\d|2[0-3]):\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|[-+][01]\d:[0-5]\d)?)?",
    re.ASCII,
).fullmatch
_ZONE = r"(?i)[ T_][0-9]{1,2}[:.][0-9:.]+(?: ?[ap]m)? ?(?:UTC|GMT)?([-+][0-9]{2}(?::?[0-9]{2})?|Z|UTC|GMT)$"
_SCALES: dict[Scale, tuple[float, float]] = {
    "years": (1600, 2200),
    "serial_days": (20_000, 80_000),  # a spreadsheet's, from 1954 on
    "yyyymm": (160_001, 220_012),
    "yyyymmdd": (16_000_101, 22_001_231),
    "milliseconds": (1e11, 1e14),
}
# What makes the digits of a full date out of each, and how many days a fraction is a fraction of.
_DIGIT_SCALES = {"years": (10_000, 101, 365), "yyyymm": (100, 1, 30), "yyyymmdd": (1, 0, 1)}
_STAMP_SCALES: tuple[Scale, ...] = ("yyyymmddhh", "yyyymmddhhmm", "yyyymmddhhmmss")
_EPOCH = datetime(1970, 1, 1)
_SERIAL_DAY_OF_1970 = 25_569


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
    return bool(_IS_TIME_OF_DAY(cell)) or is_moment(cell)


def read_times(name: str, cells: Cells, source: Source, trained: Style | None = None) -> Times:
    """`trained` is None in training itself. Later it settles a cell such as 03/04/24."""
    series = as_series(cells)
    if series.dtype == pl.String:
        return _read_text(name, series, source, trained)
    if series.dtype == pl.Time:
        seconds, style = series.cast(pl.Int64).to_numpy() / 1e9, Style(clock=True)
    elif series.dtype == pl.Duration:
        seconds, style = series.dt.total_microseconds().to_numpy() / 1e6, Style(clock=True)
    elif series.dtype.is_temporal():
        seconds, style = epoch_seconds(series), Style()
    elif series.dtype == pl.Boolean:
        seconds, style = np.full(len(series), np.nan), Style()
    else:
        series = series.cast(pl.Float64).fill_nan(None)
        seconds, style = _from_numbers(series.to_numpy(), trained or Style())
    zone = getattr(series.dtype, "time_zone", None)
    if zone in (None, "UTC"):
        offsets = np.full(len(series), IN_UTC if zone else _zone_of(style))
    else:
        offsets = offsets_in_zone(seconds, zone)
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
            times.append(((moment - _EPOCH).total_seconds(), NO_ZONE))
        else:
            times.append((moment.timestamp(), IN_UTC if cell[-1] == "Z" else offset.total_seconds()))
    return times


def offsets_in_zone(instants: Floats, zone: str) -> Floats:
    """What the zone's clock is ahead of UTC at each instant, in seconds."""
    whole = np.floor(instants)
    moments = as_series(whole * 1e6).cast(pl.Int64).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)
    return np.round(epoch_seconds(moments.dt.replace_time_zone(None)) - whole)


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


def scale_of(values: Floats) -> Scale:
    """By the numbers' size. Digits that run on to the hour must be valid, or they are Unix times."""
    present = values[~np.isnan(values)]
    sample = present[spread(len(present), 200)]
    for scale in _STAMP_SCALES:
        century = sample // 10 ** (len(scale) - 2)
        is_recent = len(sample) and np.isin(century, (19, 20)).all()
        if is_recent and not np.isnan(_from_stamps(sample, scale)).any():
            return scale
    fitting = (name for name, (low, high) in _SCALES.items() if not ((values < low) | (values > high)).any())
    return next(fitting, "seconds")


def _from_stamps(values: Floats, scale: Scale) -> Floats:
    """Such as 202401131830."""
    day, clock = np.divmod(values * 10.0 ** (len(_STAMP_SCALES[-1]) - len(scale)), 1e6)
    hour, minute, second = clock // 1e4, clock // 100 % 100, clock % 100
    valid = (clock <= 240_000) & (minute < 60) & (second < 60)
    return np.where(valid, _from_days(day) + hour * HOUR + minute * 60 + second, np.nan)


def _from_days(digits: Floats) -> Floats:
    text = as_series(digits).cast(pl.Int64).cast(pl.String)
    return epoch_seconds(text.str.to_date("%Y%m%d", strict=False))


def _from_numbers(values: Floats, trained: Style) -> tuple[Floats, Style]:
    values = np.where(np.abs(values) < 1e14, values, np.nan)
    if trained.clock:
        return values, trained
    scale = trained.scale or scale_of(values)
    if scale == "serial_days":
        seconds = np.round((values - _SERIAL_DAY_OF_1970) * DAY, 3)
    elif scale in ("seconds", "milliseconds"):
        seconds = values / (1 if scale == "seconds" else 1e3)
    elif scale in _STAMP_SCALES:
        seconds = _from_stamps(values, scale)
    else:
        factor, first_day, length = _DIGIT_SCALES[scale]
        seconds = _from_days(np.floor(values) * factor + first_day) + values % 1 * length * DAY
    return seconds, Style(scale=scale)


def _read_text(name: str, text: pl.Series, source: Source, trained: Style | None) -> Times:
    sample = sample_text(text, 100)
    if sample and (seconds := read_if_uniform(text, sample[0])) is not None:
        zoned = re.search(_ZONE, sample[0])
        offsets = _offsets(text.str.strip_chars()) if zoned else np.full(len(text), NO_ZONE)
        return Times(seconds, offsets, np.zeros(len(text), dtype=np.bool_), Style())
    text, known = text.str.strip_chars(), trained or Style()
    clocks = [*filter(_IS_TIME_OF_DAY, sample)]
    if 2 * len(clocks) > len(sample) and (known.clock or not all(map(_DOTTED_DATE.fullmatch, clocks))):
        seconds, style = _times_of_day(text), Style(clock=True)
    elif 2 * pl.Series(sample, dtype=pl.String).cast(pl.Float64, strict=False).count() > len(sample):
        seconds, style = _from_numbers(text.cast(pl.Float64, strict=False).to_numpy(), known)
    else:
        text = respell(text)
        seconds, style = _dates(name, text, source, trained)
    unreadable = np.isnan(seconds)
    unreadable[unreadable] = ~is_missing(text.filter(unreadable))
    offsets = np.full(len(text), _zone_of(style)) if style.clock or style.scale else _offsets(text)
    return Times(seconds, offsets, unreadable, style)


def _times_of_day(text: pl.Series) -> Floats:
    *fields, half = text.str.extract_groups(_TIME_OF_DAY).struct.unnest().get_columns()
    hour, *rest = (field.str.replace(",", ".", literal=True).cast(pl.Float64) for field in fields)
    minute, second, dotted_minute, dotted_second = (field.fill_null(0) for field in rest)
    hour = (hour % 12 + 12 * (half.str.to_lowercase() == "p").cast(pl.Float64)).fill_null(hour)
    return (3600 * hour + 60 * (minute + dotted_minute) + second + dotted_second).to_numpy(writable=True)


def _dates(name: str, text: pl.Series, source: Source, trained: Style | None) -> tuple[Floats, Style]:
    known = trained or Style()
    order = find_order(name, text, source.options.date_order, source.date_order or known.order)
    first_year = None if known.first_year == FIRST_YEAR else known.first_year
    seconds = read_moments(text, order or "dmy", first_year)
    short = trained is None and any(has_short_year(cell, order or "dmy") for cell in sample_text(text, 10))
    if short and (first_year := first_year_of_past(seconds)):
        seconds = read_moments(text, order or "dmy", first_year)
    return seconds, Style(order=order, first_year=first_year or FIRST_YEAR)
