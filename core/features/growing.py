"""A training table that takes further rows, and counts none of them twice."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from rsvr.core.common.arrays import Indices, Mask
from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import count, listing
from rsvr.core.features.column_options import ColumnOptions
from rsvr.core.features.columns import CategoryColumn, Column, NumberColumn
from rsvr.core.features.encoding import Encoding
from rsvr.core.features.examining import Candidate
from rsvr.core.features.joining import Joined, SentColumn, join
from rsvr.core.features.preparing import prepare
from rsvr.core.features.timeline import has_dates
from rsvr.core.tables.cells import as_series
from rsvr.core.tables.names import find_column
from rsvr.core.tables.numbers import read_numbers
from rsvr.core.tables.table import Table

Options = TypeVar("Options", bound=ColumnOptions)

_NEARLY_ALL = 0.95
_COMMON_REPEATS, _RUN = 0.25, 10


@dataclass(frozen=True)
class GrowingTable(Generic[Options]):
    """What was done to the latest rows is told in the warnings of the table's source."""

    table: Table
    options: Options

    @cached_property
    def encoding(self) -> Encoding:
        return prepare(self.table, self.options).encoding

    @property
    def weight(self) -> str | None:
        return self.options.weight and find_column(self.options.weight, self.table.cells, "weight")

    def with_weights(self, rows: Table, weights: Any) -> Table:
        """New rows, with their weights under the name that the earlier ones have."""
        if self.weight is None:
            raise InputError("The model was fitted without weights, so the new rows cannot have any.")
        return rows.with_columns({self.weight: weights})

    def add(self, rows: Table) -> Self:
        """A row that is already there is skipped, and a correction takes the place of its row."""
        old, names = self.table, self._bind(rows)
        joined, dated = {}, set()
        for name, given in names.items():
            column, joined[name] = self._join(name, rows, given)
            dated |= {name} if has_dates(column) else set()
        known, corrected, corrections = self._recognise(joined, dated)
        places = np.arange(len(old))
        places[corrected] = len(old) + corrections
        places = np.r_[places, len(old) + np.flatnonzero(~known)]

        absent = [name for name in old.columns if name not in names]
        cells = {
            name: joined[name].cells if name in joined else as_series(own).extend_constant(None, len(rows))
            for name, own in old.cells.items()
        }
        notes = list(rows.source.warnings)
        if extra := [name for name in rows.columns if name not in names.values()]:
            notes.append(f"Left out {listing(extra, 12)} of the new rows, which the earlier rows lack.")
        if skipped := int(known.sum()) - len(corrections):
            notes.append(f"Of the new rows, {skipped:,} were already there, and are not counted again.")
        if len(corrections):
            notes.append(f"Replaced {count(len(corrections), 'row')} by new ones for the same time.")
        table = Table(cells, old.source.model_copy(update={"warnings": tuple(notes)})).take(places)
        return type(self)(table, self._without(absent))

    def newest(self, rows: int | None) -> Self:
        """By time, and otherwise by arrival. The rows that stay keep their order."""
        if rows is not None and rows < 2:
            raise InputError(f"'keep_rows' must be at least 2, but is {rows}.")
        if rows is None or rows >= len(self.table):
            return self
        times = self.encoding.order(self.table, lenient=True).times
        ages = np.zeros(len(self.table)) if times is None else np.nan_to_num(times, nan=-np.inf)
        return type(self)(self.table.take(np.sort(np.argsort(ages, kind="stable")[-rows:])), self.options)

    def _bind(self, rows: Table) -> dict[str, str]:
        """Each column's name among the new rows. Those that the fit needs must be there, and readable."""
        encoding, names = self.encoding, {}
        encoding.targets(rows)
        needed = {encoding.target, self.weight, *(column.name for column in encoding.every_column)}
        for name in self.table.columns:
            try:
                names[name] = find_column(name, rows.cells, "column", claimed=self.table.cells)
            except InputError:
                if name in needed:
                    raise
        for column in encoding.every_column:
            # As in a fit, a few unreadable cells count as missing. More mean that the column has changed.
            values = encoding.read(column, rows, lenient=True).reshape(len(rows), -1)[:, 0]
            if np.isnan(values).mean() > 0.5:
                encoding.read(column, rows)
        return names

    def _join(self, name: str, rows: Table, given: str) -> tuple[Column, Joined]:
        first = SentColumn(as_series(self.table.cells[name]), self.table.source)
        second = SentColumn(as_series(rows.cells[given]), rows.source)
        column = self.encoding.column(name) or self._unused_column(name, first, second)
        return column, join(column, first, second)

    def _unused_column(self, name: str, first: SentColumn, second: SentColumn) -> Column:
        """How to read a column that is no feature. Unless all its cells read so, it stays text."""
        if name in (self.encoding.target, self.weight):
            return NumberColumn(name=name, fill=0, notation=read_numbers(name, *first).notation)
        rows = np.arange(len(first.cells))
        try:
            column = Candidate(name, *first, rows, np.zeros(len(rows))).examine(None).column
            if isinstance(column, CategoryColumn) or not column.strays:
                column.read(*second)
                return column
        except InputError:
            pass
        return CategoryColumn(name=name, levels=[], vectors=[[0.0]])

    def _recognise(self, joined: dict[str, Joined], dated: set[str]) -> tuple[Mask, Indices, Indices]:
        """Which new rows stand for an old one; then the old rows that are corrected, and their new ones."""
        size, encoding = len(self.table), self.encoding
        meanings = {
            name: each.meanings
            for name, each in joined.items()
            if name == encoding.target or encoding.column(name) or not _counts_rows(each.cells[size:])
        }
        for name in dated - {encoding.timeline.time} if encoding.timeline.time in dated else ():
            if name in meanings and _dates_exports(meanings[name], size):
                del meanings[name]
        contents = _numbered(list(meanings.values()))
        # Each old row accounts for one new row, so replicates that really are new stay.
        turns = pl.DataFrame({"row": contents[size:]}).select(pl.int_range(pl.len()).over("row"))
        known = turns.to_series().to_numpy() < _uses(contents, slice(size))[contents[size:]]
        if encoding.timeline.time is None and _repeat_by_chance(contents[:size]):
            known &= _in_known_runs(contents, size)
        if (names := self._identifying(meanings)) is None:
            return known, np.arange(0), np.arange(0)

        keys, has_target = _numbered([meanings[name] for name in names]), meanings[encoding.target][size:]
        is_single = (_uses(keys, slice(size)) == 1) & (_uses(keys, slice(size, None)) == 1)
        is_dated = meanings[names[0]][size:].is_not_null().to_numpy()
        known_time = is_single[keys[size:]] & is_dated
        corrections = np.flatnonzero(known_time & ~known & has_target.is_not_null().to_numpy())
        old_row = np.zeros(len(is_single), dtype=np.int64)
        old_row[keys[:size]] = np.arange(size)
        return known | known_time, old_row[keys[size:][corrections]], corrections

    def _identifying(self, meanings: dict[str, pl.Series]) -> list[str] | None:
        """The columns, the time first, in which a correction equals its row. None if none can be told."""
        encoding, timeline, size = self.encoding, self.encoding.timeline, len(self.table)
        if timeline.time is None:
            return None
        others = [name for name in meanings if name not in (encoding.target, self.weight, timeline.time)]
        choices = [[timeline.time, *others]]
        times = encoding.order(self.table, lenient=True).times
        steps = np.diff(np.unique(times if times is not None else [])).round(3)
        if len(steps) and np.unique(steps, return_counts=True)[1].max() > len(steps) / 2:
            # A regular log has one row for each stamp and machine. A constant column may name its only one.
            roles = (timeline.time_of_day, timeline.series)
            naming = [name for name in others if name in roles or meanings[name][:size].n_unique() == 1]
            naming = [name for name in naming if not _is_empty(as_series(self.table.cells[name]))]
            choices.insert(0, [timeline.time, *naming])
        for names in choices:
            if _numbered([meanings[name][:size] for name in names]).max() + 1 >= _NEARLY_ALL * size:
                return names
        return None

    def _without(self, absent: list[str]) -> Options:
        """The gaps in a column that the new rows lack must not make a feature of it."""
        encoding, options = self.encoding, self.options
        if not (unused := [name for name in absent if name in encoding.inputs]):
            return options
        if options.features:
            return options.model_copy(update={"features": [n for n in encoding.inputs if n not in unused]})
        return options.model_copy(update={"ignore": list(dict.fromkeys([*encoding.ignored, *unused]))})


