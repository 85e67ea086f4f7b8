"""Puts one column of two tables end to end, however each of them wrote its numbers and times."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl

from rsvr.core.common.arrays import Floats, Mask
from rsvr.core.common.errors import InputError
from rsvr.core.features.columns import CategoryColumn, Column, NumberColumn, TimeColumn
from rsvr.core.features.levels import distinct_cells, find_labels, find_levels
from rsvr.core.features.local_clock import find_stretches, instants_of
from rsvr.core.tables.cells import as_series, with_offsets
from rsvr.core.tables.numbers import read_numbers
from rsvr.core.tables.table import Source
from rsvr.core.tables.times import DAY, IN_UTC, read_times

_DIGITS = 13  # a spreadsheet keeps 15, and may round the last ones
_SINGLE_DIGITS = 7
_LARGEST_EXACT = 2.0**53


class SentColumn(NamedTuple):
    cells: pl.Series
    source: Source


class Joined(NamedTuple):
    column: Column
    cells: pl.Series
    """They read, under the first part's source, as each part did under its own."""
    meanings: pl.Series
    """Equal wherever two cells say the same."""
    values: Floats
    """Numbers, instants, or the numbers of levels."""
    lacks_zone: Mask | bool = False
    """Of dates."""


def join(column: Column, first: SentColumn, second: SentColumn, exactly: bool) -> Joined:
    """Cells stay as they were written if both parts write them alike.

    A column that names the rows is compared `exactly`.
    """
    if isinstance(column, CategoryColumn):
        return _join_levels(column, first.cells, second.cells, exactly)
    values = np.concatenate([_read(column, first), _read(column, second)])
    cells = _written_alike(column, first, second, values)
    if isinstance(column, TimeColumn):
        return _join_times(column, values, cells)
    sent = first.cells, second.cells
    numbers = as_series(values + 0.0)
    meanings = numbers if exactly else _rounded(numbers, any(each.dtype == pl.Float32 for each in sent))
    if (is_long := np.abs(values) >= _LARGEST_EXACT).any():  # a float has lost their last digits
        digits = pl.concat([each.cast(str) for each in sent]).str.extract(r"^\s*(-?[0-9]+)\s*$")
        meanings = digits.zip_with(pl.Series(is_long) & digits.is_not_null(), meanings.cast(str))
        numbers = digits.zip_with(digits.is_not_null(), numbers.cast(str))
    elif exactly and cells is not None and cells.dtype == pl.String:  # 10.10 and 10.1 may be two lots
        meanings = pl.Series(find_labels(cells))
    return Joined(column, numbers if cells is None else cells, meanings, values)


def _rounded(numbers: pl.Series, is_single: bool) -> pl.Series:
    """To what both parts can hold of a fraction. No digit before the point is given up."""
    rounded = numbers.cast(pl.Float32).cast(pl.Float64) if is_single else numbers.round_sig_figs(_DIGITS)
    return rounded.zip_with(numbers.abs() < 10.0 ** (_SINGLE_DIGITS if is_single else _DIGITS), numbers)


def _join_times(column: TimeColumn, values: Floats, cells: pl.Series | None) -> Joined:
    seconds, offsets = values.T
    instants = instants_of(seconds, offsets, find_stretches(seconds, offsets))
    # A spreadsheet's day numbers hold no microseconds.
    instants = instants.round(3 if (column.scale or "").startswith("serial_days") else 6)
    cells = _as_times(seconds, offsets, column.clock) if cells is None else cells
    return Joined(column, cells, as_series(instants), instants, np.isnan(offsets) & (not column.clock))


def _read(column: NumberColumn | TimeColumn, part: SentColumn) -> Floats:
    if isinstance(column, TimeColumn):
        return column.read(part.cells, part.source, lenient=True)
    # A single's shortest digits are those that were typed.
    cells = part.cells.cast(str).cast(pl.Float64) if part.cells.dtype == pl.Float32 else part.cells
    return read_numbers(column.name, cells, part.source, column.notation).values


def _written_alike(
    column: NumberColumn | TimeColumn, first: SentColumn, second: SentColumn, values: Floats
) -> pl.Series | None:
    """The cells as they are, if a fit would read them to these values."""
    before, after = first.cells, second.cells
    if before.dtype != after.dtype:
        return None
    cells = pl.concat([before, after])
    if cells.dtype != pl.String and isinstance(column, NumberColumn):
        return cells
    marks = {part.source.decimal or "." for part in (first, second)}
    if len(marks) > 1 and isinstance(column, NumberColumn):
        return None
    with suppress(InputError):  # together they are ambiguous
        if isinstance(column, TimeColumn):
            reread = np.column_stack(read_times(column.name, cells, first.source)[:2])
        else:
            reread = read_numbers(column.name, cells, first.source).values
        if np.array_equal(reread, values, equal_nan=True):
            return cells
    return None


def _as_times(seconds: Floats, offsets: Floats, clock: bool) -> pl.Series:
    if clock:
        return as_series((seconds % DAY * 1e3).round() * 1e6).cast(pl.Int64).cast(pl.Time)
    stated = np.isfinite(offsets)
    ahead = np.where(stated, offsets, 0)
    local = as_series(((seconds + ahead) * 1e6).round()).cast(pl.Int64).cast(pl.Datetime("us"))
    plain = local.dt.to_string("%Y-%m-%dT%H:%M:%S%.f")
    zoned = with_offsets(local, pl.Series(ahead / 60).cast(pl.Int64))
    return zoned.zip_with(pl.Series(stated), (plain + "Z").zip_with(pl.Series(offsets == IN_UTC), plain))


def _join_levels(column: CategoryColumn, before: pl.Series, after: pl.Series, exactly: bool) -> Joined:
    if before.dtype != after.dtype:
        before, after = _as_levels(column, before), _as_levels(column, after)
    cells = pl.concat([before, after])
    positions = find_labels(cells) if exactly else find_levels(cells)[1]
    return Joined(column, cells, pl.Series(positions), positions.astype(np.float64))


def _as_levels(column: CategoryColumn, cells: pl.Series) -> pl.Series:
    """As text, with a known level in its own spelling: the number 7 may stand for the code 007."""
    if cells.dtype == pl.String:
        return cells
    distinct, positions = distinct_cells(cells)
    levels = [*column.levels, None]
    spelled = [None if cell is None else levels[column.position(cell)] or str(cell) for cell in distinct]
    return pl.Series(spelled, dtype=pl.String).gather(positions)
