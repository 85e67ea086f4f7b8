"""Turns what a scikit-learn regressor is given beside X into columns of a table."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array, column_or_1d

from rsvr.core.common.arrays import Floats
from rsvr.core.common.errors import InputError
from rsvr.core.tables import Table, table_from_array, table_from_frame
from rsvr.core.tables.frames import own_column


def has_names(X: Any) -> bool:
    return hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)


def name_of(y: Any) -> str | None:
    """Of a series, or of a frame's only column."""
    name = y.columns[0] if has_names(y) and len(y.columns) == 1 else getattr(y, "name", None)
    return name if isinstance(name, str) else None


def targets_of(y: Any) -> Floats:
    if isinstance(y, str):
        raise InputError(f"y names the column {y!r}, but X is not a frame with named columns.")
    numbers = check_array(y, dtype=np.float64, ensure_2d=False, ensure_all_finite="allow-nan", input_name="y")
    vector: Floats = column_or_1d(numbers, warn=True)
    return vector


def weights_of(given: ArrayLike, rows: int) -> Floats:
    each = np.full(rows, given) if np.isscalar(given) else given
    weights: Floats = check_array(each, dtype=np.float64, ensure_2d=False, input_name="sample_weight")
    return weights


def with_target(table: Table, X: Any, y: ArrayLike | str, target: str) -> Table:
    """The table of X, with `y` under the name that the model knows."""
    column = own_column(y, X) if has_names(X) else None
    if column == target:
        return table
    others = Table({name: cells for name, cells in table.cells.items() if name != target}, table.source)
    return others.with_columns({target: targets_of(y if column is None else X[column])})


def table_to_test(test: Any, target: str) -> Table:
    if not (has_names(test) or (isinstance(test, tuple) and len(test) == 2)):
        raise InputError("test must be a pair (X, y), or a frame that holds the target.")
    X, y = test if isinstance(test, tuple) else (test, target)
    table = table_from_frame(X) if has_names(X) else table_from_array(np.asarray(X))
    return with_target(table, X, y, target).take(np.arange(len(table)))


def free_name(name: str, table: Table) -> str:
    while name in table.columns:
        name += "_"
    return name
