"""Dates as people and loggers spell them, with or without a time of day."""

import re
from datetime import timedelta

import numpy as np
import polars as pl

from rsvr.core.common.arrays import Floats
from rsvr.core.tables.read_options import DateOrder

# These patterns serve both Python's `re`, on samples, and polars, on whole columns. They ignore letter case.
_SHORT_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_MONTH = f"{_SHORT_MONTH}[a-z]*"
_YEAR = "((?:1[6-9]|2[01])[0-9]{2})"
_DIGITS = "[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}"
_CLOCK = "[0-9]{1,2}:[0-9]{2}(?::[0-9.]+)?(?: ?[ap]m)?"
_COMPACT = rf"^{_YEAR}-?([01][0-9])-?([0-3][0-9])[T:_ ]([0-2][0-9])([0-5][0-9])"

_MOMENT = re.compile(
    r"(?P<date>\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?"
    rf"|\d\d?\.?[- /]?{_MONTH},?[- /]?\d{{2,4}}|{_MONTH}[- /]\d\d?,?[- /]\d{{4}}"
    rf"|\d{{4}}[- /]{_MONTH}[- /]\d\d?|\d{{4}}-W\d\d-\d|\d{{8}}(?=[ T]))"
    r"(?:(?P<gap>T|,? |_)\d\d?(?P<mark>[:.])\d\d(?P<second>[:.]\d\d(?P<part>\.\d+)?)?(?P<half> ?[ap]m)?"
    r"(?P<zone> ?(?:(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?|Z|UTC|[A-Z]{1,3}T))?)?",
    re.IGNORECASE | re.ASCII,
).fullmatch

# Applied in order, they bring every other spelling to one that `_MOMENT` knows.
_RESPELLINGS = [
    ("  +|[\u00a0\u202f]", " "),
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""),
    ("sept([^e])", "Sep${1}"),
    (rf"({_SHORT_MONTH})\. ?", "${1} "),
    ("([0-9])(?:st|nd|rd|th)([ ,])", "${1}${2}"),
    (rf"^{_YEAR}[年년] ?([0-9]{{1,2}})[月월] ?([0-9]{{1,2}})[日일]", "${1}-${2}-${3}"),
    (r"^([0-9]{1,4})\. ([0-9]{1,2})\. ([0-9]{1,4})\.?", "${1}.${2}.${3}"),
    (rf"^([^:]{{6,}}) (?:-|at) ({_CLOCK})$", "${1} ${2}"),
    # A period stands for its start.
    ("^(.{5,}?[0-9mtz)])(?: (?:-|–|—|to|bis|/) |–)[0-9a-z].*[0-9].*$", "${1}"),
    ("^([0-9]{4}-[0-9]{2}[^/]*)/[p0-9].+$", "${1}"),
    (r"^([0-9]{2}\.[0-9]{2}\.[0-9]{4} [0-9]{2}:[0-9]{2})-[0-9]{2}:[0-9]{2}$", "${1}"),
    (rf"^{_YEAR}(?:[-/]|-?M)(0[1-9]|1[0-2])$", "${1}-${2}-01"),
    (rf"^(0?[1-9]|1[0-2])[-/]{_YEAR}$", "${2}-${1}-01"),
    (rf"^({_MONTH})[- ]{_YEAR}$", "1 ${1} ${2}"),
    (rf"^{_YEAR}[- ]({_MONTH})$", "1 ${2} ${1}"),
    (rf"^({_MONTH})-([0-9]{{2}})$", "1-${1}-${2}"),
    (rf"^{_YEAR}-?W([0-5][0-9])$", "${1}-W${2}-1"),
    *((rf"^{_YEAR}[- ]?Q{q}$|^Q{q}[- ]{_YEAR}$", f"${{1}}${{2}}-{3 * q - 2:02}-01") for q in range(1, 5)),
    # The time of day.
    (r"(:[0-9]{2}\S*) ?[(\[][a-z_/ ]+[)\]]$", "${1}"),
    (r"([0-9]) ?([ap])(?:\. ?m\.)?$", "${1} ${2}m"),
    ("(:[0-9]{2}:[0-9]{2})[:,]([0-9]+)", "${1}.${2}"),
    (rf"^({_MONTH}) ([0-9]{{1,2}}) ({_CLOCK}(?: \S+)?) {_YEAR}$", "${2} ${1} ${4} ${3}"),
    (rf"^({_CLOCK}),? ({_DIGITS})$", "${2} ${1}"),
    (rf"^([0-9]{{1,2}}[-/]?{_MONTH}[-/]?[0-9]{{2,4}}):([0-9]{{2}}:)", "${1} ${2}"),
    (rf"{_COMPACT}([0-5][0-9])", "${1}-${2}-${3} ${4}:${5}:${6}"),
    (_COMPACT, "${1}-${2}-${3} ${4}:${5}"),
    (rf"^({_DIGITS}[ T][0-9]{{1,2}})( ?[ap]m|Z)?$", "${1}:00${2}"),
]
_NEEDS_RESPELLING = "(?i)" + "|".join(f"(?:{pattern})" for pattern, _ in _RESPELLINGS)
_RESPELL_ONE = [
    (re.compile(pattern, re.IGNORECASE), re.sub(r"\$\{(\d)\}", r"\\g<\1>", new))
    for pattern, new in _RESPELLINGS
]
_MAY_BE_MOMENT = re.compile(rf"(?=.{{5,80}}$)(?:.*[0-9]{{2}}|.*{_SHORT_MONTH})", re.IGNORECASE).match
_MOST_FORMATS = 24
_YEAR_1000 = -30_610_224_000.0


