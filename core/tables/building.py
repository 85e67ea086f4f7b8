"""Tables from rows, columns, arrays and frames that are already in memory."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from rsvr.core.common.arrays import Floats
from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import count, listing, quote
from rsvr.core.tables.cells import Cells, as_cells, as_series
from rsvr.core.tables.limits import DEFAULT_LIMITS, Limits
from rsvr.core.tables.names import distinct_names, positional_names
from rsvr.core.tables.read_options import INFER, ReadOptions
from rsvr.core.tables.table import Source, Table


@dataclass(frozen=True)
class Columnar:
    """A long list of rows, held by column. It stands in for that list in the functions below."""

    names: list[str] | None  # None if the rows were lists
    columns: Sequence[Cells]

    def __len__(self) -> int:
        return len(self.columns[0])

    @classmethod
    def of_numbers(cls, first: Mapping[str, Any], matrix: Floats) -> Self:
        """`first` is the first row. A column that begins with an integer and has no fraction stays whole."""
        columns: list[Cells] = [
            pl.Series(column.astype(np.int64))
            if type(cell) is int and not np.modf(column)[0].any()
            else column
            for cell, column in zip(first.values(), matrix.T, strict=True)
        ]
        return cls(list(first), columns)

    @classmethod
    def of_batches(cls, batches: Iterable[list[Any]], limits: Limits) -> Self:
        """Raises InputError unless the rows are all objects, or all lists of one length."""
        frames, total, positions, widths = [], 0, dict[Any, str](), set[int | None]()
        for rows in batches:
            if not rows or not isinstance(rows[0], dict | list):
                raise InputError("The items are not rows.")
            keyed = isinstance(rows[0], dict)
            by_key = _columns_by_key(rows, limits) if keyed else dict(enumerate(split_columns(rows, limits)))
            widths.add(None if keyed else len(by_key))
            if len(widths) > 1 or not by_key:
                raise InputError("The rows are not alike.")
            frame = {}
            for key, values in by_key.items():
                cells = as_series(as_cells(str(key), values))
                # Cells that are all missing must not decide the type of the other batches.
                cells = cells if cells.count() else pl.Series([None] * len(rows))
                frame[positions.setdefault(key, str(len(positions)))] = cells
            total += len(rows)
            limits.check_shape(total, len(positions))
            frames.append(pl.DataFrame(frame))
        whole = pl.concat(frames, how="diagonal_relaxed")
        columns = [cells.cast(pl.Float64) if cells.dtype == pl.Null else cells for cells in whole]
        return cls(list(positions) if keyed else None, columns)


def table_from_rows(rows: Any, options: ReadOptions = INFER, limits: Limits = DEFAULT_LIMITS) -> Table:
    """From a list of dicts. A key that a row lacks is a missing value."""
    if isinstance(rows, Columnar) and rows.names is not None:
        return _assemble(rows.names, rows.columns, options, limits)
    return table_from_columns(_columns_by_key(rows, limits), options, limits)


def _columns_by_key(rows: Any, limits: Limits) -> dict[Any, list[Any]]:
    if not isinstance(rows, list | tuple):
        raise InputError("'rows' must be a list of objects, keyed by column name.")
    limits.check_shape(len(rows), 0)
    keys: dict[Any, Any] = {}
    for number, row in enumerate(rows):
        if not isinstance(row, dict):
            raise InputError(f"Row {number} must be an object keyed by column name, not {quote(row)}.")
        keys.update(row)
    limits.check_shape(len(rows), len(keys))
    return {key: [row.get(key) for row in rows] for key in keys}


def table_from_columns(
    columns: Mapping[str, Any], options: ReadOptions = INFER, limits: Limits = DEFAULT_LIMITS
) -> Table:
    return _assemble(list(columns), list(columns.values()), options, limits)


def table_from_array(
    X: Any, names: Sequence[str] | None = None, options: ReadOptions = INFER, limits: Limits = DEFAULT_LIMITS
) -> Table:
    """From a list or array of rows. A flat one is a single column."""
    columns = split_columns(X, limits)
    if names is None:
        names = positional_names(len(columns))
    if len(names) != len(columns):
        raise InputError(
            f"X has {count(len(columns), 'column')}, but should have {len(names):,}: {listing(names)}."
        )
    return _assemble(names, columns, options, limits)


def table_from_frame(frame: Any, options: ReadOptions = INFER, limits: Limits = DEFAULT_LIMITS) -> Table:
    """From a pandas or polars frame. A pandas index is no column."""
    if isinstance(frame, pl.DataFrame):
        return _assemble(frame.columns, frame.get_columns(), options, limits)
    return _assemble(list(frame.columns), [column for _, column in frame.items()], options, limits)


def split_columns(X: Any, limits: Limits) -> Sequence[Any]:
    if isinstance(X, Columnar) and X.names is None:
        return X.columns
    if not isinstance(X, list | tuple | np.ndarray) or getattr(X, "ndim", 1) not in (1, 2):
        raise InputError("X must be a list of values, or a list of rows of values.")
    if len(X) == 0:
        raise InputError("X has no rows.")
    if isinstance(X, np.ndarray):
        matrix = np.asarray(X).reshape(len(X), -1)
        limits.check_shape(*matrix.shape)
        return list(matrix.T)
    widths = [len(row) if isinstance(row, list | tuple | np.ndarray) else None for row in X]
    if widths.count(widths[0]) != len(widths):
        odd = next(number for number, width in enumerate(widths) if width != widths[0])
        raise InputError(f"The rows of X must have one length, but row {odd} differs from row 0.")
    first = [X[0]] if widths[0] is None else X[0]
    if any(isinstance(cell, list | tuple | dict) for cell in first):
        raise InputError(f"The cells of X must be single values, but row 0 is {quote(X[0])}.")
    if widths[0] is None:
        return [X]
    limits.check_shape(len(X), widths[0])
    return [[row[position] for row in X] for position in range(widths[0])]


def _assemble(header: Sequence[Any], columns: Sequence[Any], options: ReadOptions, limits: Limits) -> Table:
    limits.check_shape(0, len(header))
    names, repeated = distinct_names([str(name) for name in header])
    cells = {name: as_cells(name, values) for name, values in zip(names, columns, strict=True)}
    categorical = tuple(name for name, values in zip(names, columns, strict=True) if _is_categorical(values))
    table = Table(cells, Source(options=options, categorical=categorical, repeated=repeated))
    if len(table) == 0:
        raise InputError("The table has no rows.")
    limits.check_shape(len(table), len(names))
    return table


def _is_categorical(values: Any) -> bool:
    return type(getattr(values, "dtype", None)).__name__ in ("CategoricalDtype", "Categorical", "Enum")
