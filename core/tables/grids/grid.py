"""The cells under a header, and the searches that find the few rows worth a closer look.

A call to polars costs as much as a loop over a hundred cells, so a short file stays in lists.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import zip_longest
from typing import Protocol

import numpy as np
import polars as pl

from rsvr.core.tables.grids.body import LIKE_NUMBER, Row, begins_like_number


class Grid(Protocol):
    """It has a row for each line, blank ones too. Positions are in order."""

    def __len__(self) -> int: ...

    def rows(self, positions: Sequence[int]) -> list[Row]:
        """Each as long as the longest."""

    def empty_rows(self) -> list[int]: ...

    def rows_without_numbers(self, columns: Sequence[int]) -> list[int]:
        """Those in which no cell of these columns begins like a number."""

    def rows_that_begin(self, pattern: str) -> list[int]:
        """Those whose first cell matches."""

    def columns(self, end: int, without: Collection[int] = ()) -> list[pl.Series]:
        """Of the rows before `end`."""


class ListGrid:
    def __init__(self, rows: Sequence[Row], width: int) -> None:
        self._width = width
        self._rows = [row if len(row) == width else [*row, *[""] * (width - len(row))] for row in rows]

    def __len__(self) -> int:
        return len(self._rows)

    def rows(self, positions: Sequence[int]) -> list[Row]:
        return [self._rows[at] for at in positions]

    def empty_rows(self) -> list[int]:
        return [at for at, row in enumerate(self._rows) if not any(row)]

    def rows_without_numbers(self, columns: Sequence[int]) -> list[int]:
        found = list(range(len(self)))
        for column in columns:
            found = [at for at in found if not begins_like_number(self._rows[at][column])]
        return found

    def rows_that_begin(self, pattern: str) -> list[int]:
        matches = re.compile(pattern).match
        return [at for at, row in enumerate(self._rows) if matches(row[0])]

    def columns(self, end: int, without: Collection[int] = ()) -> list[pl.Series]:
        rows = [row for at, row in enumerate(self._rows[:end]) if at not in without]
        return [
            pl.Series([cell or None for cell in cells] if "" in cells else cells, dtype=pl.String)
            for cells in zip_longest(*rows)
        ]


class FrameGrid:
    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame

    def __len__(self) -> int:
        return len(self._frame)

    def rows(self, positions: Sequence[int]) -> list[Row]:
        chosen = self._frame[np.array(positions, dtype=np.int64)]
        return [["" if cell is None else str(cell).strip() for cell in row] for row in chosen.rows()]

    def empty_rows(self) -> list[int]:
        return _rows_where_all(is_blank, self._frame)

    def rows_without_numbers(self, columns: Sequence[int]) -> list[int]:
        return _rows_where_all(_lacks_number, map(self._frame.to_series, columns))

    def rows_that_begin(self, pattern: str) -> list[int]:
        first = self._frame.to_series(0)
        return first.str.contains(f"^(?:{pattern})").arg_true().to_list() if first.dtype == pl.String else []

    def columns(self, end: int, without: Collection[int] = ()) -> list[pl.Series]:
        frame = self._frame[:end]
        if dropped := [at for at in without if at < end]:
            frame = frame.filter(pl.repeat(True, end, eager=True).scatter(sorted(dropped), False))
        return frame.get_columns()


def is_blank(column: pl.Series) -> pl.Series:
    return (column.str.strip_chars() == "").fill_null(True) if column.dtype == pl.String else column.is_null()


def _lacks_number(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return ~column.str.contains(LIKE_NUMBER).fill_null(False)
    return column.is_null()


def _rows_where_all(test: Callable[[pl.Series], pl.Series], columns: Iterable[pl.Series]) -> list[int]:
    """Each column is tested only on the rows that are left, and text last, since it is the slowest."""
    first, *others = sorted(columns, key=lambda column: column.dtype == pl.String)
    rows = test(first).arg_true()
    for column in others:
        if len(rows):
            rows = rows.filter(test(column.gather(rows)))
    return rows.to_list()
