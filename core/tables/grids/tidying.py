"""From the cells under a header to a table: without footers, totals, comments, or empty rows and columns."""

from collections.abc import Sequence

import polars as pl

from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import count, listing, quote
from rsvr.core.tables.grids.asides import find_asides
from rsvr.core.tables.grids.body import Row, is_label
from rsvr.core.tables.grids.footer import find_footer
from rsvr.core.tables.grids.grid import Grid, is_blank
from rsvr.core.tables.grids.header import Header
from rsvr.core.tables.limits import Limits
from rsvr.core.tables.names import distinct_names, positional_names
from rsvr.core.tables.table import Source, Table

HEADER_REMEDY = "If the header is another line, set the option header_row."


def tidy(grid: Grid, header: Header, source: Source, limits: Limits) -> Table:
    """`grid` has the lines from `header.start` on."""
    empty = grid.empty_rows()
    end, footer = find_footer(grid, empty, header.body)
    asides = find_asides(grid, end, set(empty), header, chosen=bool(source.options.header_row))
    columns = grid.columns(end, without=asides.union(empty))
    if not columns or columns[0].is_empty():
        raise InputError(f"The table has no rows of data. {HEADER_REMEDY}")

    skipped = {
        "above the data": header.skipped,
        "amid the data": grid.rows(sorted(asides)),
        "below the data": footer,
    }
    warnings = [*source.warnings, *(_skip_warning(rows, place) for place, rows in skipped.items() if rows)]
    if header.names is None:
        columns = [column for column in columns if not is_blank(column).all()]
        labels = positional_names(len(columns))
        warnings.append(f"The table has no header, so its columns are called {listing(labels, 3)}.")
    else:
        warnings += _check_spills(columns[len(header.names) :], header)
        named = zip(header.names, columns, strict=False)
        kept = [(name, cells) for name, cells in named if name or not is_blank(cells).all()]
        labels, columns = [name for name, _ in kept], [cells for _, cells in kept]
    names, repeated = distinct_names(labels)
    limits.check_shape(len(columns[0]) if columns else 0, len(names))
    source = source.model_copy(update={"repeated": repeated, "warnings": tuple(warnings)})
    return Table(dict(zip(names, columns, strict=True)), source)


def _skip_warning(rows: Sequence[Row], place: str) -> str:
    lines = [", ".join(filter(None, row)) for row in rows]
    return f"Skipped {count(len(lines), 'line')} {place}: {listing(lines, 3)}."


def _check_spills(beyond: Sequence[pl.Series], header: Header) -> list[str]:
    """Words after some rows' last number are remarks. Anything else may have shifted a row's cells."""
    width, remarks = len(header.names or ()), []
    for column in beyond:
        if len(rows := (~is_blank(column)).arg_true()):
            spilled = [str(cell).strip() for cell in column.gather(rows).unique(maintain_order=True)]
            after_numbers = width - 1 in header.body.valued and 2 * len(rows) < len(column)
            if not after_numbers or not all(map(is_label, spilled)):
                raise InputError(
                    f"Row {rows[0]} has more cells than the header's {width:,}: {quote(spilled[0])} is left "
                    f"over. A cell that holds the separator needs quotes around it. {HEADER_REMEDY}"
                )
            remarks += spilled
    return [f"Skipped remarks beyond the last column: {listing(remarks, 3)}."] if remarks else []
