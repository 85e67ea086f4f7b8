"""JSON that holds a table. Polars reads its long lists of numbers, so that no cell is a Python object.

A stretch of text is only guessed to be such a list. If polars does not read it as one, or the document is
not valid without it, the ordinary parser reads the text as it is.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from uuid import uuid4

import numpy as np
import polars as pl

from rsvr.core.common.arrays import Floats
from rsvr.core.common.parallel import parallel_map
from rsvr.core.tables.json.parsing import InvalidJsonError, parse_json
from rsvr.core.tables.limits import Limits

LONG_LIST_BYTES = 16 << 10

_MOST_GUESSES = 1000
_PIECE = 256 << 10  # so that the parser's work stays in the processor's cache
_EXACT_INTEGERS = 2.0**53  # Past this, floats would merge long codes.
_NUMBERS_AND_BLANKS = b"0123456789+-.eE \t\r\n"
_OPENING = re.compile(rb"\[\s*([\[{]?)")
_BETWEEN_ITEMS = {b"": re.compile(rb","), b"[": re.compile(rb"\]\s*,"), b"{": re.compile(rb"\}\s*,")}


def parse_document(body: bytes, limits: Limits) -> Any:
    """A bare NaN is a gap. A long list of numbers, or of equally long lists of them, becomes an array.

    A long list of objects that hold only numbers, under the same keys, becomes a frame.
    """
    if len(body) < LONG_LIST_BYTES:
        return parse_json(body, limits, allow_nan=True)
    limits.check_bytes(len(body))
    rest, lists, done = list[bytes](), dict[str, Any](), 0
    for start, end, items in _long_lists(body):
        lists[token := uuid4().hex] = items
        rest += [body[done:start], f'"{token}"'.encode()]
        done = end

    def fill(node: Any) -> Any:
        if isinstance(node, dict):
            return {key: fill(value) for key, value in node.items()}
        return list(map(fill, node)) if isinstance(node, list) else lists.get(node, node)

    if lists:
        with suppress(InvalidJsonError):
            return fill(parse_json(b"".join([*rest, body[done:]]), limits, allow_nan=True))
    return parse_json(body, limits, allow_nan=True)


def _long_lists(body: bytes) -> Iterator[tuple[int, int, Floats | pl.DataFrame]]:
    place = 0
    for _ in range(_MOST_GUESSES):
        if not (opening := _OPENING.search(body, place)):
            return
        start, kind = opening.start(), opening[1]
        if kind == b"{":
            place, end = start + 1, body.find(b"]", start) + 1
        else:  # It ends before the next text or the end of an object.
            place = _find(body, b"}", start, _find(body, b'"', start, len(body)))
            end = body.rfind(b"]", start, place) + 1
        if end - start > LONG_LIST_BYTES:
            with suppress(ValueError, pl.exceptions.PolarsError):
                pieces = _pieces(body, start + 1, end - 1, kind)
                items = _records(body, pieces) if kind == b"{" else _numbers(body, pieces, bool(kind))
                yield start, end, items
                place = end


def _find(body: bytes, mark: bytes, start: int, end: int) -> int:
    return end if (found := body.find(mark, start, end)) < 0 else found


def _pieces(body: bytes, start: int, end: int, kind: bytes) -> list[slice]:
    pieces = []
    while comma := _BETWEEN_ITEMS[kind].search(body, start + _PIECE, end):
        pieces.append(slice(start, comma.end() - 1))
        start = comma.end()
    return [*pieces, slice(start, end)]


def _numbers(body: bytes, pieces: list[slice], in_rows: bool) -> Floats:
    schema = {"list": pl.List(pl.List(pl.Float64) if in_rows else pl.Float64)}

    def read(piece: slice) -> pl.Series:
        if b"N" in (text := body[piece]):
            text = text.replace(b"NaN", b"null")
        items: pl.Series = pl.read_json(b'{"list":[%b]}' % text, schema=schema).item()
        # polars would take true for 1, and a number for a row.
        if b"t" in text or b"f" in text or text.count(b"[") != in_rows * len(items) or not len(items):
            raise ValueError("not only numbers")
        return items

    items = pl.concat(parallel_map(read, pieces))
    return _exact((items.list.to_array(len(items[0])) if in_rows else items).to_numpy())


def _records(body: bytes, pieces: list[slice]) -> pl.DataFrame:
    opening = body[pieces[0].start : body.index(b"}", pieces[0].start) + 1]
    first, layout = parse_json(opening), opening.translate(None, _NUMBERS_AND_BLANKS)
    if not first or not all(type(cell) in (int, float) for cell in first.values()):
        raise ValueError("not only numbers")

    def read(piece: slice) -> pl.DataFrame:
        text = body[piece]
        rows = pl.read_json(b"[%b]" % text, schema=dict.fromkeys(first, pl.Float64))
        # polars would pass over a key that is new or repeated.
        alike = text.translate(None, _NUMBERS_AND_BLANKS) == b",".join([layout] * len(rows))
        if not alike or not len(rows) or any(cells.has_nulls() for cells in rows):
            raise ValueError("the rows differ")
        return rows

    columns = (_exact(cells.to_numpy()) for cells in pl.concat(parallel_map(read, pieces)))
    return pl.DataFrame(
        {
            key: column.astype(np.int64) if type(cell) is int and not np.modf(column)[0].any() else column
            for (key, cell), column in zip(first.items(), columns, strict=True)
        }
    )


def _exact(numbers: Floats) -> Floats:
    if not numbers.size or (np.abs(numbers) >= _EXACT_INTEGERS).any():
        raise ValueError("no numbers, or too large ones")
    return numbers
