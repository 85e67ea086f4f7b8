"""How one source column becomes columns of X. Each is plain data, so a model file or a graph can hold it.

`read` turns a table's cells into values, and `expand` turns those into the columns of X. `read_plain` is a
short cut through `read` for a few plainly written cells: it gives the same values, or else None.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from rsvr.core.common.arrays import Floats, Mask
from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import quote
from rsvr.core.features.levels import Cell, Lookup, distinct_cells
from rsvr.core.features.local_clock import ClockStretch, LocalClock
from rsvr.core.features.sentinels import without
from rsvr.core.tables.cells import Cells, are_plain, as_series, describe_cells
from rsvr.core.tables.numbers import PLAIN, Notation, read_numbers, read_plain_numbers
from rsvr.core.tables.read_options import DateOrder
from rsvr.core.tables.table import Source
from rsvr.core.tables.times import DAY, FIRST_YEAR, IN_UTC, Scale, Style, read_plain_times, read_times

WEEKEND = (2, 3)
"""Days of the week, counted from 1 January 1970, a Thursday."""


class _Column(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    name: str


class _Continuous(_Column):
    fill: float  # stands in for a missing value
    gaps: bool = False  # training had missing values, so a last column of X is 1 for them, else 0
    strays: tuple[str, ...] = ()  # texts such as ERR that training took for missing, as later rows may

    def _unseen(self, values: Floats) -> Mask:
        return np.zeros(len(values), dtype=np.bool_) if self.gaps else np.isnan(values)

    def _marked(self, columns: list[Floats], missing: Mask) -> list[Floats]:
        return [*columns, missing.astype(np.float64)] if self.gaps else columns

    def _without_strays(self, cells: Cells) -> Cells:
        if not self.strays:
            return cells
        series = as_series(cells)
        strays = series.cast(str).is_in(self.strays).fill_null(False)
        return series.clone().scatter(strays.arg_true(), None) if strays.any() else cells

    def _has_strays(self, cells: Sequence[Any]) -> bool:
        return any(str(cell) in self.strays for cell in cells)

    def _refuse(self, cells: Cells, unreadable: Mask | None, wanted: str) -> None:
        if unreadable is not None and unreadable.any():
            raise InputError(
                f"Column {quote(self.name)} must hold {wanted}, "
                f"but has something else in {describe_cells(cells, unreadable)}."
            )


class NumberColumn(_Continuous):
    """The number itself, in the data's own units."""

    kind: Literal["number"] = "number"
    notation: Notation = PLAIN
    sentinels: tuple[float, ...] = ()  # numbers such as -9999 that stand for a missing value

    @property
    def width(self) -> int:
        return 1 + self.gaps

    def read(self, cells: Cells, source: Source, lenient: bool = False) -> Floats:
        values, unreadable, _ = read_numbers(self.name, self._without_strays(cells), source, self.notation)
        if not lenient:
            self._refuse(cells, unreadable, "finite numbers")
        return without(values, self.sentinels)

    def read_plain(self, cells: Sequence[Any], source: Source) -> list[float] | None:
        values = read_plain_numbers(cells, source, self.notation)
        if values is None or (self.strays and self._has_strays(cells)):
            return None
        if self._sentinels.isdisjoint(values):
            return values
        return [math.nan if value in self._sentinels else value for value in values]

    @cached_property
    def _sentinels(self) -> frozenset[float]:
        return frozenset(self.sentinels)

    def unseen(self, values: Floats) -> Mask:
        return self._unseen(values)

    def expand(self, values: Floats) -> list[Floats]:
        missing = np.isnan(values)
        return self._marked([np.where(missing, self.fill, values)], missing)


