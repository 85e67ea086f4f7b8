"""A table with result columns, as Parquet, or as CSV that a spreadsheet can open safely."""

import io
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import polars as pl
from numpy.typing import NDArray

from rsvr.core.tables.cells import as_series, is_missing, is_text
from rsvr.core.tables.names import unused_name
from rsvr.core.tables.numbers import with_points
from rsvr.core.tables.table import Table

_CHUNK_CELLS = 500_000
_CODE = r"^[-+]?(?:0[0-9]|[0-9]{16,}$)"
_FORMULA = r"^(?:\s*[-+=@]|[\t\r])"
_HARMLESS = r"^\s*(?:[-+][$€£]?[0-9.,' ]*[0-9](?:[eE][-+]?[0-9]+)? ?[%$€£]?|-+)\s*$"


def write_csv(table: Table, extra: Mapping[str, NDArray[Any]]) -> Iterator[bytes]:
    """The results keep their names; a column of the table that has one of them is numbered.

    Commas separate the cells, so every number gets a decimal point, whatever its file had. A column that
    the source declares a category stays as it was written.
    """
    header = _defuse(pl.Series(_names(table, extra)))
    yield _lines([header.slice(position, 1) for position in range(len(header))])

    own = [_without_point(_own_column(table, name)) for name in table.columns]
    columns = [*own, *map(as_series, extra.values())]
    step = max(_CHUNK_CELLS // len(columns), 1)
    for start in range(0, len(table), step):
        yield _lines([_writable(column.slice(start, step)) for column in columns])


def write_parquet(table: Table, extra: Mapping[str, NDArray[Any]]) -> Iterator[bytes]:
    """The columns of `write_csv`. They keep their types, and text that is all numbers becomes numbers."""
    own = [
        _as_numbers(_own_column(table, name)) if _may_be_numbers(table, name) else _own_column(table, name)
        for name in table.columns
    ]
    columns = zip(_names(table, extra), [*own, *map(as_series, extra.values())], strict=True)
    file = io.BytesIO()
    pl.DataFrame(dict(columns)).write_parquet(file)
    yield file.getvalue()


def keeping_labels(table: Table, categories: Collection[str], identifiers: Collection[str]) -> Table:
    """The table to write, in which a label such as the part number 10.100 is no ten thousand."""

    def is_label(name: str) -> bool:
        if name in identifiers:
            return not as_series(table.cells[name]).str.contains(",", literal=True).any()
        return name in categories

    labels = [name for name, cells in table.cells.items() if is_text(cells) and is_label(name)]
    categorical = (*table.source.categorical, *labels)
    return Table(table.cells, table.source.model_copy(update={"categorical": categorical}))


def _names(table: Table, extra: Collection[str]) -> list[str]:
    taken = {*table.columns, *extra}
    return [*(unused_name(name, taken) if name in extra else name for name in table.columns), *extra]


def _own_column(table: Table, name: str) -> pl.Series:
    cells = as_series(table.cells[name])
    return with_points(cells, table.source) if _may_be_numbers(table, name) else cells


def _may_be_numbers(table: Table, name: str) -> bool:
    return is_text(table.cells[name]) and name not in table.source.categorical


def _as_numbers(text: pl.Series) -> pl.Series:
    """Unless that would lose a cell, the zeros of a code such as 007, or the digits of a long one."""
    bare = text.str.strip_chars().set(pl.Series(is_missing(text)), None)
    numbers = bare.cast(pl.Float64, strict=False)
    is_lossless = numbers.count() == bare.count() > 0 and not bare.str.contains(_CODE).any()
    return numbers if is_lossless else text


def _lines(columns: list[pl.Series]) -> bytes:
    frame = pl.DataFrame({str(position): column for position, column in enumerate(columns)})
    return frame.write_csv(include_header=False).encode()


def _without_point(column: pl.Series) -> pl.Series:
    """Whole numbers that were read as floats are written as they came."""
    whole = column.dtype.is_float() and ((column == column.floor()) & (column.abs() < 2**53)).all()
    return column.cast(pl.Int64) if whole else column


def _writable(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Duration):
        return column.dt.total_microseconds() / 1e6
    if column.dtype.is_float():
        return column.fill_nan(None)
    return _defuse(column) if column.dtype == pl.String else column


def _defuse(text: pl.Series) -> pl.Series:
    """An apostrophe keeps a spreadsheet from running a cell as a formula. Signed numbers need none."""
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
    return ("'" + text).zip_with(risky, text) if risky.any() else text
