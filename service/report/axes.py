"""Scales and their ticks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
from matplotlib import dates, ticker

from rsvr.core.common.arrays import Floats

_MARGIN = 0.06
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEAR = 365.2425 * 86400
_FIRST_DATE, _LAST_DATE = -1000 * _YEAR, 1000 * _YEAR


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: dict[float, str]
    is_named: bool = False
    """Its ticks are names, which share the width among them."""

    @classmethod
    def of_numbers(cls, title: str, low: float, high: float, *, whole: bool = False) -> "Axis":
        low, high = _padded(low, high)
        places = ticker.MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high)
        step, size = places[1] - places[0], max(abs(low), abs(high))
        return cls(
            title, low, high, {place: _label(place, step, size) for place in places if low <= place <= high}
        )

    @classmethod
    def of_times(cls, title: str, low: float, high: float) -> "Axis":
        """The values are seconds since 1970."""
        low, high = _padded(low, max(high, low + 10))
        if not _FIRST_DATE < low < high < _LAST_DATE:  # such as 9999-12-31, for "never"
            years = cls.of_numbers(title, 1970 + low / _YEAR, 1970 + high / _YEAR)
            return cls(title, low, high, {(year - 1970) * _YEAR: text for year, text in years.ticks.items()})
        locator = dates.AutoDateLocator(minticks=2, maxticks=6)  # type: ignore[no-untyped-call]
        days = locator.tick_values(*(_EPOCH + timedelta(seconds=end) for end in (low, high)))  # type: ignore[no-untyped-call]
        formatter = dates.ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
        labels = zip(dates.num2date(days), formatter.format_ticks(days), strict=True)  # type: ignore[no-untyped-call]
        ticks = {time.timestamp(): label for time, label in labels if low <= time.timestamp() <= high}
        return cls(title, low, high, ticks)

    @classmethod
    def of_names(cls, title: str, names: Sequence[str]) -> "Axis":
        """The names stand at 0, 1, 2 and so on."""
        return cls(title, -0.5, len(names) - 0.5, dict(enumerate(names)), is_named=True)

    def share(self, values: Floats) -> Floats:
        """0 at the low end, and 1 at the high end."""
        return (values - self.low) / (self.high - self.low)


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


def _label(value: float, step: float, size: float) -> str:
    """With just the digits that tell it from its neighbours."""
    last_digit = math.floor(math.log10(step) + 1e-9)
    if abs(value) < step / 2:
        return "0"
    if 1e-3 <= size < 1e7:
        grouping = "" if 1800 < size < 2200 else ","  # these may be years
        text = f"{value:{grouping}.{max(-last_digit, 0)}f}"
    else:
        digits = max(math.floor(math.log10(abs(value))) - last_digit, 0)
        text = np.format_float_scientific(value, digits, trim="-", exp_digits=1).replace("+", "")
    return text.replace("-", "−")
