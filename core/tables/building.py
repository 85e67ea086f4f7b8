"""Tables from rows, columns, arrays and frames that are already in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import count, listing, quote
from rsvr.core.tables.cells import Cells, as_cells
from rsvr.core.tables.limits import DEFAULT_LIMITS, Limits
from rsvr.core.tables.names import distinct_names, positional_names
from rsvr.core.tables.read_options import INFER, ReadOptions
from rsvr.core.tables.table import Source, Table


@dataclass(frozen=True)
class Columnar:
    """Rows of unnamed cells, held by column. It stands in for a list of rows in the functions below."""

    columns: Sequence[Cells]

    def __len__(self) -> int:
        return len(self.columns[0])


def table_from_rows(rows: Any, options: ReadOptions = INFER, limits: Limits = DEFAULT_LIMITS) -> Table:
    """From a list of dicts. A key that a row lacks is a missing value."""
    if isinstance(rows, pl.DataFrame):  # as long JSON is parsed
        return table_from_frame(rows, options, limits)
    return table_from_columns(_columns_by_key(rows, limits), options, limits)


def _columns_by_key(rows: Any, limits: Limits) -> dict[Any, list[Any]]:
    if not isinstance(rows, list | tuple | np.ndarray):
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
    if isinstance(X, Columnar):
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
