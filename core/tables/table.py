"""The rows as they were sent, before any column has a type."""

import io
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import polars as pl
from pydantic import BaseModel, ConfigDict

from rsvr.core.common.arrays import Indices
from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import count, quote
from rsvr.core.tables.cells import Cells, as_cells, as_series, is_text, take_cells
from rsvr.core.tables.read_options import INFER, DateOrder, DecimalMark, ReadOptions

_METADATA_KEY = "rsvr.source"


class Source(BaseModel):
    """What the reader learned that bears on the meaning of the cells."""

    model_config = ConfigDict(frozen=True)

    options: ReadOptions = INFER
    separator: str | None = None  # None unless the source was delimited text
    decimal: DecimalMark | None = None  # the mark that the file's unambiguous numbers use
    date_order: DateOrder | None = None  # likewise, of its unambiguous dates
    categorical: tuple[str, ...] = ()  # columns that a frame declares to be categories
    repeated: tuple[str, ...] = ()  # names that head more than one column
    sheets: tuple[str, ...] = ()  # of a workbook, in order
    sheet: str | None = None  # the one that was read
    warnings: tuple[str, ...] = ()


class Table:
    """Named columns of one length. Arrays of numbers are held as they came, without a copy."""

    def __init__(self, cells: Mapping[str, Cells], source: Source) -> None:
        self.cells = cells
        self.source = source
        self.columns = list(cells)
        self._rows = len(cells[self.columns[0]]) if cells else 0
        for name, column in cells.items():
            if len(column) != self._rows:
                raise InputError(
                    f"{quote(name)} has {count(len(column), 'value')}, "
                    f"but {quote(self.columns[0])} has {self._rows:,}: the lengths must match."
                )

    def __len__(self) -> int:
        return self._rows

    @property
    def nbytes(self) -> int:
        """With each text at its full length, though one that repeats may so far be held only once."""
        texts = map(as_series, filter(is_text, self.cells.values()))
        text_bytes = sum(int(cells.cast(pl.Binary).bin.size().cast(pl.Int64).sum()) for cells in texts)
        return text_bytes + 8 * self._rows * len(self.columns)

    @cached_property
    def frame(self) -> pl.DataFrame:
        return pl.DataFrame({name: as_series(column) for name, column in self.cells.items()})

    def with_columns(self, columns: Mapping[str, Any]) -> "Table":
        if clashes := [name for name in columns if name in self.cells]:
            raise InputError(f"The table already has a column {quote(clashes[0])}.")
        added = {name: as_cells(name, values) for name, values in columns.items()}
        return Table({**self.cells, **added}, self.source)

    def take(self, rows: Indices) -> "Table":
        return Table({name: take_cells(cells, rows) for name, cells in self.cells.items()}, self.source)

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        metadata = {_METADATA_KEY: self.source.model_dump_json()}
        self.frame.write_parquet(buffer, compression="lz4", statistics=False, metadata=metadata)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """The inverse of `to_bytes`. Users' files go through `read_table`, which applies the limits."""
        source = Source.model_validate_json(pl.read_parquet_metadata(io.BytesIO(data))[_METADATA_KEY])
        return cls({cells.name: cells.alias("") for cells in pl.read_parquet(io.BytesIO(data))}, source)
