"""A table with result columns, as CSV that a spreadsheet can open safely."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import polars as pl
from numpy.typing import NDArray

from rsvr.core.tables.cells import as_series, is_text
from rsvr.core.tables.names import unused_name
from rsvr.core.tables.numbers import with_points
from rsvr.core.tables.table import Table

_CHUNK_CELLS = 500_000
_FORMULA = r"^(?:\s*[-+=@]|[\t\r])"
_HARMLESS = r"^\s*(?:[-+][$€£]?[0-9.,' ]*[0-9](?:[eE][-+]?[0-9]+)? ?[%$€£]?|-+)\s*$"


def write_csv(table: Table, extra: Mapping[str, NDArray[Any]]) -> Iterator[bytes]:
    """The results keep their names; a column of the table that has one of them is numbered.

    Commas separate the cells, so every number gets a decimal point, whatever its file had. A column that
    the source declares a category stays as it was written.
    """
    taken = {*table.columns, *extra}
    names = [unused_name(name, taken) if name in extra else name for name in table.columns]
    header = _defuse(pl.Series([*names, *extra]))
    yield _lines([header.slice(position, 1) for position in range(len(header))])

    own = [_own_column(table, name) for name in table.columns]
    columns = [*own, *map(as_series, extra.values())]
    step = max(_CHUNK_CELLS // len(columns), 1)
    for start in range(0, len(table), step):
        yield _lines([_writable(column.slice(start, step)) for column in columns])


def keeping_labels(table: Table, categories: Collection[str], identifiers: Collection[str]) -> Table:
    """The table to write, in which a label such as the part number 10.100 is no ten thousand."""

    def is_label(name: str) -> bool:
        if name in identifiers:
            return not as_series(table.cells[name]).str.contains(",", literal=True).any()
        return name in categories

    labels = [name for name, cells in table.cells.items() if is_text(cells) and is_label(name)]
    categorical = (*table.source.categorical, *labels)
    return Table(table.cells, table.source.model_copy(update={"categorical": categorical}))


def _own_column(table: Table, name: str) -> pl.Series:
    cells = as_series(table.cells[name])
    if cells.dtype != pl.String:
        return _without_point(cells)
    return cells if name in table.source.categorical else with_points(cells, table.source)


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
