"""The target and the weights."""

from collections.abc import Iterable

import numpy as np

from rsvr.core.common.arrays import Floats, Mask
from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import quote
from rsvr.core.tables.cells import Cells, as_series, describe_cells, is_text
from rsvr.core.tables.numbers import Notation, Reading, read_numbers
from rsvr.core.tables.table import Source

_MEASURED = 6  # distinct numbers; 1, 2, 3, 4 and "more" are levels


def count_as_missing(cells: Cells, values: Floats, unreadable: Mask | None) -> bool:
    """Whether the unreadable cells are at most a tenth of the filled ones, or all one word such as MM."""
    if unreadable is None or 9 * np.count_nonzero(unreadable) <= np.count_nonzero(~np.isnan(values)):
        return True
    if not is_text(cells) or np.count_nonzero(unreadable) < 2:
        return False
    words = as_series(cells).filter(unreadable).str.strip_chars().unique().head(2).to_list()
    return is_one_word(words) and len(np.unique(values[~np.isnan(values)])) >= _MEASURED


def is_one_word(cells: Iterable[str]) -> bool:
    distinct = set(cells)
    return len(distinct) == 1 and not any(map(str.isdigit, distinct.pop()))


def read_target(name: str, cells: Cells, source: Source, trained: Notation | None = None) -> Reading:
    reading = read_numbers(name, cells, source, trained)
    if reading.unreadable is not None and not count_as_missing(cells, reading.values, reading.unreadable):
        raise InputError(
            f"The target {quote(name)} must hold finite numbers, "
            f"but has something else in {describe_cells(cells, reading.unreadable)}."
        )
    return reading


def read_weights(name: str, cells: Cells, source: Source, targets: Floats) -> Floats:
    weights = read_numbers(name, cells, source).values
    wrong = (weights < 0) | (np.isnan(weights) & ~np.isnan(targets))
    if wrong.any():
        raise InputError(
            f"The weights in {quote(name)} must be finite numbers, none of them negative; "
            f"that fails in {describe_cells(cells, wrong)}."
        )
    if not (weights > 0).any():
        raise InputError(f"The weights in {quote(name)} are all zero, so no row is left to fit.")
    return weights
