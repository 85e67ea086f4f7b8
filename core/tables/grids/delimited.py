"""CSV and its relatives. The first lines are studied in Python; polars reads a longer file."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, filterfalse, islice, takewhile, zip_longest
from typing import NamedTuple

import numpy as np
import polars as pl

from rsvr.core.common.errors import InputError, TooLargeError
from rsvr.core.tables.cells import NO_LEVEL, as_series
from rsvr.core.tables.date_orders import evident_date_order, order_by_clock
from rsvr.core.tables.grids.body import Row
from rsvr.core.tables.grids.dialect import GAP, NO_SEPARATOR, SPACE, find_separator, split_lines
from rsvr.core.tables.grids.grid import FrameGrid, Grid, ListGrid, is_blank
from rsvr.core.tables.grids.header import HEAD_ROWS, Header, find_header, given_header
from rsvr.core.tables.grids.tidying import HEADER_REMEDY, tidy
from rsvr.core.tables.limits import Limits
from rsvr.core.tables.numbers import evident_decimal
from rsvr.core.tables.read_options import DecimalMark, ReadOptions
from rsvr.core.tables.table import Source, Table

LONGEST_LINE = 1 << 20
SPARE_LINES = 2 * HEAD_ROWS  # for titles and footers, when lines are counted in place of rows
_SMALL_BYTES = 64 << 10
_HEAD_BYTES = 2 * LONGEST_LINE
_LIKE_ZLIB = (b"x^", b"x\x01")  # polars would try to unpack a text that begins so
_SEPARATOR_LINE = re.compile(rb'"?sep=([,;|\t])"?[,;\t]*\r?\n')
# No leading zero, and no more digits than a float holds: either would make it a code.
_PLAIN = {
    mark: re.compile(rf"(?:-?(?:0|[1-9][0-9]{{0,14}})(?:[{mark}][0-9]+)?(?:[eE][-+]?[0-9]+)?)?").fullmatch
    for mark in ".,"
}


class _Plain(NamedTuple):
    """The columns that polars can read as numbers, and how they are written."""

    columns: Sequence[int] = ()
    decimal: DecimalMark = "."
    missing: str | None = None


def read_delimited(text: bytes, options: ReadOptions, limits: Limits) -> Table:
    """`text` is UTF-8."""
    if re.search(rb"\r(?!\n|\Z)", text[:_HEAD_BYTES]):
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    declared = _SEPARATOR_LINE.match(text)
    begin = declared.end() if declared else 0
    titles: list[Row] = []
    if options.header_row:
        begin = _start_of_line(text, options.header_row)
        above = text[: min(begin, _SMALL_BYTES)].decode(errors="ignore")
        titles = [[line] for line in above.splitlines() if line]
    lines = _head(text, begin)
    if declared:
        separator, records = declared[1].decode(), list(split_lines(lines, declared[1].decode()))
    else:
        separator, records = find_separator(lines)
    ends, rows = zip(*records, strict=True)
    limits.check_shape(0, max(map(len, rows)))
    spaced = separator in (SPACE, GAP)
    header = given_header(rows) if options.header_row else find_header(rows, spaced, options.header_row == 0)
    header = _with_row_labels(header, rows, lines[-1], separator)
    if titles:
        header = replace(header, skipped=[*titles, *header.skipped])
    lines_above = ends[header.start - 1] if header.start else 0
    offset = begin + len("".join(lines[:lines_above]).encode())

    large = len(lines) >= HEAD_ROWS or len(text) > _SMALL_BYTES
    sample = [*rows[header.start :], *(_later_rows(text, offset, separator) if large else ())]
    width = max(map(len, [header.names or [""], *sample]))
    width = max([width, *(column + 1 for column in header.body.valued)])
    limits.check_shape(max(count_lines(text) - SPARE_LINES, 0) if large else 0, width)
    cells = [*chain.from_iterable(sample[:: len(sample) * width // 3000 + 1])]
    source = Source(
        options=options,
        separator="," if separator == NO_SEPARATOR else separator,
        decimal=evident_decimal(cells),
        date_order=evident_date_order(cells) or order_by_clock(sample),
    )

    grid: Grid
    if large and offset < len(text):
        frame = None
        if not spaced and not _has_padded_quotes(lines[lines_above:], separator):
            # Text keeps a cell as it was written, but takes longer, so the plain columns skip it.
            plain = _plain_columns(text, offset, sample, source)
            frame = _read_quickly(text, offset, separator, width, plain)
        if frame is None:
            frame = _read_forgivingly(text, offset, separator, width, limits)
        grid = FrameGrid(frame)
    elif text.find(b'"', offset) >= 0:  # read again, since the study of the head lets an open quote pass
        grid = ListGrid(list(_strict_rows(text, offset, separator)), width)
    else:
        grid = ListGrid(sample, width)
    table = tidy(grid, header, source, limits)
    if spaced and len(short := is_blank(as_series(table.cells[table.columns[-1]])).arg_true()):
        raise InputError(
            f"Row {short[0]} has fewer cells than the header, and with spaces between the cells there is no "
            "telling which is missing. Write NA for a missing value, or separate the cells with commas. "
            + HEADER_REMEDY
        )
    return table


def _start_of_line(text: bytes, number: int) -> int:
    stream = io.BytesIO(text)
    start = sum(map(len, islice(stream, number - 1)))
    if not stream.readline().strip():
        raise InputError(f"The option header_row names line {number:,}, but the file has nothing there.")
    return start


def _head(text: bytes, begin: int) -> list[str]:
    """The lines to study. Comments at the top do not count against their number."""
    comments = len(list(takewhile(lambda line: line.startswith("#"), _lines_from(text, begin))))
    if lines := list(islice(_lines_from(text, begin), comments + HEAD_ROWS)):
        return lines
    raise InputError("The table has no rows of data.")


def count_lines(text: bytes) -> int:
    codes = np.frombuffer(text, dtype=np.uint8)
    blocks = (codes[start : start + LONGEST_LINE] for start in range(0, len(codes), LONGEST_LINE))
    return sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)


def replace_head(text: bytes, end: int, head: bytes) -> bytes:
    """`head + text[end:]` with one copy, made in steps between which other threads may run."""
    stream, view = io.BytesIO(), memoryview(text)
    stream.write(head)
    for start in range(end, len(text), LONGEST_LINE):
        stream.write(view[start : start + LONGEST_LINE])
    return stream.getvalue()


def _lines_from(text: bytes, start: int) -> Iterator[str]:
    """As many whole lines as are worth studying."""
    stream = io.BytesIO(text)
    stream.seek(start)
    while stream.tell() - start < _HEAD_BYTES and (line := stream.readline(LONGEST_LINE)):
        if len(line) == LONGEST_LINE:
            raise TooLargeError(f"A line passes the limit of {LONGEST_LINE:,} bytes.")
        yield line.decode()


def _later_rows(text: bytes, offset: int, separator: str) -> list[Row]:
    """Rows from the middle and the end. A line may lie within a quoted cell, so they are only a hint."""
    last_lines = len(text)
    for _ in range(30):
        last_lines = max(text.rfind(b"\n", offset, last_lines), offset)
    places = [*np.linspace(offset, last_lines, 8, endpoint=False, dtype=int)[1:], last_lines]
    starts = [text.find(b"\n", place) + 1 or len(text) for place in places]
    return [
        row for start in starts for _, row in split_lines(islice(_lines_from(text, start), 30), separator)
    ]


def _with_row_labels(header: Header, rows: Sequence[Row], last_line: str, separator: str) -> Header:
    """R's write.table gives its row labels no cell in the header, and pandas pads theirs with blanks."""
    data = [row for row in rows[header.start :] if any(row)]
    if header.names is None or not data or (separator == "," and not last_line.startswith('"')):
        return header
    one_longer = all(len(row) == len(header.names) + 1 for row in data) and any(row[-1] for row in data)
    if one_longer and len({row[0] for row in data}) == len(data):
        return replace(header, names=["", *header.names])
    return header