class TimeColumn(_Continuous):
    """A trend, (t - origin) / 86400, then sin and cos of 2π (t + offset - origin) / period for each cycle.

    t is the instant in seconds, and the offset is that of the local clock. A row's value is a pair:
    the seconds and the offset as they were written. `expand` also takes bare instants.
    """

    kind: Literal["time"] = "time"
    origin: float  # the first moment in training
    last: float
    cycles: list[Annotated[float, Field(ge=1)]] = Field(max_length=8)  # periods, in seconds
    weekend: bool = False  # after the cycles come indicators of Saturday and of Sunday
    clock: bool = False  # t counts from midnight, not from 1970
    order: DateOrder | None = None
    scale: Scale | None = None
    first_year: int = FIRST_YEAR
    stretches: tuple[ClockStretch, ...] = ()  # in order of time; with none, the local clock is UTC

    @property
    def width(self) -> int:
        return 1 + 2 * len(self.cycles) + 2 * self.weekend + self.gaps

    def read(self, cells: Cells, source: Source, lenient: bool = False) -> Floats:
        style = Style(self.clock, self.order, self.scale, self.first_year)
        seconds, offsets, unreadable, found = read_times(
            self.name, self._without_strays(cells), source, style
        )
        if not lenient:
            lacks_date = ~np.isnan(seconds) & (found.clock and not self.clock)
            self._refuse(cells, unreadable | lacks_date, "times of day" if self.clock else "dates")
        return np.column_stack([seconds % DAY if self.clock and not found.clock else seconds, offsets])

    def read_plain(self, cells: Sequence[Any], source: Source) -> list[tuple[float, float]] | None:
        return None if self.clock or self._has_strays(cells) else read_plain_times(cells)

    def instants(self, values: Floats) -> Floats:
        """Each row's seconds since 1970 in UTC, or since midnight, from what was read. NaN if it has none."""
        return self._placed(values)[0]

    def local_times(self, values: Floats) -> Floats:
        """Likewise, but as the local clock shows them."""
        instants, offsets = self._placed(values)
        return instants + offsets

    def has_zone(self, values: Floats) -> bool:
        """Whether training or these rows stated one. If not, `instants` are the times as written."""
        return bool(self.stretches) or not np.isnan(values[:, 1]).all()

    def unseen(self, values: Floats) -> Mask:
        return self._unseen(values[:, 0])

    def expand(self, values: Floats) -> list[Floats]:
        instants, offsets = self._placed(values)
        elapsed = instants - self.origin
        local = elapsed + offsets
        if (missing := np.isnan(instants)).any():
            elapsed[missing] = self.fill - self.origin
            local[missing] = elapsed[missing] + self._placed(np.array([self.fill]))[1]
        angles = [local * (2 * math.pi / period) for period in self.cycles]
        waves = (wave(angle) for angle in angles for wave in (np.sin, np.cos))
        weekdays = np.floor((local + self.origin) / DAY) % 7 if self.weekend else None
        weekend = [] if weekdays is None else [1.0 * (weekdays == day) for day in WEEKEND]
        return self._marked([elapsed / DAY, *waves, *weekend], missing)

    def _placed(self, values: Floats) -> tuple[Floats, Floats | float]:
        seconds, stated = (values, np.full(len(values), IN_UTC)) if values.ndim == 1 else values.T
        return self._local_clock.place(seconds, stated) if self.stretches else (seconds, 0.0)

    @cached_property
    def _local_clock(self) -> LocalClock:
        return LocalClock(self.stretches)


class CategoryColumn(_Column):
    """Level i becomes `vectors[i]`; a level that training never had becomes the last vector."""

    kind: Literal["category"] = "category"
    levels: list[str]  # the empty text is the level of missing cells
    vectors: list[list[float]]
    renews: bool = False  # a log's levels do not come back, as batches do not, so a new one is no surprise

    @model_validator(mode="after")
    def _check_shape(self) -> Self:
        if len(set(self.levels)) != len(self.levels) or len(self.vectors) != len(self.levels) + 1:
            raise ValueError("a category needs distinct levels, a vector for each, and one more")
        if {len(vector) for vector in self.vectors} != {self.width} or self.width == 0:
            raise ValueError("a category's vectors must have one length")
        return self

    @property
    def width(self) -> int:
        return len(self.vectors[0])

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.levels, self.vectors)

    def read(self, cells: Cells, source: Source, lenient: bool = False) -> Floats:
        distinct, positions = distinct_cells(cells)
        return np.array([*map(self.position, distinct)], dtype=np.float64)[positions]

    def read_plain(self, cells: Sequence[Any], source: Source) -> list[int] | None:
        return [*map(self.position, cells)] if are_plain(cells) else None

    def position(self, cell: Cell) -> int:
        return self._lookup.position(cell)

    def unseen(self, values: Floats) -> Mask:
        return np.equal(values, -1 if self.renews else len(self.levels))

    def expand(self, values: Floats) -> list[Floats]:
        return list(self._lookup.vectors[values.astype(np.int64)].T)


Column = Annotated[NumberColumn | TimeColumn | CategoryColumn, Field(discriminator="kind")]
