"""The target and the weights."""

import numpy as np

from rsvr.core.common.arrays import Floats
from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import quote
from rsvr.core.tables.cells import Cells, describe_cells
from rsvr.core.tables.numbers import Notation, Reading, read_numbers
from rsvr.core.tables.table import Source


def few_unreadable(values: Floats, unreadable: int) -> bool:
    """Whether at most a tenth of the filled cells are unreadable, so that they can count as missing."""
    return 9 * unreadable <= int(np.count_nonzero(~np.isnan(values)))


def read_target(name: str, cells: Cells, source: Source, trained: Notation | None = None) -> Reading:
    reading = read_numbers(name, cells, source, trained)
    if reading.unreadable is not None and not few_unreadable(reading.values, int(reading.unreadable.sum())):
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
