"""How one source column becomes columns of X. Each is plain data, so a model file or a graph can hold it.

`read` turns a table's cells into one value a row, `read_cell` does so for one plainly written cell without
polars, and `expand` turns those values into the columns of X.
"""

import math
import re
from datetime import UTC, datetime
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from rsvr.core.common.arrays import Floats, Mask
from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import quote
from rsvr.core.features.levels import Lookup, distinct_cells
from rsvr.core.tables.cells import Cells, as_series, describe_cells
from rsvr.core.tables.numbers import PLAIN, Notation, read_numbers
from rsvr.core.tables.read_options import DateOrder
from rsvr.core.tables.table import Source
from rsvr.core.tables.times import DAY, Scale, Style, read_times

_NUMBERS = float | int
_ISO_MOMENT = re.compile(
    r"(19|20)\d\d-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d:\d\d)?)?", re.ASCII
)


class NotPlainError(ValueError):
    """The cell needs the full reader."""


class _Column(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    name: str


class _Continuous(_Column):
    fill: float  # stands in for a missing value
    gaps: bool = False  # training had missing values, so a last column of X is 1 for them, else 0
    strays: tuple[str, ...] = ()  # texts such as ERR that training took for missing, as later rows may

    def unseen(self, values: Floats) -> Mask:
        return np.zeros(len(values), dtype=np.bool_) if self.gaps else np.isnan(values)

    def expand(self, values: Floats) -> list[Floats]:
        missing = np.isnan(values)
        columns = self._derive(np.where(missing, self.fill, values))
        return [*columns, missing.astype(np.float64)] if self.gaps else columns

    def _derive(self, values: Floats) -> list[Floats]:
        return [values]

    def _refuse(self, cells: Cells, unreadable: Mask | None, wanted: str) -> None:
        if unreadable is None or not unreadable.any():
            return
        unreadable &= ~as_series(cells).cast(str).is_in(self.strays).fill_null(False).to_numpy()
        if unreadable.any():
            raise InputError(
                f"Column {quote(self.name)} must hold {wanted}, "
                f"but has something else in {describe_cells(cells, unreadable)}."
            )


class NumberColumn(_Continuous):
    """The number itself, in the data's own units."""

    kind: Literal["number"] = "number"
    notation: Notation = PLAIN

    @property
    def width(self) -> int:
        return 1 + self.gaps

    def read(self, cells: Cells, source: Source, lenient: bool = False) -> Floats:
        reading = read_numbers(self.name, cells, source, self.notation)
        if not lenient:
            self._refuse(cells, reading.unreadable, "finite numbers")
        return reading.values

    def read_cell(self, cell: object) -> float:
        if cell is None:
            return math.nan
        if (isinstance(cell, str) and cell.isascii() and "_" not in cell) or isinstance(cell, _NUMBERS):
            value = float(cell)
            if math.isfinite(value):
                return value
            if isinstance(cell, str):
                raise InputError(f"Column {quote(self.name)} must hold finite numbers, not {quote(cell)}.")
        raise NotPlainError


class TimeColumn(_Continuous):
    """For t in seconds: (t - origin) / 86400, then sin and cos of 2π (t - origin) / period for each cycle."""

    kind: Literal["time"] = "time"
    origin: float  # the first moment in training
    last: float
    cycles: list[Annotated[float, Field(ge=1)]] = Field(max_length=8)  # periods, in seconds
    clock: bool = False  # t counts from midnight, not from 1970
    order: DateOrder | None = None
    scale: Scale | None = None

    @property
    def width(self) -> int:
        return 1 + 2 * len(self.cycles) + self.gaps

    def read(self, cells: Cells, source: Source, lenient: bool = False) -> Floats:
        style = Style(self.clock, self.order, self.scale)
        seconds, unreadable, found = read_times(self.name, cells, source, style)
        if not lenient:
            lacks_date = ~np.isnan(seconds) & (found.clock and not self.clock)
            self._refuse(cells, unreadable | lacks_date, "times of day" if self.clock else "dates")
        return seconds % DAY if self.clock and not found.clock else seconds

    def read_cell(self, cell: object) -> float:
        if self.clock or not isinstance(cell, str) or not _ISO_MOMENT.fullmatch(cell):
            raise NotPlainError
        moment = datetime.fromisoformat(cell)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    def _derive(self, values: Floats) -> list[Floats]:
        elapsed = values - self.origin
        angles = [elapsed * (2 * math.pi / period) for period in self.cycles]
        return [elapsed / DAY, *(wave(angle) for angle in angles for wave in (np.sin, np.cos))]


class CategoryColumn(_Column):
    """Level i becomes `vectors[i]`; a level that training never had becomes the last vector."""

    kind: Literal["category"] = "category"
    levels: list[str]  # the empty text is the level of missing cells
    vectors: list[list[float]]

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
        return np.array([self._lookup.position(cell) for cell in distinct], dtype=np.float64)[positions]

    def read_cell(self, cell: object) -> float:
        if cell is not None and not isinstance(cell, str | int | float):
            raise NotPlainError
        return self._lookup.position(cell)

    def unseen(self, values: Floats) -> Mask:
        return np.equal(values, len(self.levels))

    def expand(self, values: Floats) -> list[Floats]:
        return list(self._lookup.vectors[values.astype(np.int64)].T)


Column = Annotated[NumberColumn | TimeColumn | CategoryColumn, Field(discriminator="kind")]
