"""The body of a table: the long run of rows of one shape. What else a file holds is judged against it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import filterfalse, zip_longest

from rsvr.core.tables.cells import MISSING_MARKS
from rsvr.core.tables.numbers import looks_like_number
from rsvr.core.tables.times import looks_like_time

Row = Sequence[str]  # stripped cells

LIKE_NUMBER = r"^\s*[-+−<>($€£]* ?[.,]?[0-9]"  # a quick sign, for Python's `re` and for polars
begins_like_number = re.compile(LIKE_NUMBER).match
# Most values are written so, and one call to a pattern spares them the full tests.
_IS_PLAIN = re.compile(
    r"-?[0-9]+(?:[.,][0-9]+)?|[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}(?::[0-9]{2}){1,2}Z?)?"
).fullmatch
_FEW = 5
_SAMPLE = 30


def is_label(cell: str) -> bool:
    return not is_value(cell) and cell.lower() not in MISSING_MARKS


def is_value(cell: str) -> bool:
    return looks_like_number(cell) or looks_like_time(cell)


def non_values(cells: Iterable[str]) -> list[str]:
    return [cell for cell in filterfalse(_IS_PLAIN, cells) if not is_value(cell)]


def labels(cells: Iterable[str]) -> list[str]:
    return [cell for cell in non_values(cells) if cell.lower() not in MISSING_MARKS]


def filled(row: Row) -> int:
    return len(row) - row.count("")


def extent(row: Row) -> int:
    """The length without the empty cells at the end."""
    return next((end for end in range(len(row), 0, -1) if row[end - 1]), 0)


def usual(sizes: Iterable[int]) -> int:
    """The row size that accounts for the most cells, so that many short notes do not outvote the table."""
    uses = Counter(sizes)
    return max(uses, key=lambda size: (size * uses[size], size), default=0)


def is_comment(row: Row) -> bool:
    return bool(row) and row[0].startswith("#") and row[0].lower() not in MISSING_MARKS


@dataclass(frozen=True)
class Body:
    """What the table's rows of data look like."""

    length: int  # cells in a row
    typical: int  # filled cells in a row
    used: frozenset[int]  # columns that hold anything
    valued: tuple[int, ...]  # columns of numbers or times, in order
    numeric: tuple[int, ...]  # those of them whose cells begin like numbers

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Body":
        rows = _of_main_shape([row for row in rows if not is_comment(row)] or rows)
        typical = usual(map(filled, rows))
        sample = [row for row in rows if 2 * filled(row) > typical][-_SAMPLE:]
        columns = list(zip_longest(*sample, fillvalue=""))
        used = [column for column, cells in enumerate(columns) if any(cells[len(sample) // 2 :])]
        valued, numeric = [], []
        for column in used:
            if value := _usual_value(columns[column]):
                valued.append(column)
                numeric += [column] if begins_like_number(value) else []
        return cls(usual(map(len, sample)), typical, frozenset(used), tuple(valued), tuple(numeric))

    def value_cells(self, row: Row) -> list[str]:
        return [row[column] for column in self.valued if column < len(row) and row[column]]

    def holds_data(self, row: Row) -> bool:
        """Whether it has more values than text where the body has values."""
        cells = self.value_cells(row)
        return 2 * len(labels(cells)) < len(cells)

    def fits(self, row: Row) -> bool:
        """Whether it has the body's shape. "Channels,3,3,3" has not, since its name stands over values."""
        named = self.valued[:1] == (0,) and bool(labels(row[:1]))
        return 2 * filled(row) > self.typical and not named and self.holds_data(row)


def _of_main_shape(rows: Sequence[Row]) -> Sequence[Row]:
    """Rows with numbers have one shape if their length and their kind of first cell agree.

    If no shape stands out, all the rows are kept.
    """
    shapes: defaultdict[tuple[int, bool], list[Row]] = defaultdict(list)
    for row in filter(None, rows):
        if (numbered := bool(begins_like_number(row[0]))) or any(map(begins_like_number, row)):
            shapes[len(row), numbered].append(row)

    def weight(alike: Sequence[Row]) -> int:
        """Tables of settings are mostly words, so a number counts for more."""
        middle = alike[len(alike) // 2]
        return len(alike) * (filled(middle) + 3 * len([*filter(begins_like_number, middle)]))

    main = max(shapes.values(), key=weight, default=[])
    return main if len(main) >= _FEW and 10 * len(main) > len(rows) else rows


def _usual_value(cells: Sequence[str]) -> str | None:
    """One of a column's values, if they outnumber its labels, or the labels are one word for a gap."""
    others = set(non_values(set(cells)))
    values = [cell for cell in cells if cell not in others] if others else cells
    words = [cell for cell in cells if cell in others and cell.lower() not in MISSING_MARKS] if others else []
    is_gap = len(set(words)) == 1 and len(set(values)) >= _FEW
    return values[-1] if values and (len(values) >= len(words) or is_gap) else None
