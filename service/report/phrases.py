"""Numbers, times and terms as people read them, for the pages and the command line."""

import math
import re
from datetime import datetime, timedelta

from rsvr.core.model.summary import Summary

MEASURED_ON = {
    "later_rows": "later rows",
    "other_groups": "groups that it had not seen",
    "test": "the test rows",
    "held_out": "held-out rows",
    "training": "its own training rows",
}
HOW_MEASURED = {
    "later_rows": "The model was fitted up to each of several moments, and predicted the rows that followed.",
    "other_groups": "Each group was predicted by a fit that had seen none of its rows.",
    "test": "The test rows had no part in the fit.",
    "held_out": "Each row was predicted by a fit that had not seen it.",
    "training": "There were too few rows to hold any out, so new rows will lie further off.",
}
REASONS = {
    "spike": ("Spike", "a lone value far from what was expected"),
    "sentinel": ("Sentinel", "a zero, or a code such as −999, in place of a reading"),
    "unit_slip": ("Unit slip", "off by a power of ten"),
    "stuck": ("Stuck", "held at one value, or stopped"),
    "capped": ("Capped", "held at a limit while more was expected"),
    "shifted": ("Shifted", "too high or too low for a while"),
}
ERRORS = {
    "Median error": "median_error",
    "Mean error": "mae",
    "RMSE, trusted rows": "trusted_rmse",
    "RMSE, all rows": "rmse",
}

_LONG_DECIMAL = re.compile(r"-?\d{1,4}\.\d{7,}(e[-+]\d\d)?")
_WHOLE_MINUTE = re.compile(r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(?::00(?:\.0+)?)?")
_NEGATIVE = re.compile(r"-[\d.,]+")
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799  # of the years 1 to 9999


def number(value: float | None, digits: int = 3) -> str:
    """Rounded for reading: at least `digits` significant ones, and an exponent only at the extremes."""
    if value is None:
        return "–"
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        text = f"{value:,.0f}"
    else:
        text = f"{value + 0.0:.{digits}g}"
    return text.replace("-", "−")


def percent(share: float) -> str:
    """Never rounds some to none, or most to all."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.0995 or 0.99 < share < 1 else f"{share:.0%}"


def shorten(value: object, longest: int = 200) -> str:
    """No one cell or name can swell the page."""
    text = str(value)
    return text if len(text) <= longest else text[:longest] + "…"


def apart_from(value: float, other: float) -> str:
    """With enough digits to show how it differs from `other`."""
    gap = abs(value - other) or 1.0
    return number(value, min(3 + int(math.log10(1 + abs(value) / gap)), 15))


def within(value: float, width: float) -> str:
    """To two digits of the `width` of its range, so that a range's figures have the same decimals."""
    if not (1e-4 < width < 1e12 and abs(value) < 1e12):
        return apart_from(value, value + width)
    decimals = max(1 - math.floor(math.log10(width)), 0)
    return f"{value:z,.{decimals}f}".replace("-", "−")


def signed(value: float) -> str:
    return f"{'+' * (value > 0)}{number(value)}"


def day(moment: datetime) -> str:
    return f"{moment.day}\xa0{moment:%b}\xa0{moment.year}"


def moments(seconds: list[float], are_clock: bool) -> list[str]:
    """With the month in letters, so that a swap of day and month shows."""
    known = {each: _moment(each) for each in seconds if not math.isnan(each)}
    clock = "%H:%M:%S" if any(each.second for each in known.values()) else "%H:%M"
    if not are_clock and all(each.time() == datetime.min.time() for each in known.values()):
        clock = ""
    texts = {
        key: f"{'' if are_clock else day(each)} {each.strftime(clock)}".strip() for key, each in known.items()
    }
    return [texts.get(each, "–") for each in seconds]


def _moment(seconds: float) -> datetime:
    return datetime(1970, 1, 1) + timedelta(seconds=round(min(max(seconds, _FIRST_SECOND), _LAST_SECOND)))


def period(start: float, end: float) -> str:
    """From seconds since 1970. It gives a date once if it can, and a time of day only if there is one."""
    first, last = _moment(start), _moment(end)
    clock = "%H:%M:%S" if first.second or last.second else "%H:%M"
    dates = day(first), day(last)
    if first.time() == last.time() == datetime.min.time():
        return " to ".join(dict.fromkeys(dates))
    again = "" if first.date() == last.date() else f"{dates[1]}\xa0"
    return f"{dates[0]}\xa0{first:{clock}} to {again}{last:{clock}}"


def r2(value: float | None) -> str:
    return ">0.999" if value is not None and 0.999 < value < 1 else number(value)


def cell(value: object) -> str:
    """A table's cell, with its digits cut short if it is a long decimal."""
    if value is None:
        return "–"
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    if moment := _WHOLE_MINUTE.fullmatch(text):
        return " ".join(moment.groups())
    text = f"{float(text):.6g}" if _LONG_DECIMAL.fullmatch(text) else shorten(text)
    return text.replace("-", "−") if _NEGATIVE.fullmatch(text) else text


def by_relevance(summary: Summary) -> list[tuple[str, float]]:
    shares = summary.metrics.relevance
    return sorted(((name, shares.get(name, 0.0)) for name in summary.features), key=lambda pair: -pair[1])
