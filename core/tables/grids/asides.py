"""Lines amid the data that are none of it: comments, subtotals, and the headers of further blocks."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import listing
from rsvr.core.tables.grids.body import Body, Row, begins_like_number, is_label, is_value
from rsvr.core.tables.grids.grid import Grid
from rsvr.core.tables.grids.header import Header

_COMMENT = r"\s*#(?:#* |[A-Za-z]\S* )"
_SUBTOTAL = r"(?i:sub[- ]?totals?\b)"


def find_asides(grid: Grid, end: int, empty: Collection[int], header: Header, chosen: bool) -> set[int]:
    """Blocks under the same header are one table. Others are refused, unless this one was `chosen`."""
    places = [at for at in grid.rows_that_begin(f"{_COMMENT}|{_SUBTOTAL}") if at < end]
    asides = {
        at
        for at, row in zip(places, grid.rows(places), strict=True)
        if re.match(_SUBTOTAL, row[0]) or all(map(is_label, header.body.value_cells(row)))
    }
    headers = list(_inner_headers(grid, end, empty, header))
    for (at, row), (following, _) in pairwise([*headers, (end, ())]):
        asides.update(_around(grid, at, end, header))
        if _words(row) != _words(header.row):
            if not chosen:
                raise InputError(
                    f"A second table begins, with the header {listing(_words(row), 5)}. "
                    "Send one table at a time, or set the option header_row to the line of the one to read."
                )
            asides.update(range(at, following))
    return asides.difference(empty)


def _words(row: Row) -> list[str]:
    return [cell.lstrip("\ufeff#") for cell in row if cell]


def _inner_headers(grid: Grid, end: int, empty: Collection[int], header: Header) -> Iterator[tuple[int, Row]]:
    body, own = header.body, _words(header.row)
    if not body.valued:
        return
    named = [at for at in body.numeric if not (at < len(header.row) and begins_like_number(header.row[at]))]
    suspects = grid.rows_without_numbers(named) if named else grid.rows_that_begin(r"\s*\D")
    places = [at for at in suspects if at < end - 1 and at not in empty]
    known, after_gap, last = {tuple(_words(row)) for row in header.skipped}, False, (-2, False)
    for at, row in zip(places, grid.rows(places), strict=True):
        after_gap = at - 1 in empty or (after_gap and at - 1 == last[0])
        under_header = last == (at - 1, True)
        is_own = bool(own) and _words(row) == own
        is_other = not is_own and tuple(_words(row)) not in known and _is_header(row, body, after_gap, own)
        if is_own or (is_other and not under_header and _words(grid.rows([at + 1])[0]) != own):
            yield at, row
        last = (at, is_own or is_other or under_header)


def _is_header(row: Row, body: Body, after_gap: bool, own: Sequence[str]) -> bool:
    """A bad row may have a word for each value too, but it follows no empty line and shares no name."""
    words = set(filter(is_label, body.value_cells(row)))
    return len(words) == len(body.valued) > 1 and (after_gap or not words.isdisjoint(own))


def _around(grid: Grid, at: int, end: int, header: Header) -> range:
    """A header amid the data, with as many titles above it and units below it as the first one had."""
    body, most = header.body, len(header.skipped)
    first, last = at, at + 1
    while first > max(at - 2 * most, 0) and not _is_data(grid.rows([first - 1])[0], body):
        first -= 1
    while last < min(at + 1 + most, end):
        cells = body.value_cells(grid.rows([last])[0])
        if any(map(is_value, cells)) or not any(map(is_label, cells)):
            break
        last += 1
    return range(first, last)


def _is_data(row: Row, body: Body) -> bool:
    cells = body.value_cells(row)
    return body.fits(row) or (bool(cells) and not any(map(is_label, cells)))