def _has_padded_quotes(lines: Sequence[str], separator: str) -> bool:
    return bool(re.search(f'(?m)(?:^|[{separator}]) +"|" +[{separator}\r\n]', "".join(lines)))


def _plain_columns(text: bytes, offset: int, sample: Sequence[Row], source: Source) -> _Plain:
    """Only those that leave no doubt about their decimal mark."""
    mark = source.options.decimal or source.decimal or ("." if source.separator == "," else None)
    # With a decimal comma, polars would still take 1.234 for a fraction.
    if mark is None or (mark == "," and text.find(b".", offset) >= 0):
        return _Plain()
    columns = [set(cells) - {""} for cells in zip_longest(*sample, fillvalue="")]
    # For each column that has numbers, what else it has.
    others = {
        at: odd for at, cells in enumerate(columns) if (odd := {*filterfalse(_PLAIN[mark], cells)}) != cells
    }
    marks = Counter(cell for odd in others.values() for cell in odd if cell.lower() in NO_LEVEL)
    missing = max(sorted(marks), key=marks.__getitem__, default=None)
    return _Plain([at for at, odd in others.items() if odd <= {missing}], mark, missing)


def _read_quickly(text: bytes, offset: int, separator: str, width: int, plain: _Plain) -> pl.DataFrame | None:
    """None if the quotes or the row lengths are not to polars' liking."""
    names = [f"c{position}" for position in range(width)]
    if text.startswith(_LIKE_ZLIB):
        text, offset = replace_head(text, offset, b"\n"), 1
    for typed in (plain, _Plain()) if plain.columns else (plain,):
        numbers = dict.fromkeys((names[position] for position in typed.columns), pl.Float64)
        with suppress(pl.exceptions.PolarsError):
            frame = pl.read_csv(
                text,
                has_header=False,
                skip_lines=text.count(b"\n", 0, offset),
                separator=separator,
                schema=dict.fromkeys(names, pl.String) | numbers,
                missing_columns="insert",
                decimal_comma=bool(numbers) and typed.decimal == ",",
                null_values=dict.fromkeys(numbers, typed.missing) if typed.missing else None,
            )
            if not typed.missing or _empty_rows_are_blank(frame, text, offset):
                return frame
    return None


