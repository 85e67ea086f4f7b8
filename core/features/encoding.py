"""The fitted way from a table's columns to the matrix X. It is part of the model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.common.errors import InputError
from rsvr.core.common.parallel import blocks
from rsvr.core.common.wording import count, listing, quote
from rsvr.core.features.columns import Column, NumberColumn
from rsvr.core.features.roles import read_target
from rsvr.core.features.timeline import Order, Timeline
from rsvr.core.features.usefulness import IDENTIFIER
from rsvr.core.tables.building import Columnar, split_columns, table_from_columns
from rsvr.core.tables.cells import are_plain, as_series, is_text, map_if_long
from rsvr.core.tables.limits import DEFAULT_LIMITS, Limits
from rsvr.core.tables.names import distinct_names, find_column, numbered
from rsvr.core.tables.numbers import PLAIN, Notation, read_numbers
from rsvr.core.tables.read_options import INFER, ReadOptions
from rsvr.core.tables.table import Source, Table
from rsvr.core.tables.writing import keeping_labels

_BLOCK_CELLS = 1 << 17  # so that a block of X stays in cache while its columns are written
_FEW_ROWS = 400  # up to here, a loop over the cells is quicker than the calls to polars
_NO_FILE = Source()


@dataclass(frozen=True, slots=True)
class Encoded:
    X: Floats
    unseen: Mask  # the row has a category, or a missing value, that training never had

    def take(self, rows: Mask | slice) -> "Encoded":
        return Encoded(self.X[rows], self.unseen[rows])


class Encoding(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    target: str
    target_notation: Notation = PLAIN
    inputs: list[str]  # every column offered as a feature, in order, whether it was used or not
    columns: list[Column] = Field(min_length=1)
    ignored: list[str] = []  # the columns that the user set aside, which name the rows
    timeline: Timeline = Timeline()
    notes: dict[str, str]  # for every source column, what was done to it

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        offered = set(self.inputs)
        if len(offered) != len(self.inputs) or len(offered.intersection(self.features)) != len(self.columns):
            raise ValueError("the columns must have distinct names, all among the inputs")
        return self

    @cached_property
    def features(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def owners(self) -> Indices:
        """For each column of X, its position in `features`."""
        return np.repeat(np.arange(len(self.columns)), [column.width for column in self.columns])

    @cached_property
    def width(self) -> int:
        """The number of columns of X."""
        return sum(column.width for column in self.columns)

    @property
    def every_column(self) -> list[Column]:
        return self.columns + self.timeline.aside

    def column(self, name: str | None) -> Column | None:
        return next((column for column in self.every_column if column.name == name), None)

    def places(self, name: str | None) -> Indices:
        """The columns of X that encode a feature; none for any other name."""
        return np.flatnonzero(self.owners == (self.features.index(name) if name in self.features else -1))

    def unseen_level(self, name: str | None) -> dict[int, float]:
        """What a new level of a category puts into its columns of X."""
        column = self.column(name)
        vector = column.vectors[-1] if column and column.kind == "category" else []
        return dict(zip(self.places(name).tolist(), vector, strict=False))

    @property
    def calendar(self) -> Indices:
        """The columns of X that follow from the log's time, which new rows are bound to differ in."""
        return np.concatenate([self.places(self.timeline.time), self.places(self.timeline.time_of_day)])

    @cached_property
    def date_and_time(self) -> tuple[int, int] | None:
        """Where a log has them apart, their first columns of X. The time is then added to the date."""
        dates, times = self.places(self.timeline.time), self.places(self.timeline.time_of_day)
        return (int(dates[0]), int(times[0])) if len(dates) and len(times) else None

    def order(self, table: Table, lenient: bool = False) -> Order:
        """A column that is no feature may be missing from the table."""
        timeline = self.timeline
        columns = (self.column(name) for name in (timeline.time, timeline.time_of_day, timeline.series))
        present = [
            each for each in columns if each and (each.name in self.features or each.name in table.cells)
        ]
        return Order.of(timeline, {each.name: (each, self.read(each, table, lenient)) for each in present})

    def encode(self, table: Table, lenient: bool = False) -> Encoded:
        """Binds columns by name, and ignores the others. If `lenient`, unreadable cells count as missing."""
        return self.encode_values([self.read(column, table, lenient) for column in self.columns])

    def read(self, column: Column, table: Table, lenient: bool = False) -> Floats:
        """One column's values."""
        cells = table.cells[self._bind(column.name, table, "feature")]
        few = len(table) <= _FEW_ROWS and is_text(cells)
        plain = column.read_plain(as_series(cells).to_list(), table.source) if few else None
        return np.array(plain, dtype=np.float64) if plain else column.read(cells, table.source, lenient)

    def encode_cells(self, cells: Mapping[str, Sequence[Any]], options: ReadOptions = INFER) -> Encoded:
        """As `encode`, but in microseconds for a few rows of plainly written cells."""
        return self.encode_plain(cells, options) or self.encode(table_from_columns(cells, options))

    def encode_plain(
        self, cells: Mapping[str, Sequence[Any]], options: ReadOptions = INFER
    ) -> Encoded | None:
        """None unless every cell can be read by itself."""
        values = self._read_plain(cells, _NO_FILE if options is INFER else Source(options=options))
        if values is None:
            return None
        parts: list[Any] = []
        unseen = np.zeros(len(values[0]), dtype=np.bool_)
        for column, plain in zip(self.columns, values, strict=True):
            if column.kind == "number" and not column.gaps and not math.isnan(sum(plain)):
                parts.append(plain)
            else:
                each = np.array(plain, dtype=np.float64)
                parts += column.expand(each)
                unseen |= column.unseen(each)
        return self._completed(np.ascontiguousarray(np.array(parts).T), unseen)

    def _read_plain(self, cells: Mapping[str, Sequence[Any]], source: Source) -> list[list[Any]] | None:
        """None if a table of these cells could be refused, or could be read in another way."""
        if not {list, tuple}.issuperset(map(type, cells.values())) or len({*map(len, cells.values())}) != 1:
            return None
        if len(cells) > len(self.columns):
            others = cells.keys() - self.features
            if not _stay_as_they_are(tuple(cells)) or not all(are_plain(cells[name]) for name in others):
                return None
        values: list[list[Any]] = []
        for column in self.columns:
            if not (plain := column.read_plain(cells.get(column.name, ()), source)):
                return None
            values.append(plain)
        return values

    def positional_names(self, width: int) -> list[str]:
        """The names for `width` unnamed columns: all that were offered in training, or just those used."""
        for names in (self.inputs, self.features):
            if len(names) == width:
                return names
        raise InputError(
            f"X has {count(width, 'column')}, "
            f"but the model takes {len(self.inputs):,}: {listing(self.inputs)}."
        )

    def bind_array(self, X: Any, options: ReadOptions = INFER, limits: Limits = DEFAULT_LIMITS) -> Table:
        """Names the columns of a list or array of rows. A flat list is one column, or else one row."""
        columns = split_columns(X, limits)
        flat = len(columns) == 1 and not isinstance(X, Columnar) and np.ndim(X[0]) == 0
        if flat and len(self.features) > 1 and len(X) in (len(self.inputs), len(self.features)):
            columns = [[cell] for cell in X]
        named = dict(zip(self.positional_names(len(columns)), columns, strict=True))
        return table_from_columns(named, options, limits)

    def encode_numbers(self, X: Floats) -> Encoded:
        """As `encode` of `bind_array`. Plain numbers with no gap or sentinel need no table."""
        if self._only_numbers and X.shape[1] == len(self.features) and self._has_no_gap(X):
            # The compiled loops would be compiled once more for an array that is read-only.
            return Encoded(np.require(X, requirements=["C", "W"]), np.zeros(len(X), dtype=np.bool_))
        return self.encode(self.bind_array(X))

    def _has_no_gap(self, X: Floats) -> bool:
        low, high = X.min(), X.max()
        codes = {code for column in self.columns if column.kind == "number" for code in column.sentinels}
        possible = [code for code in codes if low <= code <= high]
        return math.isfinite(low) and math.isfinite(high) and not any(code in X for code in possible)

    def targets(self, table: Table, lenient: bool = False) -> Floats:
        """NaN where a row has none."""
        cells = table.cells[self._bind(self.target, table, "target")]
        read = read_numbers if lenient else read_target
        return read(self.target, cells, table.source, self.target_notation).values

    @property
    def categories(self) -> list[str]:
        return [column.name for column in self.every_column if column.kind == "category"]

    @property
    def identifiers(self) -> list[str]:
        """The columns that only name the rows."""
        names = [*self.ignored, *(name for name, note in self.notes.items() if IDENTIFIER in note)]
        return [name for name in names if not self.column(name)]

    def keeping_labels(self, table: Table) -> Table:
        return keeping_labels(table, self.categories, self.identifiers)

    @cached_property
    def _only_numbers(self) -> bool:
        return all(isinstance(column, NumberColumn) and not column.gaps for column in self.columns)

    def _bind(self, name: str, table: Table, role: str) -> str:
        found = find_column(name, table.cells, role, claimed=self.notes)
        if found in table.source.repeated and numbered(name, 2) not in self.notes:
            raise InputError(f"The {role} {quote(name)} is repeated: more than one column has that name.")
        return found

    def encode_values(self, values: Sequence[Floats]) -> Encoded:
        """From what each of the columns has read."""
        X = np.empty((len(values[0]), self.width))
        unseen = np.zeros(len(X), dtype=np.bool_)

        def fill(block: slice) -> None:
            if self._only_numbers:
                np.stack([each[block] for each in values], axis=1, out=X[block])
                if not np.isnan(X[block]).any():
                    return
            first = 0
            for column, each in zip(self.columns, values, strict=True):
                for part in column.expand(each[block]):
                    X[block, first] = part
                    first += 1
                unseen[block] |= column.unseen(each[block])

        list(map_if_long(fill, blocks(len(X), max(_BLOCK_CELLS // self.width, 256)), len(X)))
        return self._completed(X, unseen)

    def _completed(self, X: Floats, unseen: Mask) -> Encoded:
        if self.date_and_time:
            date, time = self.date_and_time
            X[:, date] += X[:, time]
        return Encoded(X, unseen)


@lru_cache(maxsize=64)
def _stay_as_they_are(names: tuple[str, ...]) -> bool:
    """Whether a table would have just these names."""
    return distinct_names([*map(str, names)]) == (list(names), ())
