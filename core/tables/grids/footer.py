"""Where the data ends, above notes and totals."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from rsvr.core.common.errors import InputError
from rsvr.core.tables.grids.body import Body, Row, filled, is_label, is_value
from rsvr.core.tables.grids.grid import Grid
from rsvr.core.tables.numbers import read_numbers
from rsvr.core.tables.table import Source

_TAIL_ROWS = 100
_TOTAL = re.compile(r"(?i)((grand|sub) ?)?(totals?|totale|sum|summe|gesamt|average|mean|avg)( ?\(.*\))?[:.]?")
_STATISTIC = re.compile(
    r"(?i)(min|max)(imum)?\.?|median|count|range|sd|st(an)?d(ard)?\.? ?(dev\w*\.?)?|stdev"
)
_NOTE = re.compile(
    r"(?i)(#+ |[*©`†]|//|--+ |==).*|.*\w:|.*\b\d+ (rows?|records?)\b.*"
    r"|(data )?(sources?|notes?|quelle|generated|exported|created|printed|copyright|end of)\b.*"
)


def find_footer(grid: Grid, empty: Sequence[int], body: Body) -> tuple[int, list[Row]]:
    """The position after the last row of data, and the rows from there on that hold anything."""
    # The empty rows that run unbroken to the end do not count.
    end = len(grid) - sum(at == len(grid) - back for back, at in enumerate(reversed(empty), 1))
    top = max(end - _TAIL_ROWS, 0)
    tail = grid.rows(range(top, end))
    first = _start_of_notes(tail[: _start_of_other_shapes(tail, body)], body)
    # "Total" may be a brand and "Average" a grade, so in a column of text the numbers decide.
    while first < len(tail) and _may_be_data(tail[first], tail[first - 1], body):
        if _sums_up(grid, top + first, body, labelled=True):
            break
        first += 1
    if top + first > 3 and not tail[first - 1][0] and _sums_up(grid, top + first - 1, body, labelled=False):
        first -= 1
    return top + first, [row for row in tail[first:] if any(row)]


def _start_of_other_shapes(tail: Sequence[Row], body: Body) -> int:
    """The first empty line under which no row has the body's shape."""
    start = len(tail)
    for position in reversed(range(len(tail))):
        if not any(row := tail[position]):
            start = position
        elif body.fits(row) or not any(map(is_label, body.value_cells(row))):
            return start
    return len(tail)


def _start_of_notes(tail: Sequence[Row], body: Body) -> int:
    first = len(tail)
    for position in reversed(range(1, len(tail))):
        row = tail[position]
        if not any(row) or _is_note(row, tail[:position], body):
            first = position
        elif not body.valued or not all(map(is_label, body.value_cells(row))):
            break
    return first


def _is_note(row: Row, above: Sequence[Row], body: Body) -> bool:
    column, lead = next((column, cell) for column, cell in enumerate(row) if cell)
    if not is_label(lead) or any(earlier[column] == lead for earlier in above):
        return False
    cells = body.value_cells(row)
    if _TOTAL.fullmatch(lead) or (column in body.valued and _STATISTIC.fullmatch(lead)):
        return any(map(is_value, cells))
    short = filled(row) < body.typical
    if _NOTE.fullmatch(lead[:200]):
        return column in body.valued or short or not any(above[-1])
    if body.typical == 1:  # with no other cells to go by, stray text is a bad value
        return not any(above[-1])
    if not all(map(is_label, cells)):
        return column in body.valued and 2 * filled(row) <= body.typical
    sentence = ": " in lead or lead.count(" ") >= (2 if column in body.valued else 4)
    return (sentence and short) or (column in body.valued and (sentence or (short and filled(row) == 1)))


def _may_be_data(row: Row, above: Row, body: Body) -> bool:
    labels = [column for column, cell in enumerate(row) if _TOTAL.fullmatch(cell)]
    return bool(labels) and labels[0] not in body.valued and any(above) and filled(row) >= body.typical


def _sums_up(grid: Grid, position: int, body: Body, labelled: bool) -> bool:
    """Whether the row holds the sums of those above it or, if it has such a label, their means."""
    matches, columns = [], grid.columns(position + 1)
    for column in body.valued:
        with suppress(InputError):
            values = read_numbers("", columns[column], Source()).values
            last, others = values[-1], values[:-1][~np.isnan(values[:-1])]
            if np.isfinite(last) and np.count_nonzero(others) > (1 if labelled else 2):
                summaries = [others.sum(), others.mean()] if labelled else [others.sum()]
                matches.append(np.isclose(last, summaries, rtol=0.01 if labelled else 1e-4, atol=0).any())
    return bool(2 * sum(matches) >= len(matches) > 0 if labelled else 2 * sum(matches) > len(matches))