def _empty_rows_are_blank(frame: pl.DataFrame, text: bytes, offset: int) -> bool:
    """A row of nothing but NA keeps its row number, so it must not be taken for an empty line."""
    last_lines = text[max(offset, len(text) - _SMALL_BYTES) :].splitlines()[1:]
    return len(FrameGrid(frame).empty_rows()) <= last_lines.count(b"")


def _strict_rows(text: bytes, offset: int, separator: str) -> Iterator[Row]:
    stream = io.BytesIO(text)
    stream.seek(offset)
    above = text.count(b"\n", 0, offset)
    lines = chain(["\n"] * above, io.TextIOWrapper(stream, encoding="utf-8"))  # errors count the file's lines
    return (row for _, row in islice(split_lines(lines, separator, strict=True), above, None))


def _read_forgivingly(text: bytes, offset: int, separator: str, width: int, limits: Limits) -> pl.DataFrame:
    rows = _strict_rows(text, offset, separator)
    parts, total = [pl.DataFrame(schema={f"c{position}": pl.String for position in range(width)})], 0
    while batch := list(islice(rows, 20_000)):
        total, width = total + len(batch), max(width, *map(len, batch))
        limits.check_shape(max(total - SPARE_LINES, 0), width)
        columns = list(zip_longest(*batch)) or [(None,) * len(batch)]
        parts.append(
            pl.DataFrame({f"c{at}": pl.Series(cells, dtype=pl.String) for at, cells in enumerate(columns)})
        )
    return pl.concat(parts, how="diagonal")
