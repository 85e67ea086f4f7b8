"""From the cells under a header to a table: without footers, totals, comments, or empty rows and columns."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from rsvr.core.common.arrays import Indices
from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import count, listing, quote
from rsvr.core.tables.grids.header import Body, Header, Row, filled, is_label, is_value
from rsvr.core.tables.limits import Limits
from rsvr.core.tables.names import distinct_names, positional_names
from rsvr.core.tables.numbers import read_numbers
from rsvr.core.tables.table import Source, Table

_TAIL_ROWS = 100
_TOTAL = re.compile(r"(?i)((grand|sub) ?)?(totals?|totale|sum|summe|gesamt|average|mean|avg)( ?\(.*\))?[:.]?")
_SUBTOTAL = r"(?i)^sub[- ]?totals?\b"
_NOTE = re.compile(
    r"(?i)(#+ |[*©`†]|//|--+ |==).*|.*\w:|.*\b\d+ (rows?|records?)\b.*"
    r"|(data )?(sources?|notes?|quelle|generated|exported|created|printed|copyright|end of)\b.*"
)


def tidy(frame: pl.DataFrame, header: Header, source: Source, limits: Limits) -> Table:
    """`frame` has a row for each line from `header.start` on, blank ones too."""
    empty = empty_rows(frame)
    frame, footer = _cut_footer(frame, empty, header.body)
    asides = _asides(frame, header)
    _refuse_second_table(frame, np.setdiff1d(empty[:_TAIL_ROWS] + 1, asides), header.body)
    skipped = {
        "above the data": header.skipped,
        "amid the data": _as_rows(frame[asides]),
        "below the data": footer,
    }
    if len(dropped := np.concatenate([empty[empty < len(frame)], asides])):
        frame = frame.filter(pl.repeat(True, len(frame), eager=True).scatter(dropped, False))
    if frame.is_empty():
        raise InputError("The table has no rows of data.")

    labels, columns = _label_columns(frame, header.names)
    names, repeated = distinct_names(labels)
    limits.check_shape(len(frame), len(names))
    warnings = [*source.warnings, *(_skip_warning(rows, place) for place, rows in skipped.items() if rows)]
    if header.names is None:
        warnings.append(f"The table has no header, so its columns are called {listing(names, 3)}.")
    source = source.model_copy(update={"repeated": repeated, "warnings": tuple(warnings)})
    return Table(dict(zip(names, columns, strict=True)), source)


def _skip_warning(rows: Sequence[Row], place: str) -> str:
    lines = [", ".join(filter(None, row)) for row in rows]
    return f"Skipped {count(len(lines), 'line')} {place}: {listing(lines, 3)}."


def _as_rows(frame: pl.DataFrame) -> list[Row]:
    return [["" if cell is None else str(cell).strip() for cell in row] for row in frame.rows()]


def _blank(column: pl.Series) -> pl.Series:
    return (column.str.strip_chars() == "").fill_null(True) if column.dtype == pl.String else column.is_null()


def empty_rows(frame: pl.DataFrame) -> Indices:
    first, *others = sorted(frame.get_columns(), key=lambda column: column.dtype == pl.String)
    rows = _blank(first).arg_true()
    for column in others:
        if len(rows):
            rows = rows.filter(_blank(column.gather(rows)))
    return rows.to_numpy().astype(np.int64)


def _cut_footer(frame: pl.DataFrame, empty: Indices, body: Body) -> tuple[pl.DataFrame, list[Row]]:
    # The positions at which the empty rows run unbroken to the end.
    end = len(frame) - np.count_nonzero(empty == np.arange(len(frame) - len(empty), len(frame)))
    tail = _as_rows(frame[max(end - _TAIL_ROWS, 0) : end])
    first = len(tail)
    for position in reversed(range(1, len(tail))):
        row = tail[position]
        if not any(row) or _is_note(row, tail[:position], body):
            first = position
        elif not body.valued or not all(map(is_label, body.value_cells(row))):
            break
    end -= len(tail) - first
    # "Total" may be a brand and "Average" a grade, so in a column of text the numbers decide.
    while first < len(tail) and _may_be_data(tail[first], tail[first - 1], body):
        if _sums_up(frame[: end + 1], body, labelled=True):
            break
        first, end = first + 1, end + 1
    if end > 3 and not tail[first - 1][0] and _sums_up(frame[:end], body, labelled=False):
        first, end = first - 1, end - 1
    return frame[:end], [row for row in tail[first:] if any(row)]


def _is_note(row: Row, above: Sequence[Row], body: Body) -> bool:
    column, lead = next((column, cell) for column, cell in enumerate(row) if cell)
    if not is_label(lead) or any(earlier[column] == lead for earlier in above):
        return False
    cells = body.value_cells(row)
    if _TOTAL.fullmatch(lead):
        return any(map(is_value, cells))
    short = filled(row) < body.typical
    if _NOTE.fullmatch(lead[:200]):
        return column in body.valued or short or not any(above[-1])
    if body.typical == 1:  # with no other cells to go by, stray text is a bad value
        return not any(above[-1])
    if not all(map(is_label, cells)):
        return False
    sentence = ": " in lead or lead.count(" ") >= (2 if column in body.valued else 4)
    return (sentence and short) or (column in body.valued and (sentence or (short and filled(row) == 1)))


def _may_be_data(row: Row, above: Row, body: Body) -> bool:
    labels = [column for column, cell in enumerate(row) if _TOTAL.fullmatch(cell)]
    return bool(labels) and labels[0] not in body.valued and any(above) and filled(row) >= body.typical


def _sums_up(frame: pl.DataFrame, body: Body, labelled: bool) -> bool:
    """Whether the last row holds the sums of the others or, if it has such a label, their means."""
    matches = []
    for position in body.valued:
        with suppress(InputError):
            values = read_numbers("", frame.to_series(position), Source()).values
            last, others = values[-1], values[:-1][~np.isnan(values[:-1])]
            if np.isfinite(last) and np.count_nonzero(others) > (1 if labelled else 2):
                summaries = [others.sum(), others.mean()] if labelled else [others.sum()]
                matches.append(np.isclose(last, summaries, rtol=0.01 if labelled else 1e-4, atol=0).any())
    return bool(2 * sum(matches) >= len(matches) > 0 if labelled else 2 * sum(matches) > len(matches))


def _refuse_second_table(frame: pl.DataFrame, after_gaps: Indices, body: Body) -> None:
    for row in _as_rows(frame[after_gaps[after_gaps < len(frame) - 1]]):
        cells = body.value_cells(row)
        if len(set(filter(is_label, cells))) == len(body.valued) > 1:
            raise InputError(
                f"A second table begins after an empty line, with the header {listing(cells, 5)}. "
                "Send one table at a time."
            )


def _asides(frame: pl.DataFrame, header: Header) -> Indices:
    """Comment lines, subtotals, and the header again where files were joined."""
    first = frame.to_series(0)
    if first.dtype != pl.String:
        return np.empty(0, dtype=np.int64)
    # Comparing the first bytes is far quicker than the search, and leaves few cells to it.
    near = (first < "$") | (first >= "\ufeff") | first.str.starts_with((header.names or ["#"])[0])
    near |= first.str.starts_with("Sub") | first.str.starts_with("SUB") | first.str.starts_with("sub")
    places = near.arg_true().to_numpy().astype(np.int64)
    first = first.gather(places)
    suspect = first.str.contains(r"^\s*#(?:#* |[A-Za-z]\S* )") | first.str.contains(_SUBTOTAL)
    if header.names and header.body.valued:
        suspect |= first.str.strip_chars(" \ufeff") == header.names[0]
    places = places[np.flatnonzero(suspect.to_numpy())]
    names = list(filter(None, header.names or ()))
    chosen = [
        [cell.lstrip("\ufeff") for cell in row if cell] == names
        or bool(re.match(_SUBTOTAL, row[0]))
        or (row[0].startswith("#") and all(map(is_label, header.body.value_cells(row))))
        for row in _as_rows(frame[places])
    ]
    return places[np.array(chosen, dtype=np.bool_)]


def _label_columns(frame: pl.DataFrame, names: list[str] | None) -> tuple[list[str], list[pl.Series]]:
    """Drops the columns that have neither a name nor a value."""
    if names is None:
        columns = [column for column in frame.get_columns() if not _blank(column).all()]
        return positional_names(len(columns)), columns
    for column in frame.get_columns()[len(names) :]:
        if len(spilled := (~_blank(column)).arg_true()):
            raise InputError(
                f"Row {spilled[0]} has more cells than the header's {len(names):,}: "
                f"{quote(column[spilled[0]])} is left over. "
                "A cell that holds the separator needs quotes around it."
            )
    kept = [
        (name, cells) for name, cells in zip(names, frame, strict=False) if name or not _blank(cells).all()
    ]
    return [name for name, _ in kept], [cells for _, cells in kept]