def is_moment(cell: str) -> bool:
    if not _MAY_BE_MOMENT(cell):
        return False
    if _MOMENT(cell):
        return True
    for pattern, new in _RESPELL_ONE:
        cell = pattern.sub(new, cell)
    return bool(_MOMENT(cell))


def respell(text: pl.Series) -> pl.Series:
    """The stripped cells, in the spellings that `read_moments` takes."""
    places = text.str.contains(_NEEDS_RESPELLING).arg_true()
    if places.is_empty():
        return text
    cells = text.gather(places)
    for pattern, new in _RESPELLINGS:
        if cells.str.contains(f"(?i){pattern}").any():
            cells = cells.str.replace_all(f"(?i){pattern}", new)
    return text.clone().scatter(places, cells)


def read_if_uniform(text: pl.Series, first: str) -> Floats | None:
    """Most long columns have the year first and one format throughout, and need no other pass."""
    if not re.match("[0-9]{4}-", first) or not (shape := _MOMENT(first)):
        return None
    seconds = _parse(text, _format_of(shape, "ymd"))
    return seconds if np.count_nonzero(~np.isnan(seconds)) == text.count() else None


def read_moments(text: pl.Series, order: DateOrder, first_year: int | None = None) -> Floats:
    """Seconds since 1970, or NaN. A year of two digits is among the hundred from `first_year` on."""
    seconds = _by_formats(text, order, first_year)
    unread = np.flatnonzero(np.isnan(seconds))
    midnights = unread[text.gather(unread).str.contains("[ T]24:00").fill_null(False).to_numpy()]
    if len(midnights):  # meters end a day at 24:00
        starts = text.gather(midnights).str.replace("([ T])24:00", "${1}00:00")
        seconds[midnights] = _by_formats(starts, order, first_year) + timedelta(days=1).total_seconds()
    return seconds


def has_short_year(cell: str, order: DateOrder) -> bool:
    return (shape := _MOMENT(cell)) is not None and "%y" in _format_of(shape, order)


def epoch_seconds(moments: pl.Series) -> Floats:
    return np.asarray(moments.dt.epoch("us").to_numpy() / 1e6)


def _by_formats(text: pl.Series, order: DateOrder, first_year: int | None) -> Floats:
    """Applies the format of the first cell to the column, then that of the cells left over, and so on."""
    seconds = np.full(len(text), np.nan)
    left, tried = np.arange(len(text)), set[str]()
    examples = text.drop_nulls().head(1)
    while len(tried) < _MOST_FORMATS:
        formats = (_format_of(shape, order) for cell in examples if (shape := _MOMENT(cell)))
        if form := next((form for form in formats if form not in tried), ""):
            found = _parse(text, form, first_year)
            unread = np.isnan(found)
            seconds[left] = found
            left, text = left[unread], text.filter(unread)
        elif tried:
            break
        tried.add(form)
        # One cell of each shape, so that no number of bad cells hides a format.
        shapes = text.str.replace_all("[0-9]", "0")
        examples = text.filter(shapes.is_first_distinct() & shapes.str.contains("0.*00")).head(1000)
    return seconds


def _parse(text: pl.Series, form: str, first_year: int | None = None) -> Floats:
    """As a streaming query, which uses all the cores."""
    query = (
        text.to_frame()
        .lazy()
        .select(pl.first().str.to_datetime(form, time_unit="us", strict=False, cache=False))
    )
    if "%y" in form and first_year is not None:
        centuries = (pl.first().dt.year() - first_year) // 100
        query = query.select(pl.first().dt.offset_by(pl.format("{}y", -100 * centuries)))
    seconds = epoch_seconds(query.collect(engine="streaming").to_series())
    return np.where(seconds >= _YEAR_1000, seconds, np.nan)  # %Y would take the 24 of 3/4/24 for the year 24


def _format_of(shape: re.Match[str], order: DateOrder) -> str:
    form = _date_format(shape["date"], order)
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
    if date[4:6].upper() == "-W":
        return "%G-W%V-%u"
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
