"""One column's cells, whatever held them, and the marks that stand for a missing value."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, date, time, timedelta
from types import NoneType
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.common.errors import InputError
from rsvr.core.common.forks import claim_polars
from rsvr.core.common.parallel import Item, Result, parallel_map
from rsvr.core.common.wording import count, quote

Cells: TypeAlias = pl.Series | Floats

# In lower case: from R, pandas, SQL, spreadsheets and statistical offices.
MISSING_MARKS = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "<na>", "nan", "-nan", "nat", "null", "(null)", "\\n", "none", "nil"}
    | {"missing", "(blank)", "k.a.", "n.d.", "n/d", "#n/a", "#na", "#nv", "#null!"}
    | {"?", "??", ":", ": c", ": u", ": z", "…", "–", "—"}
    | {mark * length for mark in "-.*" for length in range(1, 8)}
)
NO_LEVEL = MISSING_MARKS - {"none", "nil"}  # "None" is often a level beside "Low" and "High"
_MISSING_LIST = sorted(MISSING_MARKS)
# For each of pandas' frequencies: numpy's unit, how many make a period, and where period 0 begins.
_PERIODS = {unit: (unit, 1, 0) for unit in ("Y", "M", "D", "h", "s", "ms", "us", "ns")}
_PERIODS |= {"A": ("Y", 1, 0), "Q": ("M", 3, 0), "W": ("D", 7, -10), "H": ("h", 1, 0), "min": ("m", 1, 0)}
_LONG_TABLE = 50_000
LETTER_CASES = (str.lower, str.upper, str.title, str.capitalize)


def is_missing(text: pl.Series) -> Mask:
    return text.str.strip_chars().str.to_lowercase().is_in(_MISSING_LIST).fill_null(True).to_numpy()


def is_text(cells: Cells) -> bool:
    return isinstance(cells, pl.Series) and cells.dtype == pl.String


def are_plain(cells: Sequence[Any]) -> bool:
    """Whether `as_cells` would keep each of these as it is: they are text, or numbers of one type."""
    kinds = {*map(type, cells)} - {NoneType}
    if kinds == {str}:
        return "".join(filter(None, cells)).isprintable()
    if kinds == {int}:
        return all(abs(cell) < 2**63 for cell in filter(None, cells))
    return len(kinds) < 2 and kinds <= {float, bool}


def as_series(cells: Cells) -> pl.Series:
    claim_polars()
    return cells if isinstance(cells, pl.Series) else pl.Series(cells, nan_to_null=True)


def take_cells(cells: Cells, rows: Indices) -> Cells:
    return cells[rows] if isinstance(cells, np.ndarray) else cells.gather(rows)


def filter_cells(cells: Cells, kept: Mask) -> Cells:
    return cells[kept] if isinstance(cells, np.ndarray) else cells.filter(pl.Series(kept))


def map_if_long(work: Callable[[Item], Result], items: Iterable[Item], rows: int) -> Iterable[Result]:
    """On all the cores if the table has rows enough to pay for the threads."""
    return parallel_map(work, items) if rows >= _LONG_TABLE else map(work, items)


def spread(length: int, most: int) -> Indices:
    """Up to `most` positions from start to end, at uneven steps so as not to lock onto a pattern."""
    if length <= most:
        return np.arange(length)
    return ((np.arange(most) + np.arange(most) * 0.618034 % 1) * (length / most)).astype(np.int64)


def sample_text(text: pl.Series, most: int) -> list[str]:
    """Stripped cells from all along the column, without the missing ones."""
    filled = as_series(text).drop_nulls()
    cells = (cell.strip() for cell in filled.gather(spread(len(filled), most)).to_list())
    return [cell for cell in cells if cell.lower() not in MISSING_MARKS]


def describe_cells(cells: Cells, chosen: Mask, rows: Indices | None = None) -> str:
    """How many cells are chosen, and the first few, each with its row."""
    places = np.flatnonzero(chosen)
    numbers = places if rows is None else rows[places]
    first = [f"{quote(cells[int(i)])} in row {row}" for i, row in zip(places[:5], numbers, strict=False)]
    return f"{count(len(places), 'cell')} ({', '.join(first)}{', …' if len(places) > 5 else ''})"


def as_cells(name: str, values: Any) -> Cells:
    """A list, an array, or a pandas or polars series, as numbers, times, booleans or text."""
    if isinstance(values, pl.Series):
        # polars would take a name such as * or ^a$ for a pattern.
        return _from_series(name, values.alias(""))
    if hasattr(values, "iloc"):
        return _from_pandas(name, values)
    if isinstance(values, np.ndarray):
        if values.ndim != 1:
            raise InputError(f"{quote(name)} must be a flat list of values; its shape is {values.shape}.")
        if values.dtype.kind == "f":
            return values.astype(np.float64, copy=False)
        if values.dtype.kind in "iub":
            return pl.Series(values)
        if values.dtype.kind in "mM":
            return pl.Series(values.astype(f"{values.dtype.kind}8[us]"))
        values = values.tolist()
    if not isinstance(values, list | tuple | range):
        raise InputError(f"{quote(name)} must be a list of values, not {quote(values)}.")
    return _from_objects(name, values)


def _from_series(name: str, series: pl.Series) -> Cells:
    dtype = series.dtype
    if isinstance(dtype, pl.BaseExtension):
        stored = series.ext.storage()
        if dtype.ext_name() == "pandas.period":
            return _from_periods(name, stored, dtype.ext_metadata() or "")
        return _from_series(name, stored)
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        return _from_objects(name, series.to_list())
    if dtype.is_decimal():
        return series.cast(pl.String).cast(pl.Float64)  # rounds as the same digits in a file would
    keeps = dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean
    return series if keeps else series.cast(pl.String)


def _from_periods(name: str, counts: pl.Series, metadata: str) -> pl.Series:
    """pandas counts periods from 1970. Each stands for its start."""
    found = re.search(r'"freq": *"[0-9]*([A-Za-z]+)', metadata)
    if found is None or found[1] not in _PERIODS:
        raise InputError(
            f"{quote(name)} holds periods of an unknown kind, {quote(metadata)}. Save it as dates."
        )
    unit, length, first = _PERIODS[found[1]]
    starts = (counts.fill_null(0).to_numpy() * length + first).astype(f"M8[{unit}]")
    return pl.Series(starts.astype("M8[us]")).set(counts.is_null(), None)


def _from_pandas(name: str, series: Any) -> Cells:
    if getattr(series.dtype, "tz", None) is not None:
        return _from_zoned(series)
    if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O":
        return as_cells(name, series.to_numpy())
    return as_cells(name, series.astype(object).where(series.notna(), None).to_numpy())


def _from_zoned(series: Any) -> pl.Series:
    """polars knows zones only by name, so times in any other zone become text with their offsets."""
    claim_polars()
    zone = series.dtype.tz
    name = "UTC" if zone == UTC else getattr(zone, "key", None) or getattr(zone, "zone", None)
    universal, local = (
        pl.Series(each.to_numpy().astype("M8[us]"))
        for each in (series.dt.tz_convert(None), series.dt.tz_localize(None))
    )
    if name:
        return universal.dt.replace_time_zone("UTC").dt.convert_time_zone(name)
    return with_offsets(local, (local - universal).dt.total_minutes())


def with_offsets(local: pl.Series, minutes: pl.Series) -> pl.Series:
    """Local times as ISO text, each with its offset from UTC."""
    written = {
        ahead: f"{'-' if ahead < 0 else '+'}{abs(ahead) // 60:02}:{abs(ahead) % 60:02}"
        for ahead in minutes.drop_nulls().unique()
    }
    offsets = minutes.replace_strict(written, default=None, return_dtype=pl.String)
    return local.dt.to_string("%Y-%m-%dT%H:%M:%S%.f") + offsets


def _from_objects(name: str, values: Sequence[Any]) -> Cells:
    kinds = set(map(type, values)) - {NoneType}
    try:
        if kinds == {int} or kinds == {bool}:
            return pl.Series(values, dtype=pl.Int64 if int in kinds else pl.Boolean)
        if kinds <= {int, float, np.float64}:
            return np.array(values, dtype=np.float64)
    except (OverflowError, TypeError):
        pass  # an integer past 64 bits keeps its digits as text
    try:
        return pl.Series(values if kinds == {str} else [_as_text(value) for value in values], dtype=pl.String)
    except UnicodeError:
        raise InputError(f"{quote(name)} holds text that is not valid Unicode.") from None


def _as_text(value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value.total_seconds() if isinstance(value, timedelta) else value)
