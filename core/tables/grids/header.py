"""Finding the header among the first rows of a file or sheet, under titles and above units."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from rsvr.core.tables.cells import MISSING_MARKS
from rsvr.core.tables.numbers import looks_like_number
from rsvr.core.tables.times import looks_like_time

Row = Sequence[str]  # stripped cells

HEAD_ROWS = 400
_CONVINCING_RUN = 10  # rows of data in a row; a block of export details is shorter
_DETAIL = re.compile("(?i)title|report|source|export|station")
_UNIT = re.compile(
    r"[\[(].*[\])]|.*[°%‰µμ²³Ω$€£].*|\w{1,5}/\w{1,5}|[-=:+]{3,}"
    r"|[kmcnuhMG]?(?:[mgsltKVAWJN]|Pa|Hz|Wh|VA|bar|mol|m[23]|L)|[CFh]|dB"
    r"|(?i:units?|deg.{0,8}|sec\w*|min\w*|hours?|days?|years?|volts?|amps?|watts?|percent|pp[mb]|rpm|psi|mph"
    r"|lbs?|ft|in|pcs|count|usd|eur|gbp|utc|[ymdhs]{2,4}[-/.: ymdhs]*|yr|mo|dy|hr|mn"
    r"|\d{1,3}[sdn]|ts|rn|avg|smp|max|tot)"
)


def is_label(cell: str) -> bool:
    return cell.lower() not in MISSING_MARKS and not is_value(cell)


def is_value(cell: str) -> bool:
    return looks_like_number(cell) or looks_like_time(cell)


def filled(row: Row) -> int:
    return len(row) - row.count("")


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
    valued: frozenset[int]  # columns of numbers or times

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Body":
        rows = [row for row in rows if not is_comment(row)] or rows
        typical = usual(map(filled, rows))
        sample = [row for row in rows if 2 * filled(row) > typical][-30:]
        used = {column for row in sample[len(sample) // 2 :] for column, cell in enumerate(row) if cell}
        valued = set()
        for column in used:
            cells = [row[column] for row in sample if column < len(row)]
            values = sum(map(is_value, cells))
            if values and (2 * values >= len(cells) or values >= sum(map(is_label, cells))):
                valued.add(column)
        return cls(usual(map(len, sample)), typical, frozenset(used), frozenset(valued))

    def value_cells(self, row: Row) -> list[str]:
        return [cell for column, cell in enumerate(row) if cell and column in self.valued]

    def holds_data(self, row: Row) -> bool:
        cells = self.value_cells(row)
        return 2 * sum(map(is_label, cells)) < len(cells)


@dataclass(frozen=True)
class Header:
    names: list[str] | None  # None if the table has no header
    start: int  # the first row of data
    skipped: list[Row]  # the other rows above `start` that hold anything
    body: Body


def find_header(rows: Sequence[Row]) -> Header:
    body = Body.of(rows)
    position = _best_labels(rows, body)
    if position is None:
        position = next((i for i, row in enumerate(rows) if _opens_table(row, body)), 0)
        if not _heads_columns(rows[position:], body):
            return Header(None, position, [row for row in rows[:position] if any(row)], body)
    start = position + 1
    while start < len(rows) and (not any(rows[start]) or _annotates(rows, start, body)):
        start += 1
    names = list(rows[position])
    if names:
        names[0] = re.sub(r"^#+ ?(?! ?of )(?=.)", "", names[0])
    return Header(
        names, start, [row for i, row in enumerate(rows[:start]) if i != position and any(row)], body
    )


def _best_labels(rows: Sequence[Row], body: Body) -> int | None:
    """Of the rows above the data that have text where the data has numbers, the likeliest header."""
    best = None
    for position, row in enumerate(rows[: _data_start(rows, body)]):
        labels = sum(map(is_label, body.value_cells(row)))
        if 2 * labels <= len(body.valued) or (is_comment(row) and filled(row) > body.length):
            continue
        if best is None or _outranks(row, rows[best], rows[best + 1 : position], body):
            best = position
    return best


def _data_start(rows: Sequence[Row], body: Body) -> int:
    """The start of the first convincing run of data, or else of the longest."""
    start = longest = position = 0
    for holds_data, run in groupby(rows, body.holds_data):
        length = 0
        for _ in run:
            length += 1
            if holds_data and length == _CONVINCING_RUN:
                return position
        if holds_data and length >= longest:
            start, longest = position, length
        position += length
    return start


def _outranks(later: Row, earlier: Row, between: Sequence[Row], body: Body) -> bool:
    def merit(row: Row) -> int:
        names = [cell for column, cell in enumerate(row) if cell and column in body.used]
        return len(names) + len(set(names)) - filled(row[body.length :])

    lead = merit(later) - merit(earlier)
    if any(map(body.holds_data, between)) and any(between[-1]):
        return lead > 2  # else `later` is a bad row amid the data
    if not all(map(any, between)):
        return lead >= 0
    if _has_units(later) and (lead <= 0 or filled(earlier[1:]) >= len(body.used - {0})):
        return False
    # Above a table of two columns, "Station,Oslo" is as wide as the header.
    return lead > 0 or (lead == 0 and (is_comment(earlier) or _is_detail(earlier)))


def _is_detail(row: Row) -> bool:
    return filled(row) <= 2 and (":" in row[0] or row[0].count(" ") >= 2 or bool(_DETAIL.match(row[0])))


def _has_units(row: Row) -> bool:
    cells = [cell.lstrip("#") for cell in row if cell and cell != "-"]
    return bool(cells) and 2 * sum(bool(_UNIT.fullmatch(cell[:100])) for cell in cells) > len(cells)


def _annotates(rows: Sequence[Row], position: int, body: Body) -> bool:
    """Whether a row under the header is a row of units or descriptions, or a rule, rather than data."""
    row = rows[position]
    if len(row) > 1 and set(row) <= {"-", ""}:  # "no unit", unless the data uses it for "no value"
        return not any("-" in later for later in rows[position + 1 :])
    cells = body.value_cells(row)
    if not cells or any(map(is_value, cells)):
        return False
    return _has_units(cells) or len(set(filter(is_label, cells))) >= 3


def _opens_table(row: Row, body: Body) -> bool:
    if is_comment(row):
        return filled(row) == body.typical > 1
    blank_corner = len(row) == body.length and any(row) and not row[0]
    return 2 * filled(row) > body.typical or blank_corner


def _heads_columns(rows: Sequence[Row], body: Body) -> bool:
    """Whether the first row is a header, though it may name its columns by year, wavelength or position."""
    cells = body.value_cells(rows[0])
    if not body.valued or not cells or any(map(is_label, cells)):
        return True
    if len(cells) < len(body.valued) and not rows[0][0]:
        return True
    return _counts_up(cells) and not (len(rows) > 1 and _counts_up(body.value_cells(rows[1])))


def _counts_up(cells: Sequence[str]) -> bool:
    if all(map(looks_like_time, cells)):
        return len(cells) > 2
    if not all(re.fullmatch("[0-9]{1,9}", cell) for cell in cells):
        return False
    steps = {int(second) - int(first) for first, second in pairwise(cells)}
    years = all(1800 <= int(cell) <= 2200 for cell in cells)
    return min(steps, default=0) > 0 and (years or (len(steps) == 1 and (len(cells) > 3 or cells[0] == "0")))
