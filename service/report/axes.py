"""Scales and their ticks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np

from rsvr.core.common.arrays import Floats

_MARGIN = 0.06
_YEAR = 365.2425 * 86400
_FIRST_DATE, _LAST_DATE = -1000 * _YEAR, 1000 * _YEAR
_MOST_STEPS, _MOST_SHORT_STEPS = 6, 4.5
_MOST_DECADES = 5
_MOST_LETTERS = 34  # of all the labels of an axis, which must fit across a phone
_MOST_DATES = 4  # their labels are long
_SUFFIXES = {6: "M", 9: "B", 12: "T"}
# numpy's units of time: the length of each, the multiples that make round steps, and the label of a tick.
_TIME_UNITS = {
    "s": (1, (1, 2, 5, 10, 15, 30), "%H:%M:%S"),
    "m": (60, (1, 2, 5, 10, 15, 30), "%H:%M"),
    "h": (3600, (1, 2, 3, 6, 12), "%H:%M"),
    "D": (86400, (1, 2, 4, 7, 14), "{day} %b"),
    "M": (_YEAR / 12, (1, 2, 3, 6), "%b"),
    "Y": (_YEAR, (1, 2, 5, 10, 20, 50, 100, 200, 500), "{year}"),
}


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: dict[float, str]
    kind: Literal["numbers", "dates", "names"] = "numbers"
    bend: float = 0.0
    """If it is not 0, the scale is logarithmic well above this value, and straight near zero."""

    @classmethod
    def of_numbers(
        cls, title: str, low: float, high: float, *, whole: bool = False, short: bool = False
    ) -> "Axis":
        low, high = _padded(low, high)
        step = round_step((high - low) / (_MOST_SHORT_STEPS if short else _MOST_STEPS))
        size = max(abs(low), abs(high))
        step = max(step, 1) if whole else step
        places = [step * turn for turn in range(math.ceil(low / step), math.floor(high / step) + 1)]
        ticks = [(place, _label(place, step, size)) for place in places]
        while len(ticks) > 2 and len(ticks) * max(len(label) for _, label in ticks) > _MOST_LETTERS:
            ticks = ticks[::2]
        return cls(title, low, high, dict(ticks))

    @classmethod
    def of_decades(cls, title: str, least: float, high: float, with_zero: bool) -> "Axis":
        """`least` is the least value above zero."""
        bend = least / 2
        powers = range(math.ceil(math.log10(least) - 1e-9), math.floor(math.log10(high) + 1e-9) + 1)
        places = [10.0**power for power in powers[:: -(-len(powers) // _MOST_DECADES)]]
        ends = _padded(0 if with_zero else math.asinh(least / bend), math.asinh(high / bend))
        low, high = (bend * math.sinh(end) for end in ends)
        ticks = {0.0: "0"} if with_zero else {}
        return cls(title, low, high, ticks | {at: _label(at, at, at) for at in places}, bend=bend)

    @classmethod
    def of_times(cls, title: str, low: float, high: float) -> "Axis":
        """The values are seconds since 1970."""
        low, high = _padded(low, max(high, low + 10))
        if not _FIRST_DATE < low < high < _LAST_DATE:  # such as 9999-12-31, for "never"
            years = cls.of_numbers(title, 1970 + low / _YEAR, 1970 + high / _YEAR)
            return cls(title, low, high, {(year - 1970) * _YEAR: text for year, text in years.ticks.items()})
        return cls(title, low, high, _date_ticks(low, high), "dates")

    @classmethod
    def of_clock(cls, title: str) -> "Axis":
        """The values are seconds since midnight."""
        return cls(title, *_padded(0, 86400), {3600.0 * hour: f"{hour}:00" for hour in range(0, 25, 6)})

    @classmethod
    def of_names(cls, title: str, names: Sequence[str]) -> "Axis":
        """The names stand at 0, 1, 2 and so on."""
        return cls(title, -0.5, len(names) - 0.5, dict(enumerate(names)), "names")

    def share(self, values: Floats) -> Floats:
        """0 at the low end, and 1 at the high end."""
        low, high = self._bent(np.array([self.low, self.high]))
        return np.asarray((self._bent(values) - low) / (high - low))

    def steps(self, low: float, high: float, count: int) -> Floats:
        """Values that stand evenly along it."""
        first, last = self._bent(np.array([low, high]))
        even = np.linspace(first, last, count)
        return np.asarray(self.bend * np.sinh(even) if self.bend else even)

    def _bent(self, values: Floats) -> Floats:
        return np.arcsinh(values / self.bend) if self.bend else values


def extent(bulk: Floats, others: Floats | None = None, reach: float = 2) -> tuple[float, float]:
    """A range for `bulk` that stretches up to `reach` of its widths toward stray values, and no further."""
    values = bulk if others is None else np.r_[bulk, others]
    low, high = np.quantile(bulk if len(bulk) else values, [0.02, 0.98], method="nearest")
    if low == high:
        return float(values.min()), float(values.max())
    near = values[np.abs(values - (low + high) / 2) <= (reach + 0.5) * (high - low)]
    return float(near.min()), float(near.max())


def _padded(low: float, high: float) -> tuple[float, float]:
    size = max(abs(low), abs(high))
    margin = _MARGIN * (high - low) if high - low > 1e-11 * size else 0.1 * size or 1.0
    return low - margin, high + margin


def round_step(least: float) -> float:
    """1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * multiple for multiple in (1, 2, 5, 10) if power * multiple >= least)


