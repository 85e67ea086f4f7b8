"""What a date such as 03/04/24 leaves open: which number is which, and the century."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple, get_args

import numpy as np
import polars as pl

from rsvr.core.common.arrays import Floats
from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import quote
from rsvr.core.tables.moments import read_moments, respell
from rsvr.core.tables.read_options import DateOrder

_DAY_AND_MONTH = re.compile("([0-9]{1,2})[-/]([0-9]{1,2})[-/][0-9]{4}").match
_OPEN_DATE = r"^([0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2,4})"
_BARE_DATE = re.compile(_OPEN_DATE).fullmatch
_CLOCK = re.compile("[0-9]{1,2}:[0-9]{2}").match
_ENOUGH_DATES = 70  # they cross into two new months, so the times of day can add nothing
_SAME_STEP = 0.11  # as a logarithm, so that months of 28 and 31 days are alike
_CLEAR_LEAD = 2  # one step that is seven times as long
_SOON, _LATELY = 5, 35  # years


class _Steps(NamedTuple):
    usual: float
    unevenness: float  # the sum of |log(step / usual)|
    regular: bool  # most steps are the usual one


def evident_date_order(cells: Iterable[str]) -> DateOrder | None:
    """The order of the dates that can be read in only one way, if they agree."""
    pairs = [(int(match[1]), int(match[2])) for match in filter(None, map(_DAY_AND_MONTH, cells))]
    day_first, month_first = (any(pair[side] > 12 for pair in pairs) for side in (0, 1))
    return None if day_first == month_first else "dmy" if day_first else "mdy"


def order_by_clock(rows: Sequence[Sequence[str]]) -> DateOrder | None:
    """Where dates and times of day stand side by side, the order that makes their steps regular together."""
    first = rows[0] if rows else ()
    for at in range(len(first) - 1):
        if _BARE_DATE(first[at]) and _CLOCK(first[at + 1]):
            joined = respell(pl.Series([" ".join(row[at : at + 2]) for row in rows]))
            readings = _most_valid({order: read_moments(joined, order) for order in get_args(DateOrder)})
            orders = _evenest({order: _steps(seconds) for order, seconds in readings.items()})
            return orders[0] if len(orders) == 1 else None
    return None


def find_order(
    name: str, text: pl.Series, given: DateOrder | None, likely: DateOrder | None
) -> DateOrder | None:
    """Of the orders that make the most dates valid, the one with regular steps. None if no date needs one."""
    # Hourly rows repeat each date, and dropping the repeats first spares the pattern most of its work.
    starts = text.str.head(10).unique(maintain_order=True)
    dates = starts.str.extract(_OPEN_DATE).drop_nulls().unique(maintain_order=True)
    if dates.is_empty() or given:
        return None if dates.is_empty() else given
    readings = _most_valid({order: read_moments(dates, order) for order in get_args(DateOrder)})
    orders = list(readings)
    if likely in orders:
        return likely
    if "dmy" in orders and "mdy" in orders and ("." in dates[0] or _agree(readings["dmy"], readings["mdy"])):
        orders.remove("mdy")  # nobody writes the month first with points
    if len(orders) > 1:
        timed = len(dates) < _ENOUGH_DATES
        moments = {order: read_moments(text, order) if timed else readings[order] for order in orders}
        orders = _most_regular(moments)
    if len(orders) == 1:
        return orders[0]
    differs = np.abs(readings[orders[0]] - readings[orders[1]]) > 0
    first = {"dmy": "day", "mdy": "month", "ymd": "year"}
    raise InputError(
        f"Column {quote(name)} is ambiguous: {quote(dates[int(differs.argmax())])} may have the "
        f"{' or the '.join(map(first.__getitem__, orders))} first. "
        f"Set the option date_order to {' or '.join(map(repr, orders))}."
    )


def _most_valid(readings: dict[DateOrder, Floats]) -> dict[DateOrder, Floats]:
    valid = {order: np.isfinite(seconds).sum() for order, seconds in readings.items()}
    return {order: seconds for order, seconds in readings.items() if valid[order] == max(valid.values())}


def _agree(one: Floats, other: Floats) -> bool:
    return not (np.abs(one - other) > 0).any()


def _evenest(steps: dict[DateOrder, _Steps]) -> list[DateOrder]:
    """Several orders, if the steps do not settle it."""
    best = min(steps.values(), key=lambda each: each.unevenness)
    return [
        order
        for order in steps
        if not best.regular or steps[order].unevenness < best.unevenness + _CLEAR_LEAD
    ]


def _most_regular(moments: dict[DateOrder, Floats]) -> list[DateOrder]:
    steps = {order: _steps(seconds) for order, seconds in moments.items()}
    orders = _evenest(steps)
    # The year is seldom first. It stays in question where it turns one row a year into one a day.
    if "ymd" in orders and len(orders) > 1:
        finest = min(steps[order].usual for order in orders if order != "ymd")
        if not (steps["ymd"].regular and 100 * steps["ymd"].usual < finest):
            orders.remove("ymd")
    return orders


def _steps(seconds: Floats) -> _Steps:
    steps = np.diff(np.unique(seconds[~np.isnan(seconds)]))
    if len(steps) < 3:
        return _Steps(np.inf, 0, False)
    usual = float(np.quantile(steps, 0.5, method="lower"))
    departures = np.abs(np.log(steps / usual))
    odd = departures > _SAME_STEP
    return _Steps(usual, float(departures[odd].sum()), bool(odd.mean() < 0.4))


def first_year_of_past(seconds: Floats) -> int | None:
    """For years of two digits that were read as up to 2069: where their century begins, if they are past.

    Dates to come stand only where they run on from the present, as due dates do.
    """
    known = seconds[~np.isnan(seconds)]
    years = np.unique(known.astype("M8[s]").astype("M8[Y]").astype(int)) + 1970
    now = datetime.now(UTC).year
    future = years[years > now + 1]
    if len(future) == 0 or (future[0] <= now + _SOON and years[0] >= now - _LATELY):
        return None
    return (now + 2 + int(future[0])) // 2 - 100
