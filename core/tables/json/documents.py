"""JSON that holds a table. Polars reads its long lists of numbers, so that no cell is a Python object."""

from typing import Any
from uuid import uuid4

import numpy as np
import polars as pl

from rsvr.core.common.arrays import Floats
from rsvr.core.tables.json.parsing import InvalidJsonError, parse_json
from rsvr.core.tables.limits import Limits

LONG_LIST_BYTES = 16 << 10

_MOST_QUOTES = 100_000  # with more, the document is one of keyed rows or of text
_EXACT_INTEGERS = 2.0**53


def parse_document(body: bytes, limits: Limits) -> Any:
    """A bare NaN is a gap. A long list of numbers, or of equally long rows of them, becomes an array."""
    if len(body) < LONG_LIST_BYTES or b"\\" in body or body.count(b'"') > _MOST_QUOTES:
        return parse_json(body, limits, allow_nan=True)
    limits.check_bytes(len(body))
    parts, arrays = body.split(b'"'), dict[str, Floats]()
    for number in range(0, len(parts), 2):  # the text between strings
        part = parts[number]
        start, end = part.find(b"["), part.rfind(b"]", 0, part.find(b"}") % (len(part) + 1)) + 1
        if start >= 0 and end - start > LONG_LIST_BYTES and (array := _numbers(part[start:end])) is not None:
            arrays[token := uuid4().hex] = array
            parts[number] = b'%b"%b"%b' % (part[:start], token.encode(), part[end:])

    def fill(node: Any) -> Any:
        if isinstance(node, dict):
            return {key: fill(value) for key, value in node.items()}
        return list(map(fill, node)) if isinstance(node, list) else arrays.get(node, node)

    try:
        rest = parse_json(b'"'.join(parts), limits, allow_nan=True)
    except InvalidJsonError:
        return parse_json(body, limits, allow_nan=True)  # which places the fault in the whole text
    return fill(rest) if arrays else rest


def _numbers(text: bytes) -> Floats | None:
    """None unless the list holds only numbers and gaps, or only rows of them that have one length."""
    if b"t" in text or b"f" in text:  # polars would take true for 1
        return None
    rows = text.count(b"[") - 1
    schema = {"list": pl.List(pl.List(pl.Float64) if rows else pl.Float64)}
    try:
        items = pl.read_json(b'{"list":%b}' % text.replace(b"NaN", b"null"), schema=schema).item()
        if rows:
            items = items.list.to_array(len(items[0] if items[0] is not None else ()))
    except pl.exceptions.PolarsError:
        return None
    if rows and (len(items) != rows or items.has_nulls()):
        return None
    array: Floats = items.to_numpy()
    # Integers that a float cannot hold would merge long codes.
    return array if array.size and not (np.abs(array) >= _EXACT_INTEGERS).any() else None