def _date_ticks(low: float, high: float) -> dict[float, str]:
    """The first label is a whole date. A later one repeats the day or the year only where that changes."""
    unit, multiple = next(
        (unit, multiple)
        for unit, (length, multiples, _) in _TIME_UNITS.items()
        for multiple in multiples
        if high - low <= _MOST_DATES * length * multiple
    )
    first, last = np.array([low, high]).astype("M8[s]").astype(f"M8[{unit}]").astype(int)
    since = -1970 if unit == "Y" else 4 if unit == "D" else 0  # round years, and weeks from a Monday
    turns = np.arange(first - (first - since) % multiple, last + 1, multiple)
    ticks, before = {}, None
    for moment in turns.astype(f"M8[{unit}]").astype("M8[s]"):
        if low <= (place := float(moment.astype(int))) <= high:
            ticks[place], before = _date_label(moment.item(), before, unit), moment.item()
    return ticks


def _date_label(moment: datetime, before: datetime | None, unit: str) -> str:
    form = _TIME_UNITS[unit][2]
    date, clock = ("", form) if unit in "smh" else (form, "")
    if clock and (before is None or before.date() != moment.date()):
        date, clock = _TIME_UNITS["D"][2], "" if moment.time() == datetime.min.time() else clock
    if unit != "Y" and (before is None or before.year != moment.year):
        date += " {year}"
    return moment.strftime(f"{date} {clock}".strip().format(day=moment.day, year=moment.year))


def _label(value: float, step: float, size: float) -> str:
    """With just the digits that tell it from its neighbours."""
    last_digit = math.floor(math.log10(step) + 1e-9)
    if abs(value) < step / 2:
        return "0"
    power = 3 * math.floor(math.log10(size) / 3)
    if power in _SUFFIXES:
        text = np.format_float_positional(value / 10**power, max(power - last_digit, 0), trim="-")
        text += _SUFFIXES[power]
    elif 1e-3 <= size < 1e6:
        grouping = "" if 1800 < size < 2200 else ","  # these may be years
        text = f"{value:{grouping}.{max(-last_digit, 0)}f}"
    else:
        digits = max(math.floor(math.log10(abs(value))) - last_digit, 0)
        text = np.format_float_scientific(value, digits, trim="-", exp_digits=1).replace("+", "")
    return text.replace("-", "−")
