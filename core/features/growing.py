"""A training table that takes further rows. It loses none of them, and counts none twice."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

import numpy as np
import polars as pl

from rsvr.core.common.arrays import Indices
from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import count, listing
from rsvr.core.features.column_options import ColumnOptions
from rsvr.core.features.columns import CategoryColumn, Column, NumberColumn
from rsvr.core.features.encoding import Encoding
from rsvr.core.features.examining import Candidate
from rsvr.core.features.joining import Joined, SentColumn, join
from rsvr.core.features.local_clock import in_repeated_hour
from rsvr.core.features.merging import FEW_ROWS, Merged, Rows, numbered
from rsvr.core.features.preparing import prepare
from rsvr.core.features.timeline import has_dates
from rsvr.core.features.usefulness import names_an_index
from rsvr.core.tables.cells import Cells, as_series, is_missing
from rsvr.core.tables.names import find_column
from rsvr.core.tables.numbers import read_numbers
from rsvr.core.tables.table import Table

Options = TypeVar("Options", bound=ColumnOptions)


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
        old = self.table
        names = self._bind(rows)
        joined = {name: self._join(name, rows, given) for name, given in names.items()}
        absent = [name for name in old.columns if name not in names]
        extra = [name for name in rows.columns if name not in names.values()]
        counters = [
            name
            for name in self.encoding.identifiers
            if self._counts_rows(name, rows.cells[names[name]] if name in names else old.cells[name])
        ]
        lacks_details = any(
            as_series(old.cells[name]).drop_nulls().n_unique() > 1 for name in absent if name not in counters
        )
        merged = self._rows(joined, counters, may_correct=not lacks_details).merge()
        if self.encoding.timeline.time and (merged.replaced or merged.doubtful):
            self._refuse_telling_columns(rows, extra)

        cells = {
            name: joined[name].cells if name in joined else as_series(own).extend_constant(None, len(rows))
            for name, own in old.cells.items()
        }
        notes = (*rows.source.warnings, *self._notes(merged, extra))
        table = Table(cells, old.source.model_copy(update={"warnings": notes})).take(merged.places)
        return type(self)(table, self._without([*absent, *counters]))

    def newest(self, rows: int | None) -> Self:
        """By time, and otherwise by their place. The rows that stay keep their order."""
        if rows is not None and rows < 2:
            raise InputError(f"'keep_rows' must be at least 2, but is {rows}.")
        if rows is None or rows >= len(self.table):
            return self
        times = self.encoding.order(self.table, lenient=True).times
        ages = np.zeros(len(self.table)) if times is None else np.nan_to_num(times, nan=-np.inf)
        return type(self)(self.table.take(np.sort(np.argsort(ages, kind="stable")[-rows:])), self.options)

    def _bind(self, rows: Table) -> dict[str, str]:
        """Each column's name among the new rows. Those that the fit needs must be there, and readable."""
        encoding = self.encoding
        names = {}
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

    def _join(self, name: str, rows: Table, given: str) -> Joined:
        first = SentColumn(as_series(self.table.cells[name]), self.table.source)
        second = SentColumn(as_series(rows.cells[given]), rows.source)
        column = self.encoding.column(name) or self._unused_column(name, first, second)
        names_rows = name in self.encoding.identifiers or name == self.encoding.timeline.time
        return join(column, first, second, exactly=names_rows)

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

    def _counts_rows(self, name: str, cells: Cells) -> bool:
        """Such as an exported index, which starts again in every file and so names no row."""
        numbers = as_series(cells).cast(pl.Float64, strict=False).to_numpy()
        starts_again = numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())
        if not names_an_index(name):
            return starts_again and len(numbers) >= FEW_ROWS
        return starts_again or bool(self.encoding.timeline.time and (numbers % 1 == 0).all())

    def _rows(self, columns: dict[str, Joined], counters: list[str], may_correct: bool) -> Rows:
        encoding = self.encoding
        size = len(self.table)
        targets = columns[encoding.target].meanings

        def numbered_by(names: Iterable[str]) -> Indices:
            return numbered(np.zeros(len(targets)), *(columns[name].meanings for name in names))

        time = encoding.timeline.time
        of_day = encoding.timeline.time_of_day
        times = wall_times = np.full(len(targets), np.nan)
        exported = set()
        if time is not None:
            hours = np.nan_to_num(columns[of_day].values) if of_day else 0.0
            times = columns[time].values + hours
            wall_times = np.where(columns[time].lacks_zone, times, np.nan)
            exported = {name for name, each in columns.items() if _dates_exports(each, size)} - {time}
        # Any other counter may be the numbers of orders, so a correction must agree in it.
        indexes = filter(names_an_index, counters)
        return Rows(
            earlier=size,
            contents=numbered_by(columns.keys() - {*exported, *counters}),
            details=numbered_by(columns.keys() - {encoding.target, self.weight, time, of_day, *indexes}),
            categories=numbered_by(encoding.categories),
            machines=numbered_by(columns.keys() & {encoding.timeline.series}),
            has_target=~np.isnan(columns[encoding.target].values),
            times=times,
            are_seconds=has_dates(encoding.column(time)),
            in_repeated_hour=in_repeated_hour(wall_times),
            may_correct=may_correct,
        )

    def _refuse_telling_columns(self, rows: Table, extra: list[str]) -> None:
        """Once such a column is left out, nothing could tell its rows from the earlier ones."""
        filled = [name for name in extra if not is_missing(as_series(rows.cells[name]).cast(str)).all()]
        if telling := [name for name in filled if not self._counts_rows(name, rows.cells[name])]:
            raise InputError(
                f"Some new rows have the time of another row, but other values. "
                f"{listing(telling, 12)} may tell them apart, but the earlier rows have no such column. "
                "Fit the whole table with it; or, if it tells no rows apart, send the new rows without it."
            )

    def _notes(self, merged: Merged, extra: list[str]) -> Iterator[str]:
        if extra:
            yield f"Left out {listing(extra, 12)} of the new rows, which the earlier rows lack."
        if merged.skipped:
            yield f"Of the new rows, {merged.skipped:,} were already there, and are not counted again."
        if merged.replaced:
            yield f"Replaced {count(merged.replaced, 'row')} by new ones for the same time."
        if merged.doubtful:
            likeness = "time" if self.encoding.timeline.time else "values"
            yield (
                f"Kept {count(merged.doubtful, 'new row')} beside earlier ones with the same {likeness}, "
                "since both may be real. If they are not, fit the whole table again."
            )

    def _without(self, names: list[str]) -> Options:
        """Keeps an absent column's gaps, or a counter's repeats, from making a feature of it."""
        encoding = self.encoding
        options = self.options
        if not (unused := [name for name in names if name in encoding.inputs]):
            return options
        if options.features:
            return options.model_copy(update={"features": [n for n in encoding.inputs if n not in unused]})
        return options.model_copy(update={"ignore": list(dict.fromkeys([*encoding.ignored, *unused]))})


def _dates_exports(column: Joined, size: int) -> bool:
    """Whether many rows share each date, and those from `size` on all have one that is the latest."""
    if not has_dates(column.column):
        return False
    old, new = np.split(column.values, [size])
    is_shared = FEW_ROWS * len(np.unique(old)) <= size and len(new) >= FEW_ROWS
    return is_shared and bool((new == new[0]).all() and not (old > new[0]).any())