def _numbered(columns: list[pl.Series]) -> Indices:
    """A number from 0 for each distinct row."""
    frame = pl.DataFrame({str(position): column for position, column in enumerate(columns)})
    firsts = frame.with_row_index().select(pl.first("index").over(frame.columns)).to_series()
    return firsts.rank("dense").to_numpy().astype(np.int64) - 1


def _uses(numbers: Indices, rows: slice) -> Indices:
    return np.bincount(numbers[rows], minlength=numbers.max() + 1)


def _repeat_by_chance(contents: Indices) -> bool:
    """As in a table of counts or grades, where a row that is new often equals an old one."""
    return bool(len(contents) > _RUN and np.mean(np.bincount(contents)[contents] > 1) > _COMMON_REPEATS)


def _in_known_runs(contents: Indices, size: int) -> Mask:
    """Which of the rows from `size` on lie in a run that the earlier rows hold too, in that order."""
    if len(contents) - size < _RUN:
        return np.zeros(len(contents) - size, dtype=np.bool_)
    runs = _numbered([pl.Series(each) for each in sliding_window_view(contents, _RUN).T])
    starts = _uses(runs, slice(size - _RUN + 1))[runs[size:]] > 0
    return np.convolve(starts, np.ones(_RUN)) > 0


def _dates_exports(dates: pl.Series, size: int) -> bool:
    """Whether many rows share each date, and those from `size` on all have one that is new."""
    old, new = dates[:size], dates[size:]
    is_shared = _RUN * old.n_unique() <= size and len(new) >= _RUN
    return is_shared and new.n_unique() == 1 and dates.n_unique() > old.n_unique()


def _is_empty(cells: pl.Series) -> bool:
    return bool(cells.cast(str).fill_null("").is_in(["", "NaN"]).all())


def _counts_rows(cells: pl.Series) -> bool:
    """Such as an exported index, which starts again in every file."""
    numbers = cells.cast(pl.Float64, strict=False).to_numpy()
    return bool(len(numbers) > 1 and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all())
